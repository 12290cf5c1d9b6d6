#include "frontend/offload/program_symbols.hpp"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <cctype>
#include <cstdint>
#include <initializer_list>
#include <map>
#include <mutex>
#include <span>
#include <string_view>

namespace pdlb::offload {
namespace {

/// The dynamic symbols of one loaded program or library.
class SymbolTable {
public:
    SymbolTable(ElfW(Addr) base, const ElfW(Dyn) * entry) {
        const ElfW(Sym)* first = nullptr;
        std::size_t count = 0;
        for (; entry != nullptr && entry->d_tag != DT_NULL; ++entry) {
            // The dynamic linker makes these addresses absolute, unless the section is read-only.
            const ElfW(Addr) address = entry->d_un.d_ptr + (entry->d_un.d_ptr < base ? base : 0);
            const auto* table = reinterpret_cast<const void*>(address);  // NOLINT(performance-no-int-to-ptr)
            if (entry->d_tag == DT_SYMTAB) first = static_cast<const ElfW(Sym)*>(table);
            if (entry->d_tag == DT_STRTAB) names_ = static_cast<const char*>(table);
            if (entry->d_tag == DT_HASH) count = static_cast<const std::uint32_t*>(table)[1];
            if (entry->d_tag == DT_GNU_HASH) count = count_by_gnu_hash(static_cast<const std::uint32_t*>(table));
        }
        if (first != nullptr && names_ != nullptr) symbols_ = {first, count};
    }

    bool imports_any(std::initializer_list<std::string_view> names) const {
        return std::ranges::any_of(symbols_, [&](const ElfW(Sym) & symbol) {
            return symbol.st_shndx == SHN_UNDEF && std::ranges::count(names, names_ + symbol.st_name) > 0;
        });
    }

    template <class Test>
    bool exports_any(const Test& test) const {
        return std::ranges::any_of(symbols_, [&](const ElfW(Sym) & symbol) {
            return symbol.st_shndx != SHN_UNDEF && test(names_ + symbol.st_name);
        });
    }

private:
    /// The table ends with the chain of its last bucket, whose last hash is odd.
    static std::size_t count_by_gnu_hash(const std::uint32_t* header) {
        const std::uint32_t first_hashed = header[1];
        const std::span buckets(header + 4 + header[2] * (sizeof(ElfW(Addr)) / sizeof *header), header[0]);
        std::uint32_t last = buckets.empty() ? 0 : std::ranges::max(buckets);
        if (last < first_hashed) return first_hashed;
        const std::uint32_t* hashes = buckets.data() + buckets.size();
        while (hashes[last - first_hashed] % 2 == 0) ++last;
        return last + 1;
    }

    std::span<const ElfW(Sym)> symbols_;
    const char* names_ = nullptr;
};

const link_map* object_holding(const void* address) {
    Dl_info ignored;
    void* object = nullptr;
    return dladdr1(address, &ignored, &object, RTLD_DL_LINKMAP) != 0 ? static_cast<const link_map*>(object) : nullptr;
}

bool is_variable(const void* address) {
    Dl_info ignored;
    void* symbol = nullptr;
    return dladdr1(address, &ignored, &symbol, RTLD_DL_SYMENT) != 0 && symbol != nullptr &&
           ELF64_ST_TYPE(static_cast<const ElfW(Sym)*>(symbol)->st_info) == STT_OBJECT;
}

/// `library` finds names in libpdlb and in the libraries that it needs.
bool is_replaced_function(void* library, const char* name) {
    const std::string_view text = name;
    // Reserved names, and OpenCL's, are only ever defined to stand in for the real ones.
    if (text.starts_with('_') || (text.starts_with("cl") && std::isupper(name[2]) != 0)) return false;
    const void* intended = dlsym(library, name);
    return intended != nullptr && intended != dlsym(RTLD_DEFAULT, name) && !is_variable(intended);
}

ProgramSymbols read_loaded_libraries() {
    ProgramSymbols found;
    const auto visit = [](dl_phdr_info* object, std::size_t, void* result) {
        for (const ElfW(Phdr) & segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
            if (segment.p_type != PT_DYNAMIC) continue;
            // NOLINTNEXTLINE(performance-no-int-to-ptr)
            const auto* dynamic = reinterpret_cast<const ElfW(Dyn)*>(object->dlpi_addr + segment.p_vaddr);
            const SymbolTable table(object->dlpi_addr, dynamic);
            auto& symbols = *static_cast<ProgramSymbols*>(result);
            symbols.calls_rand |= table.imports_any({"rand", "srand", "random", "srandom"});
            symbols.receives_asynchronously |=
                table.imports_any({"MPI_Init", "MPI_Init_thread", "shmem_init", "ibv_post_recv", "io_submit",
                                   "io_uring_submit", "cudaHostRegister", "cuMemHostRegister_v2"});
        }
        return 0;
    };
    dl_iterate_phdr(visit, &found);
    return found;
}

ProgramSymbols read_program(const void* nest) {
    static const ProgramSymbols of_libraries = read_loaded_libraries();
    // It stays open, since the pool's threads outlive a library of nests that the program unloads.
    static void* const library = dlopen(object_holding(&of_libraries)->l_name, RTLD_LAZY | RTLD_NOLOAD);
    ProgramSymbols found = of_libraries;
    const link_map* own = object_holding(nest);
    const link_map* program = object_holding(&of_libraries);
    while (program->l_prev != nullptr) program = program->l_prev;
    for (const link_map* object : {program, own != program ? own : nullptr}) {
        if (object == nullptr) continue;
        const SymbolTable table(object->l_addr, object->l_ld);
        found.replaces_library_function |=
            table.exports_any([](const char* name) { return is_replaced_function(library, name); });
        found.tests_exception_flags |= table.imports_any({"fetestexcept", "fegetexceptflag"});
        found.calls_strtok |= table.imports_any({"strtok"});
        found.maps_memory |= table.imports_any({"mmap", "mmap64", "mremap", "mprotect", "shmat"});
        found.may_run_unseen_code |= table.imports_any(
            {"signal", "__sysv_signal", "sysv_signal", "bsd_signal", "ssignal", "sigset", "sigaction", "pthread_cancel",
             "fopencookie", "fmemopen", "register_printf_function", "register_printf_specifier"});
    }
    dlerror();  // The names that were not found are no error of the program's.
    return found;
}

}  // namespace

const ProgramSymbols& ProgramSymbols::of(const void* nest) {
    struct Known {
        std::mutex mutex;
        std::map<const void*, ProgramSymbols> by_nest;
    };
    static Known& known = *new Known;  // Nests may run until the process has ended.
    std::unique_lock lock(known.mutex);
    if (const auto found = known.by_nest.find(nest); found != known.by_nest.end()) return found->second;
    lock.unlock();  // A library's constructor may run a nest while it holds the dynamic linker's lock.
    const ProgramSymbols symbols = read_program(nest);
    lock.lock();
    return known.by_nest.emplace(nest, symbols).first->second;
}

}  // namespace pdlb::offload
