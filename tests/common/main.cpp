#include <gmock/gmock.h>

#include <cstdlib>

#include "common/scratch.hpp"

// Every test program sees two real OpenCL devices of unequal speed, unless its caller has chosen other drivers, and
// never the user's own caches or history.
int main(int argc, char** argv) {
    testing::InitGoogleMock(&argc, argv);
    const pdlb::test::Scratch home;
    setenv("PDLB_HOME", home.path().c_str(), 1);
    setenv("POCL_DEVICES", "basic pthread", 0);
    setenv("POCL_CACHE_DIR", PDLB_BINARY_DIR "/tests/pocl-cache", 0);
    return RUN_ALL_TESTS();
}
