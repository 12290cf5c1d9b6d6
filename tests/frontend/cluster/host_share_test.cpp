#include "frontend/cluster/host_share.hpp"

#include "common/scratch.hpp"

namespace pdlb::cluster {
namespace {

using Seen = std::vector<std::vector<DeviceInfo>>;

DeviceInfo gpu_at(std::string id, std::string address) {
    return {.id = std::move(id), .kind = DeviceKind::gpu, .pci_address = std::move(address)};
}

/// Each rank's ids, with bars between the ranks.
std::string shares_of(const Seen& seen) {
    std::string text;
    for (std::size_t rank = 0; rank < seen.size(); ++rank) {
        for (const DeviceInfo& device : share_of_devices(seen, rank)) text += device.id + ' ';
        text += "| ";
    }
    return text;
}

TEST(HostShare, RanksDivideTheCoresThatTheyHaveInCommon) {
    const std::vector<Cores> allowed{{0, 1, 2, 3, 4}, {8, 9}, {0, 1, 2, 3, 4}};
    EXPECT_EQ(share_of_cores(allowed, 0), (Cores{0, 1}));
    EXPECT_EQ(share_of_cores(allowed, 1), (Cores{8, 9}));
    EXPECT_EQ(share_of_cores(allowed, 2), (Cores{2, 3, 4}));
    EXPECT_EQ(share_of_cores(std::vector<Cores>(5, {6, 7}), 4), Cores{7});
}

TEST(HostShare, EachGpuGoesToOneRankUnlessARankWouldHaveNothing) {
    const std::vector<DeviceInfo> all{{"cpu0"}, gpu_at("gpu0", "a"), gpu_at("gpu1", ""), gpu_at("gpu2", "")};
    EXPECT_EQ(shares_of(Seen(2, all)), "cpu0 gpu0 gpu2 | cpu0 gpu1 | ");
    EXPECT_EQ(shares_of(Seen(4, all)), "cpu0 gpu0 | cpu0 gpu1 | cpu0 gpu2 | cpu0 | ");
    EXPECT_EQ(shares_of(Seen(2, {all[1]})), "gpu0 | gpu0 | ");
}

TEST(HostShare, RanksThatEachSeeTheirOwnGpuKeepIt) {
    EXPECT_EQ(shares_of({{{"cpu0"}, gpu_at("gpu0", "a")}, {{"cpu0"}, gpu_at("gpu0", "b")}}),
              "cpu0 gpu0 | cpu0 gpu0 | ");
}

}  // namespace
}  // namespace pdlb::cluster
