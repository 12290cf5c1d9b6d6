"""Uses PyOpenCL, knowing nothing of pdlb, and prints a digest of each result. Arguments name its parts."""

import ctypes
import hashlib
import logging
import sys
import threading

import numpy as np
import pyopencl as cl
import pyopencl.array as cla
from pyopencl import mem_flags as mf

SOURCE = """
kernel void add(global int* a, int n) { a[get_global_id(0)] += n; }
kernel void shift(global const int* from, global int* to) { to[get_global_id(0)] = from[get_global_id(0)] + 1; }
kernel void flip(read_only image2d_t from, sampler_t sampler, write_only image2d_t to) {
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    write_imagef(to, at, read_imagef(from, sampler, (float2)(get_image_width(to) - at.x - 0.25f, at.y)));
}
kernel void scatter(global int* a) { a[a[0] + 8192] = 1; }
kernel void greet(int n) { printf("a kernel prints %d\\n", n); }
"""

context = cl.Context(cl.get_platforms()[0].get_devices())
queue = cl.CommandQueue(context, properties=cl.command_queue_properties.PROFILING_ENABLE)
numbers = np.random.default_rng(1).integers(0, 1000, 8192, dtype=np.int32)


def show(name, result):
    print(name, hashlib.sha1(np.ascontiguousarray(result)).hexdigest())


def status_of(call):
    try:
        call()
    except cl.Error as error:
        return error.code
    return 0


def read(buffer):
    result = np.empty(buffer.size // 4, np.int32)
    cl.enqueue_copy(queue, result, buffer)
    return result


def upload():
    return cl.Buffer(context, mf.COPY_HOST_PTR, hostbuf=numbers)


def write_and_block(buffer, data):
    """It asks for no event, as PyOpenCL always would."""
    handle, size = ctypes.c_void_p, ctypes.c_size_t
    place = handle(queue.int_ptr), handle(buffer.int_ptr), True, size(0), size(data.nbytes)
    assert ctypes.CDLL("libOpenCL.so.1").clEnqueueWriteBuffer(*place, handle(data.ctypes.data), 0, None, None) == 0


def arrays(_):
    a = cla.to_device(queue, numbers)
    show("arithmetic", (3 * a[5:] + 1).get())
    print("sum", cla.sum(a).get())


def images(program):
    pixels = numbers.astype(np.float32).reshape(32, 64, 4)
    source = cl.image_from_array(context, pixels, 4)
    target = cl.Image(context, mf.WRITE_ONLY, source.format, shape=(64, 32))
    sampler = cl.Sampler(context, False, cl.addressing_mode.CLAMP_TO_EDGE, cl.filter_mode.LINEAR)
    # Drivers leave out the pixels that are outside.
    program.flip(queue, (72, 40), (8, 8), source, sampler, target)
    part = np.zeros((8, 20, 4), np.float32)
    cl.enqueue_copy(queue, part, target, origin=(3, 5), region=(16, 8), pitches=(20 * 16,))
    show("image", part)


def events(program):
    buffer = upload()
    gate = cl.UserEvent(context)
    launch = program.add(queue, numbers.shape, None, buffer, np.int32(1), wait_for=[gate])
    ended = threading.Event()
    launch.set_callback(cl.command_execution_status.COMPLETE, lambda _: ended.set())
    print("held", launch.command_execution_status > cl.command_execution_status.RUNNING)
    gate.set_status(cl.command_execution_status.COMPLETE)
    print("called back", ended.wait(60))
    times = [launch.profile.queued, launch.profile.submit, launch.profile.start, launch.profile.end]
    print("times rise", times == sorted(times) and times[2] < times[3])
    show("after the gate", read(buffer))
    large = cl.Buffer(context, mf.READ_WRITE, 1 << 26)
    launch = program.add(queue, (large.size // 4,), None, large, np.int32(1))
    write_and_block(buffer, numbers[:4])
    print("after a blocking write", launch.command_execution_status)


def parts(program):
    buffer = upload()
    program.shift(queue, (1024,), None, buffer[:4096], buffer[8192:12288])
    program.shift(queue, numbers.shape, None, buffer, buffer)
    show("sub-buffers", read(buffer))
    rows = np.zeros((4, 8), np.int32)
    origins = {"buffer_origin": (8, 1), "host_origin": (4, 0)}
    cl.enqueue_copy(queue, rows, buffer[4096:], region=(20, 4), buffer_pitches=(400,), host_pitches=(32,), **origins)
    show("rectangle", rows)


def maps(program):
    for name, flag in ("lent", mf.USE_HOST_PTR), ("copied", mf.COPY_HOST_PTR):
        buffer, copy = cl.Buffer(context, flag, hostbuf=numbers.copy()), upload()
        for step in range(2):
            program.add(queue, numbers.shape, None, buffer, np.int32(2))
            both = cl.map_flags.READ | cl.map_flags.WRITE
            mapped, _ = cl.enqueue_map_buffer(queue, buffer, both, 0, numbers.shape, np.int32, is_blocking=False)
            cl.enqueue_copy(queue, copy, mapped)  # The queue's order alone makes this follow the map.
            mapped[step] = -1
            mapped.base.release(queue)
        show(f"map of {name} memory", [read(buffer), read(copy)])


def builds(program):
    program.greet(queue, (1,), None, np.int32(7)).wait()
    broken = cl._cl._Program(context, "kernel void broken() { oops; }")
    print("bad source", status_of(lambda: broken._build(b"")), end=" ")
    print("oops" in broken.get_build_info(context.devices[0], cl.program_build_info.LOG))
    print("bad group", status_of(lambda: program.add(queue, (10,), (3,), upload(), np.int32(0))))


def stray(program):
    buffer = upload()
    program.scatter(queue, (1,), None, buffer)
    show("after a stray write", read(buffer))


def quoted_macro(_):
    buffer = upload()
    cl.Program(context, "kernel void k(global int* a) { *a = C; }").build(["-DC='1'"]).k(queue, (1,), None, buffer)
    print(read(buffer)[0])


# PyOpenCL says on stderr whether it has found a binary in its cache.
logging.basicConfig(level=logging.DEBUG)
sys.stdout.reconfigure(line_buffering=True)
built = cl.Program(context, SOURCE).build()
for name in sys.argv[1:] or ["arrays", "images", "events", "parts", "maps", "builds"]:
    globals()[name](built)
