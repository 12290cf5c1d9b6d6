#include "worker/service/address.hpp"

#include <fmt/core.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "pdlb/error.hpp"
#include "support/child_process.hpp"
#include "support/driver_variables.hpp"
#include "support/home.hpp"
#include "support/host_limits.hpp"
#include "worker/protocol.hpp"

namespace pdlb::worker::service {

namespace {

// It is not XDG_RUNTIME_DIR, which goes when the user logs out, although a night's run goes on.
std::filesystem::path folder_for_sockets() {
    const std::string_view chosen = env::pdlb_runtime_dir.value();
    return chosen.empty() ? std::filesystem::path(fmt::format("/tmp/pdlb-{}", geteuid()))
                          : std::filesystem::absolute(chosen);
}

void add_status(Hasher& hasher, std::initializer_list<std::string_view> names) {
    std::ifstream status("/proc/self/status");
    for (std::string line; std::getline(status, line);) {
        if (std::ranges::any_of(names, [&](std::string_view name) { return line.starts_with(name); })) hasher.add(line);
    }
}

}  // namespace

std::filesystem::path private_folder() {
    constexpr std::size_t longest_name = 32;
    std::filesystem::path folder = folder_for_sockets();
    if (mkdir(folder.c_str(), S_IRWXU) != 0 && errno != EEXIST) {
        throw Error(fmt::format("cannot make {} ({}): name another folder in {}", folder.string(),
                                std::generic_category().message(errno), env::pdlb_runtime_dir.name));
    }
    struct stat found {};
    const bool is_private = lstat(folder.c_str(), &found) == 0 && S_ISDIR(found.st_mode) && found.st_uid == geteuid() &&
                            (found.st_mode & (S_IRWXG | S_IRWXO)) == 0;
    if (!is_private)
        throw Error(fmt::format("{} must be a folder that only you can open: use chmod 700, or name another in {}",
                                folder.string(), env::pdlb_runtime_dir.name));
    if (folder.native().size() + longest_name > sizeof(sockaddr_un::sun_path))
        throw Error(fmt::format("{} is too long a path for a socket: name a shorter one in {}", folder.string(),
                                env::pdlb_runtime_dir.name));
    return folder;
}

std::string resident_address() {
    utsname host{};
    uname(&host);
    const Home home = Home::from_environment();
    Hasher hasher;
    hasher.add(host.nodename).add(home.cache.native()).add(home.state.native());
    for (const char* view : {"/proc/self/ns/mnt", "/proc/self/ns/pid"}) {
        std::error_code ignored;
        hasher.add(std::filesystem::read_symlink(view, ignored).native());
    }
    add_status(hasher, {"Cpus_allowed:"});
    for (const auto resource : {RLIMIT_AS, RLIMIT_CPU, RLIMIT_DATA, RLIMIT_FSIZE, RLIMIT_STACK}) {
        rlimit limit{};
        getrlimit(resource, &limit);
        hasher.add(limit.rlim_cur);
    }
    hasher.add(usable_cores()).add(host_memory_for_jobs().value_or(0));
    add_driver_variables(hasher);
    add_variable(hasher, env::slurm_job_id);
    return folder_for_sockets() / fmt::format("service-{:016x}", hasher.digest().low);
}

std::vector<std::string> worker_environment() {
    static const std::vector<std::string> environment = [] {
        std::vector<std::string> variables = this_environment();
        for (const EnvironmentVariable variable :
             {env::pdlb_home, env::pocl_cache_dir, env::pdlb_features, env::pdlb_sysfs, env::ocl_icd_vendors}) {
            const std::filesystem::path path = variable.value();
            std::error_code ignored;
            const bool is_made = variable.name == env::pdlb_home.name || variable.name == env::pocl_cache_dir.name;
            if (!path.empty() && (is_made || std::filesystem::exists(path, ignored)))
                set_variable(variables, variable.name, std::filesystem::absolute(path).native());
        }
        return variables;
    }();
    return environment;
}

std::uint64_t inherited_state() {
    Hasher hasher;
    add_status(hasher, {"Umask:", "Gid:", "Groups:", "NoNewPrivs:", "Seccomp:"});
    for (const EnvironmentVariable variable : {env::pdlb_log, env::pdlb_features, env::pdlb_sysfs, env::pocl_cache_dir})
        hasher.add(variable.value());
    hasher.add(std::uint64_t(getpriority(PRIO_PROCESS, 0)));
    return hasher.add(this_release()).add(worker::protocol_version).digest().low;
}

}  // namespace pdlb::worker::service
