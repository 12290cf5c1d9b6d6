"""Seeded kernels with barriers among branches and loops, each with a model of itself in Python.

They are valid: the work-items of a group meet the same barriers, and nothing races.
"""

import itertools
import random
from dataclasses import dataclass, replace

import numpy as np

GROUPS = 3
NAMES = "uint me = get_local_id(0), size = get_local_size(0), group = get_group_id(0), id = get_global_id(0);"
PARAMETERS = "global uint* out, global const uint* data, uint n, local uint* tile"
BARRIER = ("barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);", ["yield"])

Code = tuple[str, list[str]]  # In OpenCL C, and as lines of Python.


def joined(*parts: Code) -> Code:
    return "\n".join(c for c, _ in parts), [line for _, lines in parts for line in lines]


def indented(lines: list[str]) -> list[str]:
    return [" " + line for line in lines or ["pass"]]


def assignment(target: str, value: str) -> Code:
    return f"{target} = {value};", [f"{target} = ({value}) & 0xFFFFFFFF"]


@dataclass(frozen=True)
class Scope:
    depth: int = 0
    is_uniform: bool = True  # All the work-items of a group come here, or none.
    may_leave_loop: bool = False
    counters: tuple[str, ...] = ()  # Those that are uniform.
    is_helper: bool = False


class RandomKernel:
    """`x` and `y` differ among work-items. `u`, `n`, `group` and data[0] to data[7] do not."""

    def __init__(self, seed: int):
        self.random = random.Random(seed)
        self.local = self.random.choice([2, 4, 7, 8, 16, 32])
        self.n = self.random.randrange(5)
        self.data = [self.random.randrange(6) for _ in range(8 + GROUPS * self.local)]
        self.helpers = self.loops = 0
        self.source = self.model = ""
        for _ in range(self.random.choice([0, 0, 1, 2])):
            c, python = self.block(Scope(depth=1, is_helper=True))
            name = f"helper{self.helpers}"
            self.source += (
                f"uint {name}({PARAMETERS}, uint x, uint u) {{\n{NAMES} uint y = 1;\n{c}\nreturn x + y;\n}}\n"
            )
            self.define(f"{name}(out, tile, me, group, id, x, u)", ["y = 1", *python, "return x + y"])
            self.helpers += 1
        start = "x = data[8 + id] + me", "y = id", "u = n + group"
        c, python = joined(self.block(Scope()), self.block(Scope()), assignment("out[id]", "out[id] * 3 + x + y"))
        restrict = self.random.choice(["", "restrict"])
        self.source += (
            f"kernel void k(global uint* {restrict} out, global const uint* data, uint n) {{\n"
            f"local uint tile[32], flag[1]; {NAMES} uint {', '.join(start)};\n{c}\n}}\n"
        )
        self.define("k(out, tile, me, group, id)", [*start, *python])

    def expected(self) -> np.ndarray:
        names = {"data": self.data, "n": self.n, "size": self.local, "flag": [0]}
        exec(self.model, names)
        out = [0] * (GROUPS * self.local)
        for group in range(GROUPS):
            tile = [0] * self.local
            items = [names["k"](out, tile, me, group, group * self.local + me) for me in range(self.local)]
            for _ in itertools.zip_longest(*items):
                pass
        return np.array(out, np.uint32)

    def define(self, head: str, lines: list[str]) -> None:
        self.model += "\n".join([f"def {head}:", *indented(["yield from ()", *lines]), ""])

    def value(self, scope: Scope, is_uniform: bool) -> str:
        uniform = ["n", "group", "u", f"data[{self.random.randrange(8)}]", "data[group]", *scope.counters * 2]
        return self.random.choice(uniform if is_uniform else ["me", "me", "x", "y", "data[8 + id]"])

    def condition(self, scope: Scope, is_uniform: bool) -> str:
        value, other = self.value(scope, is_uniform), self.value(scope, True)
        return self.random.choice([f"{value} % 2 == 0", f"{value} % 3 != 1", f"{value} < {other}", f"{value} == 0"])

    def block(self, scope: Scope) -> Code:
        return joined(*(self.statement(scope) for _ in range(self.random.randint(1, 3))))

    def statement(self, scope: Scope) -> Code:
        kinds = [self.compute] * 3
        if scope.depth < 3:
            kinds += [self.divergent_branch, self.divergent_loop]
        if scope.may_leave_loop:
            kinds += [self.leave_loop]
        if scope.is_uniform:
            kinds += [self.exchange, self.exchange, self.broadcast, self.leave_function, lambda _: BARRIER]
            kinds += [self.call] * self.helpers + [self.vote] * (not scope.is_helper)
            kinds += [self.uniform_branch, self.uniform_branch, self.uniform_loop] * (2, 2, 1, 0)[scope.depth]
        return self.random.choice(kinds)(scope)

    def compute(self, scope: Scope) -> Code:
        target = self.random.choice(["x", "y", "out[id]"])
        return assignment(target, f"{target} * 3 + {self.value(scope, self.random.random() < 0.4)} + 1")

    def exchange(self, scope: Scope) -> Code:
        read = assignment("y", f"y + tile[(me + {self.random.randint(1, 3)}) % size]")
        if self.random.random() < 0.3:
            read = self.branch(self.condition(scope, False), read)
        return joined(assignment("tile[me]", "x"), BARRIER, read, BARRIER)

    def broadcast(self, _: Scope) -> Code:
        return joined(self.branch("me == 0", assignment("tile[0]", "x")), BARRIER, assignment("u", "tile[0]"), BARRIER)

    def vote(self, scope: Scope) -> Code:
        """Each work-item reads a value again, after one of them has changed it."""
        flag = self.random.choice(["flag[0]", "out[group * size]"])
        first = self.branch("me == 0", assignment(flag, self.value(scope, True)))
        second = self.branch(f"me == {self.value(scope, True)} % size", assignment(flag, "x"))
        steps = first, assignment("y", f"y + {flag}"), second, assignment("u", flag)
        return joined(BARRIER, *(joined(step, BARRIER) for step in steps))

    def call(self, scope: Scope) -> Code:
        name, u = f"helper{self.random.randrange(self.helpers)}", self.value(scope, True)
        return (
            f"x = y + {name}(out, data, n, tile, x, {u});",
            [f"x = (y + (yield from {name}(out, tile, me, group, id, x, {u}))) & 0xFFFFFFFF"],
        )

    def branch(self, condition: str, then: Code, otherwise: Code = ("", [])) -> Code:
        return (
            f"if ({condition}) {{\n{then[0]}\n}}" + (f" else {{\n{otherwise[0]}\n}}" if otherwise[0] else ""),
            [f"if {condition}:", *indented(then[1]), "else:", *indented(otherwise[1])],
        )

    def arms(self, condition: str, inner: Scope) -> Code:
        return self.branch(condition, *(self.block(inner) for _ in range(self.random.randint(1, 2))))

    def uniform_branch(self, scope: Scope) -> Code:
        return self.arms(self.condition(scope, True), replace(scope, depth=scope.depth + 1))

    def divergent_branch(self, scope: Scope) -> Code:
        inner = replace(scope, depth=scope.depth + 1, is_uniform=False, may_leave_loop=False)
        return self.arms(self.condition(scope, False), inner)

    def loop(self, scope: Scope, is_uniform: bool) -> Code:
        self.loops += 1
        i = f"i{self.loops}"
        passes = self.value(scope, is_uniform or self.random.random() < 0.5) + " % 4"
        counters = (*scope.counters, i) if is_uniform else scope.counters
        c, python = self.block(Scope(scope.depth + 1, is_uniform, True, counters, scope.is_helper))
        if self.random.random() < 0.25:
            return (
                f"uint {i} = 0; do {{\n{c}\n}} while (++{i} < {passes});",
                [f"{i} = -1", f"while ({i} := {i} + 1) == 0 or {i} < {passes}:", *indented(python)],
            )
        return (
            f"for (uint {i} = 0; {i} < {passes}; {i}++) {{\n{c}\n}}",
            [f"{i} = -1", f"while ({i} := {i} + 1) < {passes}:", *indented(python)],
        )

    def uniform_loop(self, scope: Scope) -> Code:
        return self.loop(scope, True)

    def divergent_loop(self, scope: Scope) -> Code:
        return self.loop(scope, False)

    def leave_loop(self, scope: Scope) -> Code:
        word = self.random.choice(["break", "continue"])
        return self.branch(self.condition(scope, scope.is_uniform), (f"{word};", [word]))

    def leave_function(self, scope: Scope) -> Code:
        leave = ("return y;", ["return y"]) if scope.is_helper else ("return;", ["return"])
        return self.branch(self.condition(scope, True), joined(self.compute(scope), leave))
