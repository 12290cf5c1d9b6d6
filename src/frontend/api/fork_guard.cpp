#include "frontend/api/fork_guard.hpp"

#include <pthread.h>

#include <atomic>
#include <new>

#include "pdlb/error.hpp"

namespace pdlb::api {
namespace {

std::atomic<bool> has_been_forked = false;

}  // namespace

bool is_forked_child() {
    return has_been_forked;
}

void refuse_forked_child() {
    if (!has_been_forked) return;
    throw Error(
        "OpenCL does not survive a fork, and this process is the child of one that has used it: fork before making "
        "the first pool or listing the devices, or exec a new program");
}

void claim_opencl() {
    refuse_forked_child();
    static const int status = pthread_atfork(nullptr, nullptr, [] { has_been_forked = true; });
    if (status != 0) throw std::bad_alloc();
}

}  // namespace pdlb::api
