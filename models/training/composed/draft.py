"""A kernel that is being composed."""

import textwrap
from collections.abc import Callable
from dataclasses import dataclass, field

from formula import Formula
from program import Buffer, Dice


@dataclass(frozen=True)
class Code:
    text: str
    ns: float  # Roughly what one element costs one CPU core.

    def __add__(self, other: "Code") -> "Code":
        return Code(f"{self.text}\n{other.text}", self.ns + other.ns)

    def under(self, head: str, times: float = 1) -> "Code":
        """As the block of a loop or a branch, which runs `times` on average."""
        return Code(f"{head} {{\n{textwrap.indent(self.text, '    ')}\n}}".lstrip(), self.ns * times)


def code(text: str, ns: float) -> Code:
    """Text of several lines gets a block, so that its names are its own."""
    text = textwrap.dedent(text).strip()
    return Code(text, ns).under("") if "\n" in text else Code(text, ns)


@dataclass
class Draft:
    dice: Dice
    count: Formula  # Of the elements.
    row: str  # The distance between elements that are neighbours in a second dimension.
    group: int = 0  # The size of a work-group whose items cooperate through `tile`. Each is `lane` in it.
    buffers: dict[str, Buffer] = field(default_factory=dict)
    declarations: list[str] = field(default_factory=list)  # For the start of the kernel.

    def add(self, name: str, buffer: Buffer) -> str:
        """Returns the parameter's name."""
        name += str(len(self.buffers))
        self.buffers[name] = buffer
        return name


Piece = Callable[[Draft], Code]
