#include "device/opencl/child_compile.hpp"

#include <poll.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <iostream>
#include <sstream>
#include <system_error>
#include <thread>

#include "device/opencl/device_context.hpp"
#include "device/opencl/driver_guards.hpp"
#include "pdlb/error.hpp"
#include "support/clock.hpp"
#include "support/settings.hpp"
#include "support/text.hpp"

namespace pdlb::device {
namespace {

std::string as_list(const Specializations& specializations) {
    return join(std::vector(specializations.begin(), specializations.end()), ",");
}

DiskCache precompiled_lists(const Home& home) {
    return {home, "precompiled-1"};
}

Digest precompiled_key(const DeviceInfo& device, const ProgramSource& source) {
    return Hasher().add(source.digest).add(device.name).add(device.driver).digest();
}

std::filesystem::path lock_path(const Home& home, const ProgramSource& source) {
    return home.cache / "precompiling-1" / source.digest.hex();
}

/// Of all the threads and children of a compile.
void lower_priority() {
    constexpr int lowest_priority = 19;
    setpriority(PRIO_PGRP, 0, lowest_priority);
}

/// A byte releases the compile.
[[noreturn]] void end_with_parent(const std::filesystem::path& lock) {
    char released = 0;
    if (TEMP_FAILURE_RETRY(read(STDOUT_FILENO, &released, 1)) != 1) _exit(1);
    lower_priority();
    limit_compile_alone(lock);
}

/// Makes this process a lasting compile, and waits while another has the same program. Hold the file until the end.
File begin_lasting(const Home& home, const ProgramSource& source) {
    const std::filesystem::path path = lock_path(home, source);
    File lock = open_lock_file(path);
    std::thread(end_with_parent, path).detach();
    TEMP_FAILURE_RETRY(flock(lock.descriptor(), LOCK_EX));  // Where there are no locks, both compile.
    return lock;
}

}  // namespace

std::vector<std::string> environment_to_compile_for(const DeviceInfo& device) {
    std::vector<std::string> environment = this_environment();
    // Other drivers are slow to start.
    if (const std::string pocl = device.platform == pocl_platform ? pocl_driver_file() : ""; !pocl.empty())
        choose_driver(environment, pocl);
    return environment;
}

// The process reads the text on its stdin. Its stdout is a socket, which shows each side the other's end.
LastingCompile::LastingCompile(const DeviceInfo& device, const Home& home, const ProgramSource& source,
                               const Specializations& specializations, bool is_urgent) {
    const Descriptor text = file_in_memory(source.text);
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
        throw std::system_error(errno, std::generic_category());
    socket_ = Descriptor(ends[0]);
    const Descriptor far_end(ends[1]);
    const std::string path = locate_program("pdlb-worker");
    ChildProcess::Start how{.path = path,
                            .arguments = {path, is_urgent ? "--compile" : "--precompile", device.name, home.cache,
                                          as_list(specializations)},
                            .descriptors = {text.get(), far_end.get(), -1},
                            .environment = environment_to_compile_for(device),
                            .leads = ChildProcess::Start::Leads::group};
    how.arguments.insert(how.arguments.end(), source.options.begin(), source.options.end());
    process_ = std::make_unique<ChildProcess>(std::move(how));
}

LastingCompile::~LastingCompile() {
    if (is_released_) process_->reap_in_background();
}

void LastingCompile::wait() const {
    pollfd closed{socket_.get(), POLLRDHUP, 0};
    TEMP_FAILURE_RETRY(poll(&closed, 1, -1));
}

void LastingCompile::release() {
    is_released_ = true;
    send(socket_.get(), "", 1, MSG_NOSIGNAL);
    shutdown(socket_.get(), SHUT_RD);
}

Specializations precompiled_for(const DeviceInfo& device, const Home& home, const ProgramSource& source) {
    Specializations all;
    std::istringstream list(precompiled_lists(home).load(precompiled_key(device, source)).value_or(""));
    for (std::string one; std::getline(list, one, ',');) all.insert(one);
    return all;
}

std::optional<File> take_turn_to_compile(const Home& home, const ProgramSource& source, const std::stop_token& stop) {
    if (home.cache.empty()) return std::nullopt;
    try {
        File lock = open_lock_file(lock_path(home, source));
        while (flock(lock.descriptor(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK && !stop.stop_requested())
            std::this_thread::sleep_for(std::chrono::milliseconds(10));
        return lock;
    } catch (const Error&) {
        return std::nullopt;  // No other process can leave the binary there either.
    }
}

void limit_compile_alone(const std::filesystem::path& in_cache) {
    constexpr double longest_s = 60;
    for (const double end_s = now_s() + longest_s; now_s() < end_s && access(in_cache.c_str(), F_OK) == 0;)
        std::this_thread::sleep_for(std::chrono::milliseconds(10));
    _exit(1);
}

void compile_for_parent(std::span<const std::string> arguments, bool is_urgent) {
    constexpr std::size_t before_options = 3;
    if (arguments.size() < before_options) throw Error("this option is for libpdlb's own use");
    const Home home{.cache = arguments[1]};
    const std::string& specializations = arguments[2];
    setenv(env::pocl_binary_specialize_wg.name, specializations.c_str(), 1);
    const ProgramSource options{.name = "a program", .options = {arguments.begin() + before_options, arguments.end()}};
    const auto source = with_text(options, {std::istreambuf_iterator<char>(std::cin), {}});
    if (!is_urgent) lower_priority();
    const File lock = begin_lasting(home, *source);
    CopyPool no_copies(0);
    for (const FoundDevice& found : discover_devices()) {
        if (found.info.platform != pocl_platform || found.info.name != arguments[0]) continue;
        const Digest key = precompiled_key(found.info, *source);
        const Device device(found, home, no_copies, {});
        const ProgramCache& programs = device.context().programs;
        if (precompiled_lists(home).load(key) == specializations && programs.is_stored(*source)) return;
        programs.store_anew(*source);
        precompiled_lists(home).store(key, specializations);
        return;
    }
}

}  // namespace pdlb::device
