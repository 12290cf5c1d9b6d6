#pragma once

// Weighing a call takes a dozen system calls. So once a short nest has kept its loops, its next calls of about that
// size keep theirs unweighed. These take no lock and make no call, so they are safe anywhere, even in a signal handler.

namespace pdlb::offload {

/// Lets so many calls pass.
void allow_unweighed_calls(const void* nest, double estimate_ns, int count);
/// Whether this call is one of them.
bool passes_unweighed(const void* nest, double estimate_ns);
/// How many have passed since this was last asked. Two nests may share a counter, and then some go uncounted.
int take_unweighed_calls(const void* nest, double estimate_ns);

}  // namespace pdlb::offload
