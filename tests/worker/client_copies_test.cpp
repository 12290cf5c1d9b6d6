#include <sys/mman.h>
#include <unistd.h>

#include <list>

#include "common/scratch.hpp"
#include "support/child_process.hpp"
#include "worker/client_copier.hpp"
#include "worker/shared_staging.hpp"
#include "worker/untouched_blocks.hpp"

namespace pdlb::worker {
namespace {

using Way = CopyRequest::Way;

constexpr std::size_t mib = std::size_t{1} << 20U;

/// Both sides in one process. The client first writes text to each descriptor that it is offered.
class ClientCopies : public testing::Test {
protected:
    void take_offer(int memory, int socket) {
        EXPECT_EQ(write(memory, "text", 4), -1);
        EXPECT_EQ(write(socket, "text", 4), 4);
        copiers.emplace_back(map_shared_staging(memory), duplicate(socket), copy_pool);
    }

    bool copy(Way way, const std::byte* address, std::span<const std::byte> bytes) {
        ClientCopier::order_with_copies();
        const bool is_copied = staging.copy(way, address, bytes);
        ClientCopier::order_with_copies();
        return is_copied;
    }

    device::CopyPool copy_pool{2};
    std::list<ClientCopier> copiers;
    SharedStaging staging{[this](int memory, int socket) { take_offer(memory, socket); }};
    const std::shared_ptr<std::byte> slot = staging.allocate(4 * mib);
    const std::span<std::byte> staged{slot.get() + 256, 2 * mib + 1};
    std::vector<std::byte> own = std::vector(staged.size(), std::byte{7});
};

TEST_F(ClientCopies, GoBothWaysOnOneThread) {
    ASSERT_TRUE(copy(Way::from_client, own.data(), staged));
    EXPECT_EQ(std::count(slot.get(), slot.get() + 4 * mib, std::byte{7}), std::ssize(staged));
    staged.back() = std::byte{9};
    ASSERT_TRUE(copy(Way::to_client, own.data(), staged));
    EXPECT_TRUE(std::ranges::equal(own, staged));
    EXPECT_EQ(copiers.size(), 1);
}

TEST_F(ClientCopies, AreLeftToTheWorkerIfTheyAreSmallOrElsewhereOrCouldFault) {
    EXPECT_FALSE(copy(Way::from_client, own.data(), staged.first(1000)));
    EXPECT_FALSE(copy(Way::from_client, own.data(), own));
    void* const readonly = mmap(nullptr, staged.size(), PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    EXPECT_FALSE(copy(Way::to_client, static_cast<std::byte*>(readonly), staged));
    EXPECT_TRUE(copy(Way::from_client, static_cast<std::byte*>(readonly), staged));
    munmap(readonly, staged.size());
    EXPECT_FALSE(copy(Way::from_client, nullptr, staged));
    EXPECT_EQ(staging.allocate(shared_staging_bytes), nullptr);
}

TEST_F(ClientCopies, AreNotAskedForAgainOnceACopierHasGone) {
    ASSERT_TRUE(copy(Way::from_client, own.data(), staged));
    copiers.clear();
    for (int round = 0; round < 2; ++round) EXPECT_FALSE(copy(Way::from_client, own.data(), staged));
    EXPECT_TRUE(copiers.empty());
}

TEST(UntouchedBlocks, AreReusedWithoutTheirPagesAndWithinALimit) {
    UntouchedBlocks blocks;
    Block block = blocks.take(mib);
    const std::byte* const start = block.get();
    std::fill_n(block.get(), mib, std::byte{1});
    blocks.keep(std::move(block), mib);
    block = blocks.take(mib);
    EXPECT_EQ(block.get(), start);
    EXPECT_EQ(block.get()[mib / 2], std::byte{0});

    const std::weak_ptr kept = block;
    blocks.keep(std::move(block), mib);
    EXPECT_FALSE(kept.expired());
    for (std::size_t less = 0; less < 4; ++less) blocks.keep(blocks.take(32 * mib - less), 32 * mib - less);
    EXPECT_TRUE(kept.expired());
}

}  // namespace
}  // namespace pdlb::worker
