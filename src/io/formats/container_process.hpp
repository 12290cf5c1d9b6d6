#pragma once

#include "io/formats/array_file.hpp"
#include "io/formats/container_protocol.hpp"

namespace pdlb::io {

/// The data that goes with a request.
struct ContainerData {
    std::span<std::byte> out;           ///< What is read must fill it exactly.
    std::span<const SavedArray> saved;  ///< What is written.
    const File* draft = nullptr;        ///< Where it is written.
};

/// Has a `pdlb-files` process carry the request out. Safe from any thread: each call has a process to itself, which is
/// kept for later calls. Throws InputError, worded to follow the file's name, also if that process crashes.
ContainerAnswer ask_container_process(const ContainerRequest& request, const ContainerData& data = {});

/// Ends those that are idle and waits for them, as `exit` does. Otherwise they end with this process, and are left for
/// init to reap, which a container may lack.
void end_container_processes();

}  // namespace pdlb::io
