"""The families of training programs. Each is a function that yields its variants.

Every program stays within its buffers and ends on any device, and keeps its values away from denormals, infinities and
NaN, which would change its speed. Floating-point inputs lie in [0.25, 1) unless a family says otherwise.
"""

from collections.abc import Callable, Iterator

from program import Dice, Program

from . import cooperative, dense, irregular, neighbors, streaming

FAMILIES: list[Callable[[Dice], Iterator[Program]]] = [
    streaming.arithmetic,
    streaming.iterated,
    streaming.special,
    streaming.integer,
    streaming.vector,
    streaming.gridstride,
    streaming.copy,
    neighbors.stencil,
    neighbors.convolution,
    neighbors.stepping,
    neighbors.sweep,
    neighbors.butterfly,
    dense.lines,
    dense.contraction,
    dense.triangular,
    dense.pairs,
    dense.serial,
    cooperative.tiled,
    cooperative.halo,
    cooperative.tree,
    cooperative.scan,
    cooperative.lockstep,
    irregular.atomic,
    irregular.indirect,
    irregular.sparse,
    irregular.divergent,
    irregular.unbounded,
    irregular.private,
]
