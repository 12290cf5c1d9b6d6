"""Quantities that depend on a job's size."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Formula:
    """A function of n, both as a job file's expression and as something that can be evaluated here."""

    text: str
    at: Callable[[int], float]

    def __add__(self, other: Quantity) -> Formula:
        right = formula(other)
        return Formula(f"({self.text} + {right.text})", lambda n: self.at(n) + right.at(n))

    def __mul__(self, other: Quantity) -> Formula:
        right = formula(other)
        return Formula(f"{self.text} * {right.text}", lambda n: self.at(n) * right.at(n))

    def groups_of(self, size: int) -> Formula:
        """How many groups of `size` it takes to hold this many."""
        return Formula(f"ceil({self.text} / {size})", lambda n: math.ceil(self.at(n) / size))


Quantity = Formula | float

N = Formula("n", lambda n: n)
LOG_N = Formula("log2(n)", math.log2)


def formula(quantity: Quantity) -> Formula:
    return quantity if isinstance(quantity, Formula) else Formula(str(quantity), lambda _: quantity)
