"""Work-items that read their own elements, compute, and write their own."""

from collections.abc import Iterator

from formula import N
from program import Dice, Program, any_local, lines_of, reads, updates, writes


def arithmetic(dice: Dice) -> Iterator[Program]:
    """Straight-line code, from one operation for each element to a few hundred."""
    # Each keeps positive values positive, and within a few powers of ten of 1.
    statements = [
        "{0} = {0} * 0.5f + {1} * 0.25f + 0.125f;",
        "{0} = {0} * 0.75f + 0.25f;",
        "{0} = 0.5f * ({0} + {1});",
        "{0} = fabs({0} - {1}) * 0.5f + 0.25f;",
        "{0} = {0} * {1} * 0.5f + 0.25f;",
    ]
    for kind, inputs, length in [
        ("float", 1, 1),
        ("float", 2, 2),
        ("float", 4, 8),
        ("float", 2, 32),
        ("float", 3, 128),
        ("double", 2, 4),
        ("double", 3, 64),
    ]:
        values = [f"v{k}" for k in range(inputs)]
        code = [f"{kind} v{k} = in{k}[x];" for k in range(inputs)]
        code += [dice.pick(statements).format(values[k % inputs], dice.pick(values)) for k in range(length)]
        code.append(f"out[x] = {' + '.join(values)};")
        buffers = {f"in{k}": reads(kind, N) for k in range(inputs)} | {"out": writes(kind, N)}
        body = lines_of(code, 0)
        index = dice.pick(["int", "size_t"])
        yield Program(
            f"{kind}-{inputs}x{length}", buffers, [N], any_local(dice, 1), body, 2 + length * 0.5, index=index
        )
    body = "a[y * n + x] = (a[y * n + x] - shift[x]) * scale[y];"
    buffers = {"a": updates("float", N, N), "shift": reads("float", N), "scale": reads("float", N)}
    yield Program("in-place-2d", buffers, [N, N], [16, 16], body, 2, index="size_t")


def iterated(dice: Dice) -> Iterator[Program]:
    """Long loops in registers, with few or many independent chains."""
    for kind, chains, rounds in [("float", 1, 200), ("float", 4, 2000), ("float", 12, 64), ("double", 2, 500)]:
        values = [f"v{k}" for k in range(chains)]
        body = f"""
            const {kind} seed = in[x];
            {kind} {", ".join(f"{v} = seed / {k + 1}" for k, v in enumerate(values))};
            for (int k = 0; k < {rounds}; ++k) {{
                {lines_of([f"{v} = {v} * seed + 0.125f;" for v in values], 4)}
            }}
            out[x] = {" + ".join(values)};"""
        buffers = {"in": reads(kind, N), "out": writes(kind, N)}
        cost = rounds * max(1.5, chains * 0.25)
        yield Program(f"{kind}-{chains}x{rounds}", buffers, [N], any_local(dice, 1), body, cost)


def special(dice: Dice) -> Iterator[Program]:
    """Library functions, once or in a loop. Each expression maps [0.1, 4] into itself."""
    for variant, kind, expression, rounds, call_ns in [
        ("exp-log", "float", "exp(-v) + log(v + 1.0f)", 1, 30),
        ("exp-loop", "float", "exp(-v * u) + 0.25f", 40, 20),
        ("trig", "float", "sin(v) * cos(v + u) + 1.25f", 4, 50),
        ("root-divide", "float", "sqrt(v + u) / (v + 0.5f) + 0.25f", 24, 12),
        ("power", "float", "pow(v, u * 0.5f) + 0.125f", 2, 260),
        ("sigmoid", "float", "tanh(v) + atan2(v, u)", 1, 50),
        ("native", "float", "native_exp(-v) + native_rsqrt(v + u) + native_sin(u)", 16, 25),
        ("double", "double", "exp(-v) + sqrt(v) * cos(u)", 6, 40),
    ]:
        update = f"v = {expression};"
        body = f"""
            const {kind} u = in[x];
            {kind} v = u;
            {update if rounds == 1 else f"for (int k = 0; k < {rounds}; ++k) {update}"}
            out[x] = v;"""
        buffers = {"in": reads(kind, N), "out": writes(kind, N)}
        yield Program(variant, buffers, [N], any_local(dice, 1), body, rounds * call_ns)


def integer(dice: Dice) -> Iterator[Program]:
    """Hashes, random numbers and division."""
    for variant, kind, update, rounds, round_ns in [
        ("mix", "uint", "h = (h ^ (h >> 15)) * 2654435761u + key;", 3, 1),
        ("shifts", "uint", "h ^= h << 13; h ^= h >> 17; h ^= h << 5; h += rotate(key, h);", 300, 3),
        ("mix-64", "ulong", "h = (h ^ (h >> 29)) * 6364136223846793005ul + key;", 48, 2),
        ("divide", "uint", "h = (h * 40503u + k) / ((key & 255) + 1) + h % (n + 1u);", 20, 8),
        ("modulo-64", "ulong", "h = (h * h + k) % (key | 1);", 32, 10),
    ]:
        body = f"""
            const {kind} key = in[x];
            {kind} h = key + x;
            for (int k = 0; k < {rounds}; ++k) {{ {update} }}
            out[x] = h;"""
        buffers = {"in": reads(kind, N, between=(1, 1 << 30)), "out": writes(kind, N)}
        yield Program(variant, buffers, [N], any_local(dice, 1), body, rounds * round_ns)


def vector(dice: Dice) -> Iterator[Program]:
    """Vector types."""
    for kind, between, update, rounds, round_ns in [
        ("float4", (0.25, 1), "v = v * 0.5f + u.wzyx * dot(u, u);", 1, 4),
        ("float8", (0.25, 1), "v = v * u + 0.125f;", 100, 1.5),
        ("double2", (0.25, 1), "v = (double2)(v.x * u.x - v.y * u.y, v.x * u.y + v.y * u.x) * 0.25 + u;", 12, 4),
        ("uchar4", (0, 255), "v = convert_uchar4_sat(convert_float4(v) * 0.75f + convert_float4(u.yzwx));", 1, 8),
    ]:
        body = f"""
            const {kind} u = a[x];
            {kind} v = b[x];
            for (int k = 0; k < {rounds}; ++k) {update}
            out[x] = v;"""
        buffers = {"a": reads(kind, N, between=between), "b": reads(kind, N, between=between), "out": writes(kind, N)}
        yield Program(kind, buffers, [N], any_local(dice, 1), body, rounds * round_ns)


def gridstride(_: Dice) -> Iterator[Program]:
    """A fixed number of work-items that share out the elements, in turn or in runs."""
    in_turn = "for (int k = x; k < n; k += get_global_size(0))"
    in_runs = "for (int run = (n + width - 1) / width, k = x * run; k < min(n, (x + 1) * run); ++k)"
    for variant, items, loop, value, element_ns in [
        ("turns-few", 4096, in_turn, "a[k] * 2.0f + b[k]", 15),
        ("turns-many", 131072, in_turn, "sqrt(a[k]) / b[k]", 20),
        ("runs", 8192, in_runs, "a[k] * b[k] - 1.0f", 1.5),
    ]:
        buffers = {"a": reads("float", N), "b": reads("float", N), "out": writes("float", N)}
        yield Program(variant, buffers, [items], [128], f"{loop} out[k] = {value};", N * (element_ns / items))


def copy(dice: Dice) -> Iterator[Program]:
    """Data movement alone: strides and permutations."""
    for stride in (3, 32):
        buffers = {"in": reads("float", N, stride), "out": writes("float", N)}
        body = f"out[x] = in[x * {stride}];"
        yield Program(f"every-{stride}", buffers, [N], any_local(dice, 1), body, 1 + stride / 4)
    buffers = {"in": reads("float", 6, N), "out": writes("float", N, 6)}
    body = "for (int k = 0; k < 6; ++k) out[x * 6 + k] = in[k * n + x];"
    yield Program("interleave", buffers, [N], any_local(dice, 1), body, 12)
    for variant, kind, body, cost in [
        ("mirror", "ushort", "out[y * n + x] = in[(n - 1 - y) * n + n - 1 - x];", 1.5),
        ("turn-reading", "float", "out[y * n + x] = in[(n - 1 - x) * n + y];", 4),
        ("turn-writing", "double", "out[x * n + n - 1 - y] = in[y * n + x];", 6),
    ]:
        buffers = {"in": reads(kind, N, N, between=(1, 100)), "out": writes(kind, N, N)}
        yield Program(variant, buffers, [N, N], any_local(dice, 2), body, cost)
    buffers = {"in": reads("float", N, N, N), "out": writes("float", N, N, N)}
    body = "out[(z * n + y) * n + x] = in[(y * n + x) * n + z];"
    yield Program("axes", buffers, [N, N, N], any_local(dice, 3), body, 6)
