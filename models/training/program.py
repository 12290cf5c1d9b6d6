"""What a family says about one of its programs, and the kernel and the job that follow from it."""

import random
import textwrap
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

from formula import Quantity, formula

T = TypeVar("T")
Json = dict[str, object]

SCALAR_BYTES = {"uchar": 1, "ushort": 2, "int": 4, "uint": 4, "float": 4, "ulong": 8, "double": 8}
IDS = ("x", "y", "z")
EXTENTS = ("width", "height", "depth")


class Dice:
    """Choices that depend on the seed alone. Python keeps only `random()` the same in all its versions."""

    def __init__(self, seed: str) -> None:
        self._random = random.Random(zlib.crc32(seed.encode()))

    def pick(self, choices: Sequence[T]) -> T:
        return choices[int(self._random.random() * len(choices))]


@dataclass(frozen=True)
class Buffer:
    type: str
    shape: Sequence[Quantity]
    between: tuple[Quantity, Quantity] | None  # Random values, the upper end excluded; or zeros.
    written: bool
    space: str = "__global"  # Or "image", for one that is read through a sampler.
    kept: bool = True  # If it is written: whether it comes back to the host.

    def parameter(self, name: str) -> str:
        if self.space == "image":
            return f"__read_only image2d_t {name}"
        return f"{self.space} {'' if self.written else 'const '}{self.type}* {name}"

    def element_bytes(self) -> int:
        scalar = self.type.rstrip("0123456789")
        return SCALAR_BYTES[scalar] * int(self.type.removeprefix(scalar) or 1)


def reads(kind: str, *shape: Quantity, between: tuple[Quantity, Quantity] = (0.25, 1)) -> Buffer:
    return Buffer(kind, shape, between, written=False)


def constants(count: int) -> Buffer:
    return Buffer("float", [count], (0.25, 1), written=False, space="__constant")


def updates(kind: str, *shape: Quantity) -> Buffer:
    return Buffer(kind, shape, (0.25, 1), written=True)


def writes(kind: str, *shape: Quantity) -> Buffer:
    return Buffer(kind, shape, None, written=True)


@dataclass(frozen=True)
class Program:
    """One kernel. Its body sees the buffers, `n`, the pass `t`, and its ids x, y, z below width, height, depth."""

    variant: str
    buffers: dict[str, Buffer]
    items: Sequence[Quantity]  # Fastest first.
    local: Sequence[int] | None  # With one, the range is padded to whole work-groups.
    body: str
    item_ns: Quantity  # Roughly what one work-item costs one CPU core. It only chooses the sizes.
    passes: Quantity | None = None  # Launches, if there are several.
    swap: tuple[str, str] | None = None  # Exchanged after each pass.
    polled: str | None = None  # A buffer with no negative values, which the host reads before each pass.
    index: str = "int"  # The type of the ids.
    powers_of_two: bool = False  # No other n will do.
    longest_s: float = 0.12  # On the CPU. Less for a kernel that is far slower on a GPU.
    shortest_s: float = 0.0002
    most_bytes: int | None = None  # By default, one of several limits.
    sizes: int = 8

    def source(self) -> str:
        """The work-items that pad the range return at once, unless the body has a barrier and must see to them."""
        axes = list(zip(IDS, EXTENTS, strict=True))[: len(self.items)]
        parameters = [buffer.parameter(name) for name, buffer in self.buffers.items()]
        parameters += [f"int {name}" for name in self._scalars()]
        lines = [f"const {self.index} {name} = get_global_id({axis});" for axis, (name, _) in enumerate(axes)]
        if self.local and "barrier(" not in self.body:
            lines.append(f"if ({' || '.join(f'{name} >= {extent}' for name, extent in axes)}) return;")
        lines.append(textwrap.dedent(self.body).strip())
        body = textwrap.indent("\n".join(lines), "    ")
        pragma = "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n" if "double" in body + str(parameters) else ""
        return f"{pragma}__kernel void run({', '.join(parameters)}) {{\n{body}\n}}\n"

    def job(self, name: str, sizes: list[int]) -> Json:
        """`name` is FAMILY/VARIANT, and the source is in the file of that name."""
        extents = [formula(count).text for count in self.items]
        launch: Json = {"kernel": "run", "global": extents, "args": [*self.buffers, *self._scalars().values()]}
        if self.local:
            launch["global"] = [f"roundup({count}, {size})" for count, size in zip(extents, self.local, strict=True)]
            launch["local"] = list(self.local)
        steps = [launch]
        if self.swap:
            steps.append({"swap": list(self.swap)})
        if self.passes is not None:
            steps = [{"for": "t", "from": 0, "to": formula(self.passes).text, "steps": steps}]
            if self.polled:
                steps[0]["while"] = f"{self.polled}[0] >= 0"
        return {
            "name": name + "-{n}",
            "sweep": {"n": sizes},
            "source": name + ".cl",
            "buffers": {key: _buffer_json(buffer, f"{name}.{key}") for key, buffer in self.buffers.items()},
            "steps": steps,
        }

    def _scalars(self) -> dict[str, str]:
        scalars = {"n": "n"} | {name: formula(count).text for name, count in zip(EXTENTS, self.items, strict=False)}
        return scalars if self.passes is None else scalars | {"t": "t"}


def _buffer_json(buffer: Buffer, seed: str) -> Json:
    result: Json = {"type": buffer.type, "shape": [formula(extent).text for extent in buffer.shape]}
    if buffer.between:
        low, high = (formula(end).text for end in buffer.between)
        result["random"] = {"seed": zlib.crc32(seed.encode()), "min": low, "max": high}
    if buffer.written and buffer.kept:
        result["output"] = True
    return result


def lines_of(statements: Sequence[str], depth: int) -> str:
    """Statements for a place in a body that is indented by `depth` levels."""
    return ("\n" + "    " * depth).join(statements)


def any_local(dice: Dice, dimensions: int) -> Sequence[int] | None:
    """A work-group size such as people choose, or none."""
    usual: dict[int, list[Sequence[int] | None]] = {
        1: [None, [64], [128], [256], [256]],
        2: [None, [16, 16], [16, 16], [32, 8], [8, 8], [64, 1]],
        3: [None, [8, 8, 4], [32, 4, 1]],
    }
    return dice.pick(usual[dimensions])
