#!/usr/bin/env python3
"""Times pool.map over a stack of frames beside two PyOpenCL loops, and what one tiny job costs Python.

Each contender blurs every frame, and reads one pixel of each result. Times include opening the devices and building the
program, with warm caches. The exit status is 1 if the results differ, or if pool.map is not 4x faster than the plain
loop and ahead of the careful one, or if a tiny job takes over 20 µs to build and submit.
"""

import argparse
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

import pdlb

SOURCE = """
kernel void blur(global const float* from, global float* to) {
    int x = get_global_id(0), y = get_global_id(1), width = get_global_size(0), height = get_global_size(1);
    float sum = 0;
    for (int dy = -1; dy <= 1; ++dy)
        for (int dx = -1; dx <= 1; ++dx)
            sum += from[clamp(y + dy, 0, height - 1) * width + clamp(x + dx, 0, width - 1)];
    to[y * width + x] = sum;
}
kernel void add(global float* a, float v) { a[get_global_id(0)] += v; }
"""

Frames = NDArray[np.float32]


def with_map(frames: Frames) -> float:
    program = pdlb.Program.from_source(SOURCE)
    with pdlb.Pool() as pool:
        jobs = (
            pdlb.Job(program).launch("blur", a.shape[::-1], pdlb.in_(a), pdlb.out(np.empty_like(a))) for a in frames
        )
        return sum(float(result.outputs[0][1, 1]) for result in pool.map(jobs))


def open_pyopencl() -> tuple[Any, Any, Any]:
    """The module, a context on a GPU if there is one, and the kernel."""
    import pyopencl as cl

    devices = [device for platform in cl.get_platforms() for device in platform.get_devices()]
    context = cl.Context([max(devices, key=lambda device: device.type & cl.device_type.GPU)])
    return cl, context, cl.Program(context, SOURCE).build().blur


def with_plain_loop(frames: Frames) -> float:
    cl, context, blur = open_pyopencl()
    queue, total = cl.CommandQueue(context), 0.0
    source, target = (cl.Buffer(context, cl.mem_flags.READ_WRITE, frames[0].nbytes) for _ in range(2))
    for frame in frames:
        result = np.empty_like(frame)
        cl.enqueue_copy(queue, source, frame)
        blur(queue, frame.shape[::-1], None, source, target)
        cl.enqueue_copy(queue, result, target)
        total += float(result[1, 1])
    return total


class Slot:
    """A queue, with device buffers and pinned memory for one frame."""

    def __init__(self, cl: Any, context: Any, frame: Frames) -> None:
        self.queue = cl.CommandQueue(context)
        self.source, self.target = (cl.Buffer(context, cl.mem_flags.READ_WRITE, frame.nbytes) for _ in range(2))
        pinned = [cl.Buffer(context, cl.mem_flags.ALLOC_HOST_PTR, frame.nbytes) for _ in range(2)]
        access = cl.map_flags.READ | cl.map_flags.WRITE
        self.input, self.output = (
            cl.enqueue_map_buffer(self.queue, buffer, access, 0, frame.shape, frame.dtype)[0] for buffer in pinned
        )
        self.events: list[Any] = []

    def take_result(self) -> float:
        if not self.events:
            return 0
        self.events[-1].wait()
        return float(self.output[1, 1])


def with_careful_loop(frames: Frames) -> float:
    cl, context, blur = open_pyopencl()
    slots, total = [Slot(cl, context, frames[0]) for _ in range(2)], 0.0
    for number, frame in enumerate(frames):
        slot = slots[number % 2]
        total += slot.take_result()
        slot.input[...] = frame
        slot.events = [
            cl.enqueue_copy(slot.queue, slot.source, slot.input, is_blocking=False),
            blur(slot.queue, frame.shape[::-1], None, slot.source, slot.target),
            cl.enqueue_copy(slot.queue, slot.output, slot.target, is_blocking=False),
        ]
        slot.queue.flush()
    return total + sum(slot.take_result() for slot in slots)


CONTENDERS: dict[str, Callable[[Frames], float]] = {
    "pool.map": with_map,
    "plain": with_plain_loop,
    "careful": with_careful_loop,
}


def run_contender(name: str, count: int, side: int) -> None:
    frames = np.empty((count, side, side), np.float32)
    frames[...] = np.arange(count).reshape(-1, 1, 1) % 251
    start = time.perf_counter()
    total = CONTENDERS[name](frames)
    print(time.perf_counter() - start, total)


def tiny_job_seconds(count: int, repeats: int) -> float:
    """Of the loop that builds and submits them, while the pool runs and completes the earlier ones."""
    program, arrays = pdlb.Program.from_source(SOURCE), [np.zeros(1024, np.float32) for _ in range(count)]
    seconds = []
    with pdlb.Pool() as pool:
        for _ in range(repeats + 1):
            start = time.perf_counter()
            for array in arrays:
                pool.submit(pdlb.Job(program).launch("add", 1024, pdlb.inout(array), 1.0))
            seconds.append((time.perf_counter() - start) / count)
            pool.wait_all()
    if any(array[-1] != repeats + 1 for array in arrays):
        sys.exit("the tiny jobs gave wrong results")
    return statistics.median(seconds[1:])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=2000, help="4 MiB of memory each, at the default size")
    parser.add_argument("--side", type=int, default=1024)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only", choices=CONTENDERS, help="run this one once, and print its seconds and its sum")
    arguments = parser.parse_args()
    if arguments.only:
        run_contender(arguments.only, arguments.frames, arguments.side)
        return 0

    def run(name: str) -> list[float]:
        command = [sys.executable, __file__, *sys.argv[1:], "--only", name]
        return [float(word) for word in subprocess.check_output(command).split()]

    rounds = [{name: run(name) for name in CONTENDERS} for _ in range(arguments.repeats + 1)]
    if len({total for each in rounds for _, total in each.values()}) > 1:
        sys.exit("the results differ")
    seconds = {name: statistics.median(each[name][0] for each in rounds[1:]) for name in CONTENDERS}
    for name, value in seconds.items():
        print(f"{name}: {value:.2f} s, {value / seconds['pool.map']:.2f}x the time of pool.map")
    tiny_s = tiny_job_seconds(10000, 2 * arguments.repeats + 1)
    print(f"a tiny job: {1e6 * tiny_s:.1f} µs to build and submit")
    is_ahead = seconds["pool.map"] <= min(seconds["plain"] / 4, seconds["careful"])
    return 0 if is_ahead and tiny_s <= 20e-6 else 1


if __name__ == "__main__":
    sys.exit(main())
