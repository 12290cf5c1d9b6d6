"""Seeded random loop nests, compared with the plain compiler. PDLB_TEST_SEEDS=FIRST:END tries others."""

import os
import random
import unittest

from compiling import CompilerTest

SEEDS = range(*map(int, os.environ.get("PDLB_TEST_SEEDS", "0:2").split(":")))
NESTS_IN_PROGRAM = 8
SIDE = 128  # Iterators stay from 0 to 20, so no subscript leaves an array.


class NestMaker:
    """Its arithmetic is unsigned, so that any change of order shows."""

    def __init__(self, seed):
        self.random = random.Random(seed)

    def pick(self, *choices):
        return self.random.choice(choices)

    def subscripts(self, iterators, rank):
        own = self.random.sample(iterators, min(rank, len(iterators)))
        own += [self.pick("0", "n") for _ in range(rank - len(own))]
        self.random.shuffle(own)
        other = self.pick(*iterators)
        forms = ["{}"] * 12 + ["{} + 1", "{} - 1", "{} + 2", "2 * {}", "n - {}", "{} / 2", "{} + " + other]
        return [self.pick(*forms).format(each) + " + 30" for each in own]

    def element(self, iterators):
        name = self.pick("a", "a", "b", "flat", "u", "v")
        if name in "uv":
            return "{}[{}]".format(name, *self.subscripts(iterators, 1))
        return ("flat[({}) * side + {}]" if name == "flat" else name + "[{}][{}]").format(
            *self.subscripts(iterators, 2)
        )

    def value(self, iterators):
        terms = [self.element(iterators) for _ in range(self.pick(1, 2))]
        return " * 3 + ".join([*terms, self.pick("1", "1", "7", "s", *iterators)])

    def statement(self, iterators):
        first, second = self.pick(*iterators), self.pick(*iterators, "m")
        plain = f"{self.element(iterators)} {self.pick('=', '=', '+=', '^=')} {self.value(iterators)};"
        clamp = (
            f"t = {first} - 2; if (t < 1) t = {self.pick('0', 'n', '-t')}; {self.pick('', 'else ')}if (t > m) t = m;"
        )
        return self.pick(
            *[plain] * 8,
            f"{clamp} {self.pick('u[t + 30]', self.element(iterators))} += v[t + 30];",
            f"if ({self.element(iterators)} & 32) continue; s = {self.value(iterators)}; {plain}",
            f"if ({first} * 1000003UL * 1000003 * 1000003 % 5 < 2) {plain}",
            f"s = {self.value(iterators)}; {self.element(iterators)} += s * s;",
            f"total += {self.value(iterators)};",
            "if ({0} > total) total = {0};".format(self.element(iterators)),
            f"if ({first} {self.pick('<', '!=', '>=')} {second} - 1) {plain}",
            f"if ({first} % 3 == 1) {plain} else {self.element(iterators)} = 5;",
            f"if ({self.element(iterators)} & 64) {plain}",
        )

    def loop(self, outer):
        name = "ijk"[len(outer)]
        low = self.pick("0", "0", "1", *outer)
        high = self.pick("n", "n", "m", "m - 1", *outer)
        step = self.pick(1, 1, 1, 1, 2, 3)
        head = self.pick(
            *[f"for ({name} = {low}; {name} {self.pick('<', '<=')} {high}; {name} += {step})"] * 3,
            f"for ({name} = {high}; {name} >= {low}; {name} -= {step})",
        )
        iterators = [*outer, name]
        deeper = [0.8, 0.35, 0][len(outer)]
        body = [
            self.loop(iterators) if self.random.random() < deeper else self.statement(iterators)
            for _ in range(self.pick(1, 1, 2))
        ]
        return head + " {\n" + "\n".join(body) + "\n}"

    def program(self):
        functions = "".join(
            f"void nest{number}(int n, int m, int side, unsigned* flat) {{\n"
            f"int i, j, k, t; unsigned s = 9, total = 4;\n{self.loop([])}\n"
            f'printf("{number}: %u %u\\n", total, {self.pick("s", "0")}); }}\n'
            for number in range(NESTS_IN_PROGRAM)
        )
        sizes = [(17, 20), (20, 9), (2, 1), (0, 3)]
        calls = "".join(
            f"nest{number}(unknown({n}), unknown({m}), unknown({SIDE}), c[0]); all(show);\n"
            for number in range(NESTS_IN_PROGRAM)
            for n, m in sizes
        )
        return f"""#include <stdio.h>
#include "check.h"
unsigned a[{SIDE}][{SIDE}], b[{SIDE}][{SIDE}], c[{SIDE}][{SIDE}], u[{SIDE}], v[{SIDE}];
#define all(f) f("a", a, sizeof a), f("b", b, sizeof b), f("c", c, sizeof c), f("u", u, sizeof u), f("v", v, sizeof v)
#define start(name, data, bytes) fill(data, bytes / 8)
{functions}int main(void) {{ all(start);
{calls}}}
"""


class RandomNests(CompilerTest):
    def test_each_gives_the_plain_compilers_results(self):
        pooled = 0
        for seed in SEEDS:
            with self.subTest(seed=seed):
                explained, expected = self.build(self.write("random.c", NestMaker(seed).program()))
                self.assertNotIn("isl could not", explained)
                for way in ["cpu", "split"]:
                    nests = self.run_pooled(expected, PDLB_OFFLOAD=way)
                    self.assertEqual([each for each in nests if each["way"] == "original"], [])
                pooled += len({each["place"] for each in nests})
        self.assertGreater(pooled, len(SEEDS) * NESTS_IN_PROGRAM // 3)


if __name__ == "__main__":
    unittest.main()
