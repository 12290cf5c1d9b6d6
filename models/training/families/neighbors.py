"""Work-items that read other work-items' elements, in one launch or in many."""

import itertools
from collections.abc import Iterator

from formula import LOG_N, N
from program import IDS, Dice, Program, any_local, constants, reads, updates, writes


def _position(offsets: tuple[int, ...]) -> str:
    coordinates = [f"({name} + {offset})" if offset else name for name, offset in zip(IDS, offsets, strict=False)]
    return " + ".join(coordinate + " * n" * axis for axis, coordinate in enumerate(coordinates))


def _average(dimensions: int, radius: int, star: bool) -> tuple[str, int]:
    """A body that averages a neighborhood of `in` into `out` and copies the border, and the number of its points."""
    box = itertools.product(range(-radius, radius + 1), repeat=dimensions)
    points = [point for point in box if not star or point.count(0) >= dimensions - 1]
    inside = " && ".join(f"{name} >= {radius} && {name} < n - {radius}" for name in IDS[:dimensions])
    body = f"""
        const int here = {_position((0,) * dimensions)};
        if ({inside})
            out[here] = ({" + ".join(f"in[{_position(point)}]" for point in points)}) * (1.0f / {len(points)});
        else
            out[here] = in[here];"""
    return body, len(points)


def stencil(dice: Dice) -> Iterator[Program]:
    """Unrolled stars and boxes."""
    for kind, dimensions, radius, star in [
        ("float", 1, 4, True),
        ("float", 2, 1, True),
        ("float", 2, 2, False),
        ("double", 2, 3, True),
        ("float", 3, 1, False),
        ("double", 3, 2, True),
    ]:
        body, points = _average(dimensions, radius, star)
        shape = [N] * dimensions
        buffers = {"in": reads(kind, *shape), "out": writes(kind, *shape)}
        yield Program(f"{dimensions}d-{points}", buffers, shape, any_local(dice, dimensions), body, 2 + points * 0.6)


def convolution(dice: Dice) -> Iterator[Program]:
    """Loops over a window, with weights in constant memory."""
    for taps in (16, 400):
        body = f"""
            float sum = 0.0f;
            for (int k = 0; k < {taps}; ++k) sum += weights[k] * in[x + k];
            out[x] = sum;"""
        buffers = {"in": reads("float", N + taps), "weights": constants(taps), "out": writes("float", N)}
        yield Program(f"1d-{taps}", buffers, [N], any_local(dice, 1), body, taps * 1.3)
    for kind, total, columns, rows in [
        ("float", "float", 11, 11),
        ("float", "float", 1, 31),
        ("uchar4", "float4", 5, 5),
    ]:
        body = f"""
            {total} sum = 0.0f;
            for (int j = 0; j < {rows}; ++j)
                for (int i = 0; i < {columns}; ++i) {{
                    const int from = clamp(y + j - {rows // 2}, 0, n - 1) * n + clamp(x + i - {columns // 2}, 0, n - 1);
                    sum += weights[j * {columns} + i] * convert_{total}(in[from]);
                }}
            out[y * n + x] = convert_{kind}(sum / {rows * columns});"""
        image = reads(kind, N, N, between=(1, 255))
        buffers = {"in": image, "weights": constants(rows * columns), "out": writes(kind, N, N)}
        yield Program(f"{kind}-{columns}x{rows}", buffers, [N, N], any_local(dice, 2), body, rows * columns * 2)


def stepping(dice: Dice) -> Iterator[Program]:
    """Time steps between two buffers."""
    for dimensions, star, passes in [(1, True, 300), (2, True, 50), (2, False, 150), (3, True, 20)]:
        body, points = _average(dimensions, 1, star)
        shape = [N] * dimensions
        buffers = {"in": reads("float", *shape), "out": writes("float", *shape)}
        local = any_local(dice, dimensions)
        yield Program(f"{dimensions}d-{passes}", buffers, shape, local, body, 1 + points * 0.4, passes, ("in", "out"))


def sweep(_: Dice) -> Iterator[Program]:
    """A launch for each row or column, so that the launches grow with n."""
    table = {"cost": reads("float", N, N), "best": updates("float", N + 1, N)}
    body = """
        __global const float* above = best + t * n;
        const float beside = fmin(above[max(x - 1, 0)], above[min(x + 1, n - 1)]);
        best[(t + 1) * n + x] = cost[t * n + x] + fmin(above[x], beside);"""
    yield Program("rows", table, [N], [128], body, 5, passes=N, longest_s=0.01)
    matrix = {"a": updates("float", N, N)}
    body = "if (x > t && y > t) a[y * n + x] = 0.75f * a[y * n + x] + 0.125f * (a[y * n + t] + a[t * n + x]);"
    yield Program("corner", matrix, [N, N], [16, 16], body, 1.2, passes=N)
    body = "if (x != t && y != t) a[y * n + x] = fmax(a[y * n + x], a[y * n + t] * a[t * n + x]);"
    yield Program("cross", matrix, [N, N], [32, 8], body, 2, passes=N, index="size_t")
    body = """
        float sum = 0.0f;
        for (int k = 0; k < n; ++k) sum += fabs(a[k * n + x] - a[k * n + t]);
        out[t * n + x] = sum;"""
    buffers = {"a": reads("float", N, N), "out": writes("float", N, N)}
    yield Program("columns", buffers, [N], [64], body, N * 1.5, passes=N, longest_s=0.06)


def butterfly(dice: Dice) -> Iterator[Program]:
    """log2(n) passes that pair elements ever further apart."""
    in_place = """
        const int low = ((x >> t) << (t + 1)) | (x & ((1 << t) - 1));
        const int high = low | (1 << t);
        const {kind} p = a[low], q = a[high];
        {update}"""
    turn = """float c, s = sincos(M_PI_F * (x & ((1 << t) - 1)) / (1 << t), &c);
        const float2 turned = (float2)(q.x * c - q.y * s, q.x * s + q.y * c);
        a[low] = p + turned;
        a[high] = p - turned;"""
    for variant, kind, update, cost in [
        ("blend", "float", "a[low] = 0.75f * p + 0.25f * q;\n        a[high] = 0.25f * p + 0.75f * q;", 3),
        ("order", "double", "if (q < p) { a[low] = q; a[high] = p; }", 6),
        ("twiddle", "float2", turn, 30),
    ]:
        body = in_place.format(kind=kind, update=update)
        items = [N.groups_of(2)]
        yield Program(
            variant, {"a": updates(kind, N)}, items, any_local(dice, 1), body, cost, LOG_N, powers_of_two=True
        )
    body = "out[x] = x >= (1 << t) ? in[x] + in[x - (1 << t)] : in[x];"
    buffers = {"in": reads("float", N), "out": writes("float", N)}
    yield Program("doubling", buffers, [N], [256], body, 1.5, LOG_N, ("in", "out"), powers_of_two=True)
