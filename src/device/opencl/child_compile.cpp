#include "device/opencl/child_compile.hpp"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <array>
#include <iostream>
#include <system_error>

#include "device/opencl/device.hpp"
#include "pdlb/error.hpp"
#include "support/child_process.hpp"
#include "support/settings.hpp"

namespace pdlb::device {

void compile_in_child(const DeviceInfo& device, const Home& home, const ProgramSource& source,
                      const std::string& specialization, const std::function<bool()>& gives_up) {
    constexpr int patience_ms = 20;
    const std::string path = locate_program("pdlb-worker");
    std::vector<std::string> arguments{path, "--compile", device.name, home.cache, specialization};
    arguments.insert(arguments.end(), source.options.begin(), source.options.end());
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) throw std::system_error(errno, std::generic_category());
    const Descriptor output(ends[0]);
    std::optional<Descriptor> write_end(std::in_place, ends[1]);
    const Descriptor text = file_in_memory(source.text);
    const ChildProcess child({path, std::move(arguments), {text.get(), write_end->get(), -1}});
    write_end.reset();
    // The pipe closes when the child ends.
    for (pollfd closed{output.get(), 0, 0}; poll(&closed, 1, patience_ms) <= 0 && !gives_up();) {
    }
}

void compile_for_parent(std::span<const std::string> arguments) {
    constexpr std::size_t before_options = 3;
    if (arguments.size() < before_options) throw Error("--compile is for libpdlb's own use");
    setenv(env::pocl_binary_specialize_wg.name, arguments[2].c_str(), 1);
    const ProgramSource options{.name = "a variant", .options = {arguments.begin() + before_options, arguments.end()}};
    const auto source = with_text(options, {std::istreambuf_iterator<char>(std::cin), {}});
    CopyPool no_copies(0);
    for (const FoundDevice& found : discover_devices()) {
        if (found.info.platform != pocl_platform || found.info.name != arguments[0]) continue;
        Device(found, {.cache = arguments[1]}, no_copies, {}).build(*source, true);
        return;
    }
}

}  // namespace pdlb::device
