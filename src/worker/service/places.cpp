#include "worker/service/places.hpp"

#include <fmt/core.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "pdlb/error.hpp"
#include "support/home.hpp"
#include "support/settings.hpp"

namespace pdlb::worker::service {

// It is not XDG_RUNTIME_DIR, which goes when the user logs out, although a night's run goes on.
std::filesystem::path private_folder() {
    constexpr std::size_t longest_name = 32;
    const std::string_view chosen = env::pdlb_runtime_dir.value();
    std::filesystem::path folder = chosen.empty() ? std::filesystem::path(fmt::format("/tmp/pdlb-{}", geteuid()))
                                                  : std::filesystem::absolute(chosen);
    mkdir(folder.c_str(), S_IRWXU);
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
    for (const EnvironmentVariable variable : {env::ocl_icd_vendors, env::ocl_icd_filenames, env::cuda_visible_devices,
                                               env::pocl_devices, env::pocl_max_pthread_count, env::pdlb_treat_as_gpu})
        hasher.add(variable.find() != nullptr ? 1 : 0).add(variable.value());
    return private_folder() / fmt::format("service-{:016x}", hasher.digest().low);
}

}  // namespace pdlb::worker::service
