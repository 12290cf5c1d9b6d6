#pragma once

// A forked child has the drivers' state, the pools and their locks, but none of their threads, so it would hang.

namespace pdlb::api {

/// Whether this process was forked from one that had used OpenCL through the library. It must then leave its copies of
/// the library's objects alone, and not even destroy them.
bool is_forked_child();
/// Throws Error, with advice, in such a process.
void refuse_forked_child();
/// Likewise, before a call that starts the drivers. From then on, this process's children are refused.
void claim_opencl();

}  // namespace pdlb::api
