"""A job as plain data: the calls that built it, with each of its buffers once."""

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from . import _native as native
from ._arguments import Argument, Image, Memory, Sampler, Scratch, image, in_, inout, out
from ._native import ARG_IN, ARG_INOUT, ARG_OUT, RANGE
from ._program import Program

if TYPE_CHECKING:
    from ._job import Job

Options = tuple[Program | None, str, str, float | None]
# A method of Job, the arguments that it gave the library, and its other parameters.
Call = tuple[str, Sequence[Argument], tuple[Any, ...]]
SavedJob = tuple[int, Options, list[NDArray[Any]], list[tuple[str, list[Any], tuple[Any, ...]]]]


def save_job(options: Options, calls: list[Call]) -> SavedJob:
    """Two views of one range are one buffer of the job, and NumPy would pickle them as two arrays."""
    arrays: list[NDArray[Any]] = []
    positions: dict[Hashable, int] = {}
    scratches: dict[Scratch, int] = {}

    def save(argument: Argument) -> tuple[Any, ...]:
        if isinstance(argument, Memory):
            position = positions.setdefault(argument._place, len(arrays))
            if position == len(arrays):
                arrays.append(argument.array)
            return "memory", argument._kind, position, argument.dtype, argument.shape
        if isinstance(argument, Scratch):
            return "scratch", scratches.setdefault(argument, len(scratches)), argument.dtype, argument.shape
        if isinstance(argument, Image):
            return "image", save(argument.buffer), argument.integer
        return ("sampler", argument.flags) if isinstance(argument, Sampler) else ("value", argument)

    steps = []
    for method, arguments, others in calls:
        parameters = (others[0], RANGE.unpack(others[1])) if method == "launch" else others
        steps.append((method, [save(argument) for argument in arguments], parameters))
    return native.PICKLE_FORM, options, arrays, steps


def restore_job(job: "Job", saved: SavedJob) -> None:
    native.check_pickle(saved[0])
    _, (program, name, device, timeout), arrays, steps = saved
    type(job).__init__(job, program, name=name, device=device, timeout=timeout)
    scratches: dict[int, Scratch] = {}

    def written_position(kind: str, *fields: Any) -> int | None:
        if kind == "image":
            return written_position(*fields[0])
        return fields[1] if kind == "memory" and fields[0] != ARG_IN else None

    # An array that travels outside the pickle, as in Dask, may arrive read-only.
    written = {written_position(*argument) for _, arguments, _ in steps for argument in arguments}
    arrays = [a.copy() if position in written and not a.flags.writeable else a for position, a in enumerate(arrays)]

    def restore(kind: str, *fields: Any) -> Any:
        if kind == "memory":
            use, position, dtype, shape = fields
            array = arrays[position]
            if array.dtype.isnative and dtype.kind != "V":  # NumPy may swap the bytes as it unpickles.
                dtype = dtype.newbyteorder("=")
            if (array.dtype, array.shape) != (dtype, shape):
                array = array.view(dtype) if array.shape == shape else array.reshape(-1).view(np.uint8).view(dtype)
            return {ARG_IN: in_, ARG_OUT: out, ARG_INOUT: inout}[use](array.reshape(shape))
        if kind == "scratch":
            position, dtype, shape = fields
            if position not in scratches:
                scratches[position] = job.scratch(shape, dtype)
            return scratches[position]
        if kind == "image":
            return image(restore(*fields[0]), integer=fields[1])
        return Sampler(*fields) if kind == "sampler" else fields[0]

    for method, saved_arguments, parameters in steps:
        arguments = [restore(*argument) for argument in saved_arguments]
        if method == "launch":
            kernel, (dimensions, *sizes) = parameters
            size, local, offset = (tuple(sizes[first : first + dimensions]) for first in (0, 3, 6))
            job.launch(kernel, size, *arguments, local=local, offset=offset)
        elif method == "split":
            job.split(parameters[0], arguments[0], *parameters[1:])
        elif method != "scratch":
            getattr(job, method)(*arguments)
