#include "worker/platform/calls.hpp"

#include "common/scratch.hpp"
#include "support/child_process.hpp"
#include "worker/channel.hpp"
#include "worker/service/messages.hpp"

namespace pdlb::worker::platform {
namespace {

std::string bytes_of(const Call& call) {
    std::string bytes;
    encode_message(call, bytes);
    return bytes;
}

bool is_accepted(const std::string& bytes) {
    Call call;
    return test::error_from([&] { decode_message(bytes, call); }) == "nothing was thrown";
}

TEST(Calls, AreRefusedUnlessTheyAreSound) {
    const Launch launch{1, "k", 2, {}, {8, 4, 1}, Triple{4, 4, 1}, {Value{"abcd"}, Range{2, 0, 8}}};
    EXPECT_TRUE(is_accepted(bytes_of(Command{launch})));
    const auto changed = [&](const auto& change) {
        Launch other = launch;
        change(other);
        return Command{other};
    };
    const std::vector<Call> unsound{changed([](Launch& it) { it.dimensions = 4; }),
                                    changed([](Launch& it) { it.dimensions = 1; }),
                                    changed([](Launch& it) {
                                        it.local = {3, 4, 1};
                                    }),
                                    changed([](Launch& it) {
                                        it.local = {0, 4, 1};
                                    }),
                                    changed([](Launch& it) { it.offset[0] = UINT64_MAX; }),
                                    Command{Transfer{.region = {1, 0, 1}}},
                                    Command{Copy{.region = {1U << 31U, 1U << 31U, 4}}},
                                    Command{Fill{.region = {3, 1, 1}, .pattern = "abc"}},
                                    CreateBuffer{1, 0},
                                    Build{1, {}},
                                    Build{1, {{.kind = BuildStep::Kind::link, .inputs = {0}}}}};
    for (const Call& call : unsound) EXPECT_FALSE(is_accepted(bytes_of(call))) << &call - unsound.data();
    const std::string whole = bytes_of(Command{launch});
    for (std::size_t size = 0; size < whole.size(); ++size) EXPECT_FALSE(is_accepted(whole.substr(0, size))) << size;
}

TEST(Calls, ALayoutEndsWithItsLastRowOrNotAtAll) {
    EXPECT_EQ((Layout{5, 16, 64}.end_of({8, 2, 3})), 5 + 16 + 128 + 8);
    EXPECT_EQ((Layout{5, UINT64_MAX / 2, 0}.end_of({8, 3, 1})), std::nullopt);
}

TEST(Channel, GivesEachMessageItsDescriptorsAndRefusesALongOne) {
    auto [one, other] = socket_pair();
    Channel sender(std::move(one));
    Channel receiver(std::move(other), 100);
    for (const std::string text : {"a", "bc"}) {
        sender.attach(file_in_memory(text).get());
        sender.queue(service::StatusText{text});
    }
    sender.queue(service::StatusText{std::string(100, 'x')});
    ASSERT_TRUE(sender.flush());
    for (const off_t size : {1, 2}) {
        EXPECT_EQ(receiver.await<service::StatusText>()->text.size(), size);
        EXPECT_EQ(lseek(receiver.take_descriptor().get(), 0, SEEK_END), size);
    }
    EXPECT_THROW(receiver.take_descriptor(), Error);
    EXPECT_THROW(receiver.await<service::StatusText>(), Error);
}

}  // namespace
}  // namespace pdlb::worker::platform
