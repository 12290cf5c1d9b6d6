"""Programs and jobs."""

import ctypes
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager

import numpy as np
from numpy.typing import DTypeLike

from . import _native as native
from ._arguments import (
    Argument,
    Buffer,
    Memory,
    Number,
    Scratch,
    Shape,
    Shared,
    as_shared,
    describe,
    extents,
    to_native,
)
from ._futures import Future, Loan, host_code
from ._native import Arg, InputError, Owned, StrPath, encode, expect

Defines = Mapping[str, str | int | float]
Paths = StrPath | Iterable[StrPath]


class Program:
    """OpenCL C, read once with the files that it includes. Each device compiles it when a job first needs it."""

    def __init__(self, program: Owned) -> None:
        if not isinstance(program, Owned):
            raise TypeError("make a program with pdlb.Program.from_source(text) or pdlb.Program.from_file(path)")
        self._program = program

    @classmethod
    def from_file(
        cls, path: Paths, *, defines: Defines | None = None, include: Paths = (), options: str = ""
    ) -> "Program":
        """Reads a file, or several that are joined in order."""
        return cls._read(native.program_from_files, native.strings(path), defines, include, options)

    @classmethod
    def from_source(
        cls, text: str, *, defines: Defines | None = None, include: Paths = (), options: str = ""
    ) -> "Program":
        return cls._read(native.program_from_source, encode(text), defines, include, options)

    @classmethod
    def _read(
        cls, read: Callable[..., int], source: object, defines: Defines | None, include: Paths, options: str
    ) -> "Program":
        build = native.BuildOptions(
            defines=native.assignments(defines), include=native.strings(include), options=encode(options)
        )
        return cls(Owned.create(read, native.program_destroy, source, ctypes.byref(build)))


def _range(size: Shape, local: Shape | None, offset: Shape | None) -> native.Range:
    sizes = extents(size, "a global size")
    if not 1 <= len(sizes) <= 3:
        raise InputError(f"a launch has one to three dimensions, not {len(sizes)}")
    others = [() if given is None else extents(given, "a local size or an offset") for given in (local, offset)]
    if any(other and len(other) != len(sizes) for other in others):
        raise InputError("give a local size or an offset as many extents as the global size has")
    return native.Range(len(sizes), tuple(sizes), *map(tuple, others))


def _error_text(error: BaseException) -> str:
    try:
        return f"{type(error).__name__}: {error}"
    except BaseException:  # To raise into the library would give it an arbitrary result.
        return type(error).__name__


class Job:
    """Steps that run in order on one device, with their data. Building a job runs nothing: `Pool.submit` does.

    Its arrays are not copied, and are kept alive until it ends. Until then, only other jobs may change them, or read
    what it writes.
    """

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
        self._loan = Loan()
        source = None if program is None else expect(program, Program, "a job's program")._program
        self._job = Owned.create(native.job_create, native.job_destroy, source)
        native.job_name(self._job, encode(name))
        native.job_device(self._job, encode(device))
        if timeout is not None:
            native.job_timeout(self._job, float(timeout))
        for earlier in [after] if isinstance(after, Future) else after:
            native.job_after(self._job, expect(earlier, Future, "what a job comes after")._handle)

    def scratch(self, shape: Shape, dtype: DTypeLike) -> Scratch:
        """Zeros that exist only on the device."""
        arg = describe(native.ARG_SCRATCH, dtype, shape)
        native.job_scratch(self._native(), arg.type, arg.count, ctypes.byref(arg))
        return Scratch(arg, np.dtype(dtype))

    def keep(self, buffer: Scratch) -> Shared:
        """Leaves the buffer's final contents on the device. A job that is given the result follows this one.

        It updates the buffer if it writes to it and succeeds.
        """
        data = Owned.create(native.job_keep, native.shared_destroy, self._native(), self._args([buffer]))
        return as_shared(data, buffer._dtype, is_kept=True)

    def launch(
        self, kernel: str, size: Shape, *arguments: Argument, local: Shape | None = None, offset: Shape | None = None
    ) -> "Job":
        """Launches over `size` work-items. Extents are in OpenCL's order, fastest first: the reverse of NumPy's."""
        items = ctypes.byref(_range(size, local, offset))
        native.job_launch(self._native(), encode(kernel), items, self._args(arguments), len(arguments))
        return self

    def fill(self, buffer: Buffer, number: Number | tuple[Number, ...]) -> "Job":
        """Sets every element of a buffer to a number, or repeats a vector through it."""
        if (
            isinstance(buffer, Buffer)
            and buffer._dtype.kind == "c"
            and isinstance(number, int | float | complex | np.number)
        ):
            number = (complex(number).real, complex(number).imag)
        native.job_fill(self._native(), self._args([buffer]), self._args([number]))
        return self

    def copy(self, source: Buffer, target: Buffer) -> "Job":
        """Copies a buffer to another of the same type and size."""
        native.job_copy(self._native(), self._args([source]), self._args([target]))
        return self

    def swap(self, first: Scratch | Shared, second: Scratch | Shared) -> "Job":
        """Exchanges the contents of two scratch or kept buffers of one type and size, without copying."""
        native.job_swap(self._native(), self._args([first]), self._args([second]))
        return self

    def split(self, dimension: int, buffer: Buffer, share: int = 1, halo: int = 0) -> "Job":
        """Promises that the job's one launch can be cut along `dimension`, and shared among devices.

        Call it for each buffer that divides: the work-items at index i write only the i-th `share` numbers of it
        (bytes, for structs), and read only those and `halo` more shares on each side. They must write no other buffer.
        """
        axis, share, halo = native.size(dimension, "dimension"), native.size(share, "share"), native.size(halo, "halo")
        native.job_split(self._native(), axis, self._args([buffer]), share, halo)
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

    def _native(self) -> Owned:
        if self._job._as_parameter_ is None:
            raise InputError("this job has been submitted: make a new one")
        return self._job

    def _args(self, arguments: Sequence[Argument]) -> "ctypes.Array[Arg]":
        return (Arg * len(arguments))(*[to_native(argument, self._loan.objects) for argument in arguments])

    def _host_function(self, code: Callable[[], object]) -> object:
        raised = self._loan.raised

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
        self._loan.objects.append(function)
        return function
