"""Jobs."""

import ctypes
import struct
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from . import _native as native
from ._arguments import (
    Argument,
    Buffer,
    Described,
    Image,
    Memory,
    Number,
    Scratch,
    Shape,
    Shared,
    as_shared,
    count_elements,
    extents,
    pack_value,
)
from ._arrays import may_share_elements
from ._core import Draft, root_of
from ._futures import Future, Raised, host_code
from ._native import ARG, ARG_IN, RANGE, InputError, Owned, encode, expect
from ._pickling import Call, SavedJob, restore_job, save_job
from ._program import Program


def _range(size: Any, local: Shape | None, offset: Shape | None) -> bytes:
    """A pdlb_range."""
    if local is None and offset is None:
        try:
            if type(size) is int:
                return RANGE.pack(1, size, 0, 0, 0, 0, 0, 0, 0, 0)
            if type(size) is tuple and len(size) == 2:
                return RANGE.pack(2, *size, 0, 0, 0, 0, 0, 0, 0)
        except struct.error:
            pass  # The checks below say why.
    sizes = extents(size, "a global size")
    if not 1 <= len(sizes) <= 3:
        raise InputError(f"a launch has one to three dimensions, not {len(sizes)}")
    others = [() if given is None else extents(given, "a local size or an offset") for given in (local, offset)]
    if any(other and len(other) != len(sizes) for other in others):
        raise InputError("give a local size or an offset as many extents as the global size has")
    return RANGE.pack(len(sizes), *(extent for given in (sizes, *others) for extent in (*given, 0, 0, 0)[:3]))


def _refuse_some_fields(target: Buffer) -> None:
    """The other fields of a view such as a[["x", "y"]] look like padding, which a fill or a copy overwrites."""
    if isinstance(target, Memory) and (names := target.dtype.names):
        whole = getattr(root_of(target.array), "dtype", target.dtype)
        if set(names) < set(whole.names or ()):
            raise InputError(f"this would overwrite all fields of the array: pass one at a time, as in a[{names[0]!r}]")


def _error_text(error: BaseException) -> str:
    try:
        return f"{type(error).__name__}: {error}"
    except BaseException:  # To raise into the library would give it an arbitrary result.
        return type(error).__name__


class Job:
    """Steps that run in order on one device, with their data. Building a job runs nothing: `Pool.submit` does.

    Its arrays are kept alive until it ends. Until then, only other jobs may change them, or read what it writes.
    """

    _unpicklable = ""
    _has_records = False
    _raised: Raised | None = None  # None until it has host code.

    def __init__(
        self,
        program: Program | None = None,
        *,
        name: str = "",
        device: str = "",
        after: Future | Iterable[Future] = (),
        timeout: float | None = None,
    ) -> None:
        """`device` is "cpu", "gpu" or an id. The job is skipped unless all of `after` succeed.

        It is stopped if it runs for more than `timeout` seconds, not counting the wait for a device or its compiler.
        """
        self._options = program, name, device, timeout
        self._calls: list[Call] = []  # For a pickle.
        source = None if program is None else expect(program, Program, "a job's program")._program._as_parameter_
        self._draft = Draft(source)
        if name != "":
            native.job_name(self._draft, encode(name))
        if device != "":
            native.job_device(self._draft, encode(device))
        if timeout is not None:
            native.job_timeout(self._draft, float(timeout))
        for earlier in [after] if isinstance(after, Future) else after:
            native.job_after(self._draft, expect(earlier, Future, "what a job comes after")._handle)
            self._unpicklable = "it comes after a job of this process"

    def scratch(self, shape: Shape, dtype: DTypeLike) -> Scratch:
        """Zeros that exist only on the device."""
        arg = ctypes.create_string_buffer(ARG.size)
        native.job_scratch(self._native(), *count_elements(dtype, shape), arg)
        made = Scratch._make(arg.raw, dtype, shape)
        self._calls.append(("scratch", (made,), ()))
        return made

    def keep(self, buffer: Scratch) -> Shared:
        """Leaves the buffer's final contents on the device. A job that is given the result follows this one.

        It updates the buffer if it writes to it and succeeds.
        """
        data = Owned.create(native.job_keep, native.shared_destroy, self._native(), self._args((buffer,)))
        self._unpicklable = "what it keeps would stay in another pool"
        return as_shared(data, buffer)

    def launch(
        self, kernel: str, size: Shape, *arguments: Argument, local: Shape | None = None, offset: Shape | None = None
    ) -> "Job":
        """Launches over `size` work-items. Extents are in OpenCL's order, fastest first: the reverse of NumPy's."""
        items = _range(size, local, offset)
        draft = self._native()
        draft.launch(encode(kernel), items, draft.pack(arguments, self._other_arg))
        if self._has_records:  # A record is a view of its array, which may change.
            arguments = tuple(each.copy() if isinstance(each, np.void) else each for each in arguments)
        self._calls.append(("launch", arguments, (kernel, items)))
        return self

    def fill(self, buffer: Buffer, number: Number | tuple[Number, ...]) -> "Job":
        """Sets every element of a buffer to a number, or repeats a vector through it."""
        if (
            isinstance(buffer, Buffer)
            and buffer.dtype.kind == "c"
            and isinstance(number, int | float | complex | np.number)
        ):
            number = (complex(number).real, complex(number).imag)
        _refuse_some_fields(buffer)
        native.job_fill(self._native(), self._args((buffer,)), self._args((number,)))
        self._calls.append(("fill", (buffer, number), ()))
        return self

    def copy(self, source: Buffer, target: Buffer) -> "Job":
        """Copies a buffer to another of the same type and size."""
        _refuse_some_fields(target)
        native.job_copy(self._native(), self._args((source,)), self._args((target,)))
        self._calls.append(("copy", (source, target), ()))
        return self

    def swap(self, first: Scratch | Shared, second: Scratch | Shared) -> "Job":
        """Exchanges the contents of two scratch or kept buffers of one type and size, without copying."""
        native.job_swap(self._native(), self._args((first,)), self._args((second,)))
        self._calls.append(("swap", (first, second), ()))
        return self

    def split(self, dimension: int, buffer: Buffer, share: int = 1, halo: int = 0) -> "Job":
        """Promises that the job's one launch can be cut along `dimension`, and shared among devices.

        Call it for each buffer that divides: the work-items at index i write only the i-th `share` numbers of it
        (bytes, for structs), and read only those and `halo` more shares on each side. They must write no other buffer.
        """
        axis, share, halo = native.size(dimension, "dimension"), native.size(share, "share"), native.size(halo, "halo")
        native.job_split(self._native(), axis, self._args((buffer,)), share, halo)
        self._calls.append(("split", (buffer,), (axis, share, halo)))
        return self

    def host(self, code: Callable[[], object], *memory: Memory) -> "Job":
        """Runs `code` on a worker thread, between launches. `memory` says what it reads and writes of the job's arrays.

        If it raises, the job fails. It must not wait for other jobs.
        """

        def step() -> bool:
            code()
            return False

        native.job_host(self._native(), self._host_function(step), None, self._args(memory), len(memory))
        return self

    @contextmanager
    def repeat_while(self, condition: Callable[[], object], max_passes: int, *memory: Memory) -> Iterator[None]:
        """Repeats the steps that are added in the `with` block while `condition`, which is host code, holds.

        It is tested before each pass. To need more than `max_passes` fails the job.
        """
        limit = native.size(max_passes, "max_passes")
        test = self._host_function(condition)
        native.job_begin_while(self._native(), test, None, limit, self._args(memory), len(memory))
        yield
        native.job_end_while(self._native())

    def __getstate__(self) -> SavedJob:
        self._native()
        if self._unpicklable:
            raise TypeError(f"this job cannot be copied or pickled, since {self._unpicklable}: build it where it runs")
        return save_job(self._options, self._calls)

    def __setstate__(self, saved: SavedJob) -> None:
        restore_job(self, saved)

    def _native(self) -> Draft:
        if self._draft.is_submitted:
            raise InputError("this job has been submitted: make a new one")
        return self._draft

    def _release(self) -> int | None:
        """Hands the library's job over, and lets go of the arrays."""
        self._calls.clear()
        return self._draft.release()

    def _args(self, arguments: tuple[Argument, ...]) -> bytes:
        """An array of pdlb_arg."""
        return self._draft.pack(arguments, self._other_arg)

    def _other_arg(self, argument: Argument) -> bytes:
        if isinstance(argument, Memory):
            return self._arg_among_strided(argument)
        if isinstance(argument, Described):
            self._draft.objects.append(argument)
            return argument._arg
        if isinstance(argument, Image):
            arg, (height, width, *_) = self._args((argument.buffer,)), argument.buffer.shape
            native.job_image(self._native(), arg, width, height, argument.integer)
            return arg
        self._has_records |= isinstance(argument, np.void)
        return pack_value(argument, self._draft.objects)

    def _arg_among_strided(self, memory: Memory) -> bytes:
        """The library sees only packed copies of strided arrays, so it cannot tell that they overlap others."""
        for place, other in self._draft.buffers.items():
            conflicts = place != memory._place and (other._kind != ARG_IN or memory._kind != ARG_IN)
            if conflicts and may_share_elements(other.array, memory.array):
                raise InputError(
                    "two arrays of one job overlap without being the same, and one is written: pass a copy of the one "
                    "that is read"
                )
        if memory._layout is None:
            return memory._arg
        packed = ctypes.create_string_buffer(ARG.size)
        native.job_strided(self._native(), memory._arg, memory._layout.to_native(), packed)
        return packed.raw

    def _host_function(self, code: Callable[[], object]) -> object:
        if (raised := self._raised) is None:
            raised = self._raised = Raised()
            self._draft.objects.append(raised)
        self._unpicklable = "its host code would not see the copies of its arrays"

        def run(_: object) -> int:
            try:
                host_code.raised = raised
                return 1 if code() else 0
            except BaseException as error:
                raised.append(error)
                native.fail(_error_text(error).encode(errors="replace"))
                return -1
            finally:
                host_code.raised = None

        function = native.HostFunction(run)
        self._draft.objects.append(function)
        return function
