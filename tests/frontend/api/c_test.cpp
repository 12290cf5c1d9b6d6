// What the C API does that the C++ headers, whose tests cover the rest of it, never ask for.

#include <cmath>
#include <cstddef>

#include "frontend/api/fixture.hpp"
#include "pdlb/pdlb.h"

namespace pdlb::test {
namespace {

// The released layouts, which programs have compiled in. Fields may be added after these, but none may move.
static_assert(sizeof(pdlb_arg) == 24 && offsetof(pdlb_arg, as) == 16 && sizeof(pdlb_range) == 80);
static_assert(offsetof(pdlb_build_options, options) == 24 && offsetof(pdlb_job_file_options, out) == 16);
static_assert(offsetof(pdlb_pool_options, flags) == 48 && offsetof(pdlb_pool_options, user) == 64);
static_assert(offsetof(pdlb_device, memory_bytes) == 32 && offsetof(pdlb_opencl, buffer_count) == 32);
static_assert(offsetof(pdlb_array, bytes) == 32 && offsetof(pdlb_result, value_count) == 80);

void count_call(void* counter) {
    ++*static_cast<int*>(counter);
}

class CApi : public testing::Test {
protected:
    CApi() { EXPECT_EQ(pdlb_pool_create(nullptr, &pool_), PDLB_OK); }
    ~CApi() override { pdlb_pool_destroy(pool_); }

    static pdlb_job* new_job() { return detail::create<pdlb_job>(pdlb_job_create, nullptr); }

    /// Why the job is refused or fails.
    std::string error_of(pdlb_job* job) {
        pdlb_handle* handle = nullptr;
        const bool is_done = pdlb_pool_submit(pool_, job, &handle) == 0 && pdlb_handle_get(handle, nullptr) == 0;
        pdlb_handle_destroy(handle);
        return is_done ? "" : pdlb_last_error();
    }

    pdlb_pool* pool_ = nullptr;
};

TEST(CVersion, IsTheHeaders) {
    using std::to_string;
    EXPECT_EQ(pdlb_version(), to_string(PDLB_VERSION_MAJOR) + "." + to_string(PDLB_VERSION_MINOR) + "." +
                                  to_string(PDLB_VERSION_PATCH));
}

TEST(COptions, TakeTheFlagsOfThisReleaseOnly) {
    static_assert(PDLB_POOL_NO_LEARNING == 1 && PDLB_POOL_ISOLATED == 2 && PDLB_POOL_NO_TUNING == 4);
    const auto error_with_flags = [](std::uint64_t flags) {
        const pdlb_pool_options options{.struct_size = sizeof(pdlb_pool_options), .flags = flags};
        return error_from([&] { pdlb_pool_destroy(detail::create<pdlb_pool>(pdlb_pool_create, &options)); });
    };
    EXPECT_EQ(error_with_flags(PDLB_POOL_NO_LEARNING | PDLB_POOL_NO_TUNING), "nothing was thrown");
    EXPECT_THAT(error_with_flags(8), Mentions("later release"));
}

TEST(COptions, MayComeFromAnEarlierOrALaterRelease) {
    struct {
        pdlb_pool_options known;
        std::uint64_t later;
    } options{{.policy = "absent"}, 0};
    const auto error_with_size = [&](std::size_t size) {
        options.known.struct_size = size;
        return error_from([&] { pdlb_pool_destroy(detail::create<pdlb_pool>(pdlb_pool_create, &options.known)); });
    };
    EXPECT_EQ(error_with_size(offsetof(pdlb_pool_options, policy)), "nothing was thrown");
    EXPECT_THAT(error_with_size(sizeof options), Mentions("absent"));
    EXPECT_THAT(error_with_size(0), Mentions("struct_size"));
    options.later = 1;
    EXPECT_THAT(error_with_size(sizeof options), Mentions("later release"));
}

TEST_F(CApi, RefusesNullsAndLeavesNullsBehind) {
    auto* program = reinterpret_cast<pdlb_program*>(this);
    EXPECT_EQ(pdlb_program_from_source(nullptr, nullptr, &program), PDLB_ERROR_INPUT);
    EXPECT_EQ(program, nullptr);
    EXPECT_THAT(pdlb_last_error(), Mentions("text", "NULL"));
    EXPECT_EQ(pdlb_job_name(nullptr, "name"), PDLB_ERROR_INPUT);
    EXPECT_EQ(pdlb_handle_get(nullptr, nullptr), PDLB_ERROR_INPUT);
    EXPECT_EQ(pdlb_pool_submit(pool_, nullptr, nullptr), PDLB_ERROR_INPUT);
    EXPECT_EQ(pdlb_pool_submit(nullptr, new_job(), nullptr), PDLB_ERROR_INPUT);
}

TEST_F(CApi, TheFirstErrorStaysWithTheJobAndWhatItOwnsIsStillReleased) {
    int releases = 0;
    pdlb_job* job = new_job();
    EXPECT_EQ(pdlb_job_own(job, count_call, &releases), PDLB_OK);
    const pdlb_range range{1, {1}};
    const pdlb_arg unset{};
    EXPECT_EQ(pdlb_job_launch(job, "k", &range, &unset, 1), PDLB_ERROR_INPUT);
    EXPECT_EQ(pdlb_job_own(job, count_call, &releases), PDLB_ERROR_INPUT);
    EXPECT_THAT(error_of(job), Mentions("kernel 'k', argument 1", "not a kind of argument"));
    EXPECT_EQ(releases, 2);
}

TEST_F(CApi, LoopsNestAndMustBeBalanced) {
    struct Counts {
        int outer = 0, inner = 0, passes = 0;
    } counts;
    const auto goes_on = [](void* tests) { return ++*static_cast<int*>(tests) % 4; };
    pdlb_job* job = new_job();
    pdlb_job_begin_while(job, goes_on, &counts.outer, 3, nullptr, 0);
    pdlb_job_begin_while(job, goes_on, &counts.inner, 3, nullptr, 0);
    pdlb_job_host(
        job, [](void* passes) { return count_call(passes), 0; }, &counts.passes, nullptr, 0);
    pdlb_job_end_while(job);
    pdlb_job_end_while(job);
    EXPECT_EQ(error_of(job), "");
    EXPECT_EQ(counts.passes, 9);

    pdlb_job_begin_while(job = new_job(), goes_on, &counts.outer, 3, nullptr, 0);
    EXPECT_THAT(error_of(job), Mentions("loop with no end"));
    pdlb_job_end_while(job = new_job());
    EXPECT_THAT(error_of(job), Mentions("no loop has begun"));
}

TEST_F(CApi, HostCodeFailsItsJobByAMessageOrACode) {
    const auto error_with = [&](pdlb_host_fn* code) {
        pdlb_job* job = new_job();
        pdlb_job_name(job, "solver");
        pdlb_job_host(job, code, nullptr, nullptr, 0);
        return error_of(job);
    };
    EXPECT_EQ(error_with([](void*) { return pdlb_fail("it diverged"); }), "job 'solver' failed: it diverged");
    EXPECT_THAT(error_with([](void*) { return 7; }), Mentions("returned 7"));
}

TEST_F(CApi, AQueueGivesEachTagOnceItsJobHasEnded) {
    pdlb_queue* queue = detail::create<pdlb_queue>(pdlb_queue_create);
    std::promise<void> opened;
    pdlb_job* job = new_job();
    pdlb_job_host(
        job, [](void* gate) { return static_cast<std::promise<void>*>(gate)->get_future().wait(), 0; }, &opened,
        nullptr, 0);
    auto* handle = detail::create<pdlb_handle>(pdlb_pool_submit, pool_, job);
    EXPECT_EQ(pdlb_queue_watch(queue, handle, 42), PDLB_OK);
    std::uint64_t tag = 0;
    EXPECT_EQ(pdlb_queue_take(queue, 0, &tag), 0);
    opened.set_value();
    EXPECT_EQ(pdlb_queue_take(queue, INFINITY, &tag), 1);
    EXPECT_EQ(tag, 42);
    EXPECT_EQ(pdlb_queue_take(queue, 0.001, &tag), 0);
    pdlb_queue_destroy(queue);
    pdlb_handle_destroy(handle);
}

}  // namespace
}  // namespace pdlb::test
