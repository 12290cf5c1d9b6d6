// Reads and writes HDF5, .npz and TIFF files for the pdlb process that starts it.

#include <fmt/core.h>

#include "io/containers/server.hpp"
#include "worker/channel.hpp"

int main(int argc, char** argv) {
    if (argc == 2 && argv[1] == pdlb::worker::this_release()) return pdlb::io::serve_containers();
    fmt::print(stderr,
               "pdlb-files {} is not a command: that release of pdlb starts it, for HDF5, .npz and TIFF files.\n",
               pdlb::worker::this_release());
    return 2;
}
