#include "worker/service/memory_grants.hpp"

#include <gmock/gmock.h>

#include <random>

namespace pdlb::worker::service {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::Pair;

TEST(MemoryGrants, LaterSessionsWaitInOrderAndWhatCanNeverFitIsRefused) {
    MemoryGrants grants({100}, std::nullopt);
    for (const SessionId id : {1, 2, 3, 4}) grants.add(id, 0);
    grants.ask(1, 60);
    grants.ask(2, 60);
    grants.ask(3, 10);
    grants.ask(4, 101);
    EXPECT_THAT(grants.decide().grants, ElementsAre(Pair(1, 60), Pair(4, 0)));
    EXPECT_THAT(grants.decide().evictions, IsEmpty());
    grants.remove(1);
    EXPECT_THAT(grants.decide().grants, ElementsAre(Pair(2, 60), Pair(3, 10)));
}

// Each session takes its memory in steps, and ends once it has all.
TEST(MemoryGrants, NeverDeadlockOrPassTheirLimits) {
    for (unsigned seed = 0; seed < 500; ++seed) {
        std::mt19937 random(seed);
        MemoryGrants grants({100, 100}, seed % 2 == 0 ? std::optional<std::uint64_t>(120) : std::nullopt);
        struct Simulated {
            std::uint64_t goal = 0;
            std::uint64_t wanted = 0;
            bool waits = false;
        };
        std::map<SessionId, Simulated> sessions;
        for (SessionId id = 0; id < 10; ++id) {
            grants.add(id, random() % 2);
            sessions[id] = {1 + random() % 50};
        }
        for (int round = 0; !sessions.empty(); ++round) {
            ASSERT_LT(round, 2000) << seed;
            const auto chosen = std::next(sessions.begin(), std::ptrdiff_t(random() % sessions.size()));
            auto& [id, session] = *chosen;
            if (!session.waits && session.wanted == session.goal) {
                grants.remove(id);
                sessions.erase(chosen);
            } else if (!std::exchange(session.waits, true)) {
                grants.ask(id, session.wanted = std::min(session.goal, session.wanted + 1 + random() % 30));
            }
            const MemoryGrants::Decisions decisions = grants.decide();
            for (const auto& [granted, bytes] : decisions.grants) {
                ASSERT_GE(bytes, sessions.at(granted).wanted) << seed;
                sessions.at(granted).waits = false;
            }
            for (const SessionId evicted : decisions.evictions) {
                grants.holds(evicted, 0);
                grants.ask(evicted, sessions.at(evicted).wanted);
                sessions.at(evicted).waits = true;
            }
            ASSERT_LE(std::max(grants.held_on(0), grants.held_on(1)), 100);
            ASSERT_LE(grants.held_on(0) + grants.held_on(1), seed % 2 == 0 ? 120 : 200);
        }
    }
}

}  // namespace
}  // namespace pdlb::worker::service
