#pragma once

namespace pdlb::offload {

/// What the dynamic symbols of a compiled program say about it. Finding that out calls only names that ISO C reserves,
/// and those of the dynamic linker.
struct ProgramSymbols {
    /// Of the main program and the library that holds `nest`. The first call must come before any driver is loaded.
    static const ProgramSymbols& of(const void* nest);

    /// It exports a name of its own, such as `read` or `malloc`, which the pool would call in place of a library's.
    bool replaces_library_function = false;
    bool calls_strtok = false;  ///< Drivers do too, and its state cannot be put aside.
    bool tests_exception_flags = false;
    /// It may have pages with no access between an array's elements, or one memory at two addresses.
    bool maps_memory = false;
    /// Its code may run between two statements, or inside `printf`, as a signal's handler or a stream's hook does.
    bool may_run_unseen_code = false;

    // These two cover all the libraries that it has loaded.
    bool calls_rand = false;
    /// The kernel, a network card or another process may write to its memory at any time.
    bool receives_asynchronously = false;
};

}  // namespace pdlb::offload
