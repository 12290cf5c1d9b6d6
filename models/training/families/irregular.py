"""Work-items whose addresses, branches or loop lengths depend on the data."""

from collections.abc import Iterator

from formula import N
from program import Dice, Program, any_local, lines_of, reads, writes

from .cooperative import BARRIER


def atomic(dice: Dice) -> Iterator[Program]:
    """From one counter that all work-items fight over to many that few do."""
    for variant, bins, body, cost in [
        ("counter", 1, "atomic_add(counts, keys[x] & 3);", 400),
        ("rare-counter", 1, "if (keys[x] % 64 == 0) atomic_inc(counts);", 10),
        ("histogram-256", 256, "atomic_inc(counts + keys[x] % 256);", 150),
        ("histogram-wide", 1 << 20, f"atomic_add(counts + keys[x] % {1 << 20}, 2);", 40),
    ]:
        buffers = {"keys": reads("uint", N, between=(0, 1 << 30)), "counts": writes("uint", bins)}
        yield Program(variant, buffers, [N], any_local(dice, 1), body, cost)
    for bins, each in [(16, 1), (256, 32)]:
        body = f"""
            __local uint own[{bins}];
            const int i = get_local_id(0);
            if (i < {bins}) own[i] = 0;
            {BARRIER}
            if (x < n)
                for (int k = 0; k < {each}; ++k) atomic_inc(own + keys[k * n + x] % {bins});
            {BARRIER}
            if (i < {bins}) atomic_add(counts + i, own[i]);"""
        buffers = {"keys": reads("uchar", each, N, between=(0, 255)), "counts": writes("uint", bins)}
        yield Program(f"local-{bins}", buffers, [N], [256], body, each * 8 + bins * 0.3)


def indirect(dice: Dice) -> Iterator[Program]:
    """Addresses that come from memory."""
    search = """
        int low = 0;
        for (int high = n - 1; low < high;) {
            const int middle = (low + high) / 2;
            if (in[middle] < in[x]) low = middle + 1; else high = middle;
        }
        out[x] = in[to[low]];"""
    for variant, body, cost in [
        ("gather", "out[x] = in[to[x]];", 10),
        ("gather-near", "out[x] = in[min(x + to[x] % 64, n - 1)];", 2),
        ("scatter", "out[to[x]] = in[x];", 15),
        ("table", "out[x] = mix(in[to[x] % min(n, 1024)], in[to[x] / 7 % min(n, 1024)], in[x]);", 6),
        ("chase", "int at = x;\nfor (int k = 0; k < 16; ++k) at = to[at];\nout[x] = in[at];", 600),
        ("search", search, 120),
    ]:
        buffers = {"in": reads("float", N), "to": reads("int", N, between=(0, N)), "out": writes("float", N)}
        yield Program(variant, buffers, [N], any_local(dice, 1), body, cost)


def sparse(dice: Dice) -> Iterator[Program]:
    """A sparse matrix times a vector, with rows of random length."""
    for variant, longest, entry, column, cost in [
        ("rows", 16, "x * 16 + k", "columns[entry]", 6),
        ("banded", 96, "x * 96 + k", "min(x + columns[entry] % 256, n - 1)", 2),
        ("planar", 24, "k * n + x", "columns[entry]", 10),
    ]:
        body = f"""
            float sum = 0.0f;
            for (int k = 0; k < lengths[x]; ++k) {{
                const int entry = {entry};
                sum += values[entry] * v[{column}];
            }}
            out[x] = sum;"""
        buffers = {
            "lengths": reads("int", N, between=(1, longest)),
            "columns": reads("int", N, longest, between=(0, N)),
            "values": reads("float", N, longest),
            "v": reads("float", N),
            "out": writes("float", N),
        }
        yield Program(variant, buffers, [N], any_local(dice, 1), body, longest / 2 * cost)


def divergent(dice: Dice) -> Iterator[Program]:
    """Branches that split neighboring work-items, and one that does not."""
    updates = ["v * u + 0.125f", "0.5f * (v + u)", "fabs(v - u) + 0.25f", "u / (v + 1.0f)", "sqrt(v + u)"]
    for variant, ways, rounds, selector in [
        ("data-2", 2, 1, "(int)(u * 4096.0f)"),
        ("data-8", 8, 24, "(int)(u * 4096.0f)"),
        ("id-4", 4, 100, "x"),
        ("block-4", 4, 60, "x / 1024"),
    ]:
        cases = [
            f"case {way}: for (int k = 0; k < {rounds + way}; ++k) v = {dice.pick(updates)}; break;"
            for way in range(ways)
        ]
        body = f"""
            const float u = in[x];
            float v = u * u;
            switch (({selector}) % {ways}) {{
                {lines_of(cases, 4)}
            }}
            out[x] = v;"""
        buffers = {"in": reads("float", N), "out": writes("float", N)}
        yield Program(variant, buffers, [N], any_local(dice, 1), body, 8 + rounds * 3)


def unbounded(dice: Dice) -> Iterator[Program]:
    """Loops that end when the data says so."""
    body = """
        const float2 c = (float2)(3.0f * x / n - 2.1f, 2.6f * y / n - 1.3f) + 0.001f;
        float2 z = c;
        int k = 0;
        for (; k < 200 && z.x * z.x + z.y * z.y < 4.0f; ++k) z = (float2)(z.x * z.x - z.y * z.y, 2.0f * z.x * z.y) + c;
        out[y * n + x] = k;"""
    yield Program("escape", {"out": writes("int", N, N)}, [N, N], any_local(dice, 2), body, 170)
    for variant, state, condition, update, cost in [
        ("divisor", "uint a = in[x], b = x + 1", "b != 0", "const uint rest = a % b; a = b; b = rest;", 70),
        ("hailstone", "ulong a = in[x]", "a != 1 && k < 1000", "a = a % 2 ? 3 * a + 1 : a / 2;", 300),
        ("newton", "float a = in[x], b = a", "fabs(b * b - a) > 1e-4f * a && k < 64", "b = 0.5f * (b + a / b);", 70),
    ]:
        body = f"""
            {state};
            int k = 0;
            for (; {condition}; ++k) {{ {update} }}
            out[x] = k;"""
        buffers = {"in": reads("uint", N, between=(1, 1 << 20)), "out": writes("int", N)}
        yield Program(variant, buffers, [N], any_local(dice, 1), body, cost)


def private(dice: Dice) -> Iterator[Program]:
    """Arrays in private memory, indexed by loop counters or by the data."""
    insertion = """for (int k = 1; k < SIZE; ++k) {
                const float moving = own[k];
                int at = k;
                for (; at > 0 && own[at - 1] > moving; --at) own[at] = own[at - 1];
                own[at] = moving;
            }"""
    averaging = """for (int pass = 0; pass < 8; ++pass)
                for (int k = 1; k < SIZE; ++k) own[k] = 0.5f * (own[k] + own[k - 1]);"""
    counting = "for (int k = 0; k < 128; ++k) own[(int)(in[x + k] * 4096.0f) % SIZE] += 1.0f;"
    for variant, size, work, cost in [
        ("median", 9, insertion, 100),
        ("smooth", 32, averaging, 250),
        ("tally", 64, counting, 250),
    ]:
        body = f"""
            float own[SIZE];
            for (int k = 0; k < SIZE; ++k) own[k] = in[x + k];
            {work}
            out[x] = own[SIZE / 2] + own[SIZE - 1];""".replace("SIZE", str(size))
        buffers = {"in": reads("float", N + 128), "out": writes("float", N)}
        yield Program(variant, buffers, [N], any_local(dice, 1), body, cost)
