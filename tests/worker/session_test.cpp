#include "worker/session.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <thread>

#include "common/scratch.hpp"
#include "worker/request_writer.hpp"

namespace pdlb::worker {
namespace {

using test::error_from;
using test::Mentions;

Descriptor own_memory() {
    return Descriptor(open("/proc/self/mem", O_RDWR | O_CLOEXEC));
}

/// Speaks the protocol to a session on a thread of this process.
class Client {
public:
    explicit Client(const Session::PendingExecutor& executor, const Hello& hello = {}) {
        std::array<int, 2> ends{};
        EXPECT_EQ(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), 0);
        channel_.emplace(Descriptor(ends[0]));
        server_ = std::jthread([executor, socket = ends[1]] {
            Session session(Descriptor(socket), own_memory());
            if (const std::optional<worker::Setup> setup = session.greet()) session.serve(*setup, executor);
        });
        send(hello);
        send(worker::Setup{getpid()});
    }

    void send(const ClientMessage& message) {
        channel_->queue(message);
        channel_->flush();
    }

    /// Passes over messages of other kinds.
    template <class Message>
    Message next() {
        do {
            while (auto message = channel_->next<WorkerMessage>()) {
                if (auto* wanted = std::get_if<Message>(&*message)) return std::move(*wanted);
            }
        } while (channel_->receive());
        throw Error("the session has ended");
    }

    /// Job 0 copies the shared contents with the id 1, which are at `from`.
    void copy(int& from, int& to, bool is_interactive = false) {
        const Borrowed output{reinterpret_cast<Address>(&to), false, true};
        const StepJobRequest job{
            .buffers = {{{.bytes = 4, .readonly = true}, BufferRequest::Shared{1, reinterpret_cast<Address>(&from)}},
                        {{.bytes = 4}, BufferRequest::Lent{output, output.data}}},
            .commands = {CopyStep{0, 0, 1, 0, 4}},
            .is_interactive = is_interactive};
        send(JobBatch{{{0, job}}});
    }

private:
    std::jthread server_;
    std::optional<Channel> channel_;  // It closes first, which ends the session.
};

class Sessions : public testing::Test {
protected:
    const Session::PendingExecutor executor = std::async(
        [] { return std::make_shared<runtime::LocalExecutor>(runtime::ExecutorOptions{.devices = {"cpu0"}}); });
};

TEST_F(Sessions, OneExecutorServesSeveralClientsAndOutlivesThem) {
    std::array<int, 2> inputs{5, 6};
    std::array<int, 2> outputs{};
    Client second(executor);
    {
        Client first(executor);
        first.copy(inputs[0], outputs[0]);
        EXPECT_EQ(first.next<JobEnd>().outcome.error, "");
        first.copy(inputs[0], outputs[0], true);
        first.next<CommandRequest>();  // That job has the only lane when its client goes.
        second.copy(inputs[1], outputs[1]);
    }
    EXPECT_EQ(second.next<JobEnd>().outcome.error, "");
    EXPECT_EQ(outputs, inputs);
}

TEST_F(Sessions, AClientOfAnotherVersionIsRefused) {
    Client client(executor, {protocol_version + 1, "9.9.9"});
    EXPECT_THAT(client.next<WorkerRefusal>().reason, Mentions("9.9.9", "one release"));
}

TEST(ClientMemory, ResultsAreStagedUnlessASecondTryNeedsNothingThatTheyReplace) {
    std::array<std::byte, 4> array{};
    std::array<std::byte, 4> staging{};
    const ClientMemory memory(getpid(), own_memory());
    LentBuffer buffer(memory, 0, {{array.data(), true, true}, array.data(), staging.data()});
    EXPECT_EQ(buffer.destination_for(std::span(array).first(1), true), array.data());
    EXPECT_EQ(buffer.destination_for(std::span(array).last(2), false), &staging[2]);
    std::vector<StagedRange> staged;
    buffer.report(staged);
    EXPECT_THAT(staged, testing::ElementsAre(testing::FieldsAre(0, 2, 2)));
}

TEST(ClientMemory, IsReachedThroughItsFileWhereADirectCopyIsRefused) {
    constexpr pid_t no_process = -1;
    std::array<std::byte, 2> there{std::byte{1}, std::byte{2}};
    std::array<std::byte, 1> here{};
    const ClientMemory memory(no_process, own_memory());
    memory.read(&there[1], here);
    memory.write(there.data(), here);
    EXPECT_EQ(there[0], std::byte{2});
    EXPECT_THAT(error_from([&] { ClientMemory(no_process, Descriptor()).read(there.data(), here); }),
                Mentions("isolated"));
}

template <class Any, class Message>
Message round_trip(const Message& message) {
    std::string bytes;
    encode_message(Any(message), bytes);
    Any read;
    decode_message(bytes, read);
    return std::get<Message>(read);
}

TEST(Protocol, CarriesThePoolsAndTheJobsSwitchForTuning) {
    const ClientMemory memory(getpid(), own_memory());
    RequestReader reader(memory, {}, nullptr);
    SharedTable shared(std::make_shared<Wakeup>(), false);
    RequestWriter writer(0, shared);
    for (const bool tune : {false, true}) {
        EXPECT_EQ(round_trip<ClientMessage>(worker::Setup{.executor = {.tune = tune}}).executor.tune, tune);
        SupervisedJob job({.job = {.name = "a", .tune = tune}});
        JobBatch batch = round_trip<ClientMessage>(JobBatch{{writer.request_for(job, "")}});
        EXPECT_EQ(reader.build(batch.jobs.at(0)).job.tune, tune);
    }
}

TEST(Protocol, CarriesWhatTuningChangedAndGained) {
    const std::vector<std::string> changes{"restrict", "work-group [32, 4]"};
    const Timing sent{.kernels = {{"k", 3, 0.5, changes, 2.5, true}}, .explored = true, .coding_s = 0.25};
    const Timing read = round_trip<WorkerMessage>(JobEnd{.outcome = {.timing = sent}}).outcome.timing;
    EXPECT_THAT(read.kernels, testing::ElementsAre(testing::FieldsAre("k", 3, 0.5, changes, 2.5, true)));
    EXPECT_TRUE(read.explored);
    EXPECT_EQ(read.coding_s, 0.25);
}

}  // namespace
}  // namespace pdlb::worker
