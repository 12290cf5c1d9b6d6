#pragma once

#include <span>

#include "schedule/board.hpp"

namespace pdlb::core {

/// A batch is a few milliseconds long. A CPU's driver takes ten times as long over a launch as a GPU's.
constexpr std::size_t max_batch_tasks(DeviceKind kind) {
    return kind == DeviceKind::gpu ? 256 : 64;
}

/// A task this small spends most of its time waiting for the device to answer, and a batch waits only once.
bool may_join_batch(const Task& task, std::size_t device);

/// Marks the tiny ones among `tasks` as `in_bulk`, if they are enough to fill batches, and cuts their estimates to
/// what they add to a batch. The tasks must be in no deque.
void mark_bulk(std::span<QueuedTask* const> tasks, const Machine& machine);

}  // namespace pdlb::core
