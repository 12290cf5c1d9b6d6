"""Work-items with long, regular loops over memory."""

import itertools
from collections.abc import Iterator

from formula import N, Quantity, formula
from program import Dice, Program, any_local, reads, updates, writes

# Ways to fold two values into `sum`.
FOLDS = [
    "{sum} += {a} * {b};",
    "{sum} += {a} * {b} * 0.5f + {a};",
    "{sum} += fabs({a} - {b});",
    "{sum} += ({a} - {b}) * ({a} - {b});",
]


def lines(dice: Dice) -> Iterator[Program]:
    """One work-item for each row or column of a square, wide or tall matrix."""
    shapes: list[tuple[str, str, Quantity, Quantity]] = [
        ("square", "float", N, N),
        ("oblong", "float", N, N * 2),
        ("double", "double", N, N),
        ("few", "float", 512, N),
        ("short", "float", N, 48),
    ]
    for (shape, kind, count, length), by_row in itertools.product(shapes, (True, False)):
        steps = formula(length).text
        element = f"a[x * ({steps}) + k]" if by_row else "a[k * width + x]"
        body = f"""
            {kind} sum = 0.0f;
            for (int k = 0; k < {steps}; ++k) {dice.pick(FOLDS).format(sum="sum", a=element, b="v[k]")}
            out[x] = sum;"""
        buffers = {"a": reads(kind, count, length), "v": reads(kind, length), "out": writes(kind, count)}
        yield Program(
            f"{'rows' if by_row else 'columns'}-{shape}",
            buffers,
            [count],
            [32] if shape == "few" else dice.pick([None, [32], [64], [64], [256]]),
            body,
            formula(length) * (1.3 if by_row or shape == "short" else 6),
            index=dice.pick(["int", "size_t"]),
            longest_s=0.04 if shape == "few" else 0.12,
        )
    for variant, element, cost in [("rows", "x * n + k", 2), ("columns", "k * n + x", 12)]:
        body = f"""
            float running = 0.0f;
            for (int k = 0; k < n; ++k) a[{element}] = running = 0.5f * (running + a[{element}]);"""
        yield Program(f"{variant}-recurrence", {"a": updates("float", N, N)}, [N], [64], body, N * cost)


def contraction(dice: Dice) -> Iterator[Program]:
    """A 2D range with an inner loop, over every pair of the ways in which an operand can be walked."""
    # Named for what neighboring work-items read, and then for the loop's step. Each has its cost in ns for a step.
    walks = {
        "unit": ("k * n + x", 1.0),
        "strided": ("x * n + k", 0.6),
        "shared": ("y * n + k", 0.6),
        "leaping": ("k * n + y", 1.0),
    }
    mixes = [("float", "sum", pair) for pair in itertools.combinations_with_replacement(walks, 2)]
    mixes += [
        ("double", "sum", ("unit", "shared")),
        ("float", "out[y * n + x]", ("unit", "shared")),
        ("float", "out[y * n + x]", ("strided", "shared")),
    ]
    for kind, total, (first, second) in mixes:
        fold = dice.pick(FOLDS).format(sum=total, a=f"a[{walks[first][0]}]", b=f"b[{walks[second][0]}]")
        body = f"for (int k = 0; k < n; ++k) {fold}"
        if total == "sum":
            body = f"{kind} sum = 0.0f;\n{body}\nout[y * n + x] = sum;"
        yield Program(
            f"{first}-{second}-{kind if total == 'sum' else 'in-memory'}",
            {"a": reads(kind, N, N), "b": reads(kind, N, N), "out": writes(kind, N, N)},
            [N, N],
            any_local(dice, 2),
            body,
            N * (walks[first][1] + walks[second][1]),
            index=dice.pick(["int", "size_t"]),
        )
    body = """
        float sum = 0.0f;
        for (int k = 0; k < 24; ++k) sum += a[y * 24 + k] * b[k * n + x];
        out[y * n + x] = fmax(sum - 9.0f, 0.0f);"""
    buffers = {"a": reads("float", N, 24), "b": reads("float", 24, N), "out": writes("float", N, N)}
    yield Program("shallow", buffers, [N, N], any_local(dice, 2), body, 25)


def triangular(dice: Dice) -> Iterator[Program]:
    """Loops whose length depends on the work-item."""
    matrices = {"a": reads("float", N, N), "out": writes("float", N, N)}
    for variant, loop in [("to-row", "int k = 0; k <= y; ++k"), ("between", "int k = x; k < y; ++k")]:
        body = f"""
            float sum = 0.0f;
            for ({loop}) sum += a[y * n + k] * a[k * n + x];
            out[y * n + x] = sum;"""
        yield Program(variant, matrices, [N, N], any_local(dice, 2), body, N * (0.9 if variant == "to-row" else 0.3))
    body = """
        for (int j = x; j < n; ++j) {
            float sum = 0.0f;
            for (int k = 0; k < n; ++k) sum += fabs(a[k * n + x] - a[k * n + j]);
            out[x * n + j] = sum;
        }"""
    yield Program("nested", matrices, [N], [32], body, N * N * 1.5, longest_s=0.03)
    body = """
        int rank = 0;
        for (int k = 0; k < x; ++k) rank += a[k] < a[x];
        out[x] = rank;"""
    yield Program("rank", {"a": reads("float", N), "out": writes("int", N)}, [N], any_local(dice, 1), body, N * 0.15)


def pairs(dice: Dice) -> Iterator[Program]:
    """Every point against every other, or against every center."""
    for variant, kind, term, cost in [
        ("gravity", "float4", "d * rsqrt(r2 * r2 * r2)", 6),
        ("gaussian", "float2", "d * exp(-r2)", 15),
        ("cutoff", "double2", "r2 < 0.1 ? d / r2 : 0.0", 6),
    ]:
        body = f"""
            const {kind} own = points[x];
            {kind} sum = 0.0f;
            for (int k = 0; k < n; ++k) {{
                const {kind} d = points[k] - own;
                const {kind[:-1]} r2 = dot(d, d) + 0.01f;
                sum += {term};
            }}
            out[x] = sum;"""
        yield Program(
            variant, {"points": reads(kind, N), "out": writes(kind, N)}, [N], any_local(dice, 1), body, N * cost
        )
    for variant, centers, features, element in [
        ("nearest", 64, 3, "x * 3 + f"),
        ("nearest-planar", 10, 32, "f * n + x"),
    ]:
        body = f"""
            float least = MAXFLOAT;
            int nearest = 0;
            for (int c = 0; c < {centers}; ++c) {{
                float sum = 0.0f;
                for (int f = 0; f < {features}; ++f) {{
                    const float d = points[{element}] - centers[c * {features} + f];
                    sum += d * d;
                }}
                if (sum < least) {{ least = sum; nearest = c; }}
            }}
            out[x] = nearest;"""
        buffers = {
            "points": reads("float", N, features),
            "centers": reads("float", centers, features),
            "out": writes("int", N),
        }
        yield Program(variant, buffers, [N], any_local(dice, 1), body, centers * features)


def serial(_: Dice) -> Iterator[Program]:
    """A single work-item."""
    for variant, stride, update, cost, passes, longest_s in [
        ("sum", 1, "v += a[k];", 1.3, None, 0.012),
        ("filter", 1, "a[k] = v = 0.5f * v + a[k];", 2, None, 0.004),
        ("orbit", 1, "v = 3.7f * v * (1.0f - v);", 4, None, 0.03),
        ("strided-often", 64, "v += a[k * 64 + t] * a[k * 64 + t];", 3, 64, 0.005),
    ]:
        body = f"""
            float v = a[0];
            for (int k = 0; k < n; ++k) {update}
            out[0] = v;"""
        buffers = {"a": updates("float", N, stride), "out": writes("float", 1)}
        yield Program(variant, buffers, [1], [1], body, N * cost, passes, longest_s=longest_s)
