"""Chooses each program's sizes, from a rough estimate of its time on a CPU of 16 cores."""

import math
from collections.abc import Iterable

from formula import Quantity, formula
from program import Dice, Program

CORES = 16
BYTES_PER_S = 30e9
MEMORY_LIMITS = [64 << 20, 128 << 20, 128 << 20, 256 << 20, 400 << 20]

# The kinds of size that people use. They differ in how they fall on cache sets and work-groups.
POWERS = [1 << shift for shift in range(4, 29)]
BINARY = [digits << shift for shift in range(2, 26) for digits in (4, 5, 6, 7)]
DECIMAL = [digits * 10**power for power in range(7) for digits in (20, 24, 30, 40, 50, 60, 80, 100, 120, 160)]
ODD = [(17 * 6**step // 5**step) | 1 for step in range(90)]


def _product(quantities: Iterable[Quantity], n: int) -> float:
    return math.prod(formula(quantity).at(n) for quantity in quantities)


def data_bytes(program: Program, n: int) -> float:
    return sum(buffer.element_bytes() * _product(buffer.shape, n) for buffer in program.buffers.values())


def kernel_seconds(program: Program, n: int) -> float:
    items = _product(program.items, n)
    busy_cores = min(CORES, math.ceil(items / math.prod(program.local or [1])))
    computing = items * formula(program.item_ns).at(n) * 1e-9 / busy_cores
    return formula(program.passes or 1).at(n) * computing


def choose_sizes(program: Program, dice: Dice) -> list[int]:
    """Sizes in about equal ratios, from a fraction of a millisecond up to the limit on time or on memory."""
    if program.powers_of_two:
        ladder = POWERS
    else:
        # With no local size, an odd range would mostly run in work-groups of one item.
        ladder = dice.pick([BINARY, BINARY, DECIMAL, ODD] if program.local else [BINARY, DECIMAL])
    memory = program.most_bytes or dice.pick(MEMORY_LIMITS)
    allowed = [
        n for n in ladder if data_bytes(program, n) <= memory and kernel_seconds(program, n) <= program.longest_s
    ]
    seconds = {n: max(kernel_seconds(program, n), data_bytes(program, n) / BYTES_PER_S) for n in allowed}
    brief = [n for n in allowed if seconds[n] <= program.shortest_s]
    last = len(allowed) - 1
    first = min(max(len(brief) - 1, 0), last - (program.sizes - 1))
    if first < 0:
        raise ValueError(f"{program.variant} is too costly to have {program.sizes} sizes")
    return [allowed[first + (last - first) * step // (program.sizes - 1)] for step in range(program.sizes)]
