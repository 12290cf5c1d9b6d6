"""Pieces in which a work-group shares local memory. All its work-items must reach them. Each ends with a barrier."""

import math

from program import reads, writes

from .draft import Code, Draft, Piece, code

WAIT = "barrier(CLK_LOCAL_MEM_FENCE);"


def _on_tile(text: str, ns: float) -> Code:
    """`text` finds each work-item's `v` in the tile."""
    return (Code(f"tile[lane] = v;\n{WAIT}", 2) + code(text, ns) + Code(WAIT, 1)).under("")


def reduction(draft: Draft) -> Code:
    size = draft.dice.pick([str(draft.group), "get_local_size(0) * get_local_size(1)"])
    head, test = draft.dice.pick(
        [
            (f"int step = {size} / 2; step > 0; step >>= 1", "lane < step"),
            (f"int step = 1; step < {size}; step *= 2", "lane % (2 * step) == 0"),
        ]
    )
    joined = draft.dice.pick(["0.5f * (tile[lane] + tile[lane + step])", "fmax(tile[lane], tile[lane + step])"])
    text = f"""
        for ({head}) {{
            if ({test}) tile[lane] = {joined};
            {WAIT}
        }}
        v = 0.5f * (v + tile[0]);"""
    return _on_tile(text, 2 * math.log2(draft.group))


def scan(draft: Draft) -> Code:
    text = f"""
        for (int step = 1; step < {draft.group}; step <<= 1) {{
            const float before = lane >= step ? tile[lane - step] : 0;
            {WAIT}
            tile[lane] += before;
            {WAIT}
        }}
        v = tile[lane] / (lane + 1);"""
    return _on_tile(text, 3 * math.log2(draft.group))


def relaxation(draft: Draft) -> Code:
    """Steps in local memory, by all lanes, ever fewer or ever more."""
    steps, last = draft.dice.pick([1, 3, 10, 30]), draft.group - 1
    test = draft.dice.pick(["true", f"lane > k && lane < {last} - k", "lane <= k"])
    mixed = draft.dice.pick(["0.5f * (left + right)", "0.1f + 0.8f * fmin(left, right)", "left / (1 + right) + 0.01f"])
    text = f"""
        for (int k = 0; k < {steps}; ++k) {{
            const float left = tile[max(lane - 1, 0)], right = tile[min(lane + 1, {last})];
            {WAIT}
            if ({test}) tile[lane] = v = fmin({mixed}, 1);
            {WAIT}
        }}"""
    return _on_tile(text, 4 * steps)


def tiles(draft: Draft) -> Code:
    """Loads a table tile by tile, and passes over some or all of each."""
    count, used = draft.dice.pick([1, 2, 8]), min(draft.group, draft.dice.pick([8, 16, 256]))
    table = draft.add("table", reads("float", count * draft.group))
    term, ns = draft.dice.pick([("d * d", 1), ("rsqrt(1 + d * d)", 3), ("exp(-d * d)", 9)])
    at = draft.dice.pick(["k", f"(lane + k) % {draft.group}"])
    text = f"""
        float sum = 0;
        for (int first = 0; first < {count * draft.group}; first += {draft.group}) {{
            tile[lane] = {table}[first + lane];
            {WAIT}
            for (int k = 0; k < {used}; ++k) {{
                const float d = v - tile[{at}];
                sum += {term};
            }}
            {WAIT}
        }}
        v = 0.1f + sum * {0.9 / (count * used)}f;"""
    return code(text, count * (3 + used * ns))


def leader(draft: Draft) -> Code:
    """One work-item works while the others wait."""
    text = f"""
        if (lane == 0)
            for (int k = 1; k < {draft.group}; ++k) tile[k] = 0.5f * (tile[k] + tile[k - 1]);
        {WAIT}
        v = tile[lane];"""
    return _on_tile(text, 5)


def exchange(draft: Draft) -> Code:
    """Lanes swap values at a stride, between a few operations."""
    rounds = draft.dice.pick([1, 2, 5])
    lines = []
    for _ in range(rounds):
        other = draft.dice.pick([f"lane ^ {draft.group // 2}", "lane ^ 1", f"(lane * 9 + 1) % {draft.group}"])
        lines += [f"v = 0.1f + 0.4f * (v * v + tile[{other}]);", WAIT, "tile[lane] = v;", WAIT]
    return _on_tile("\n".join(lines[:-3]), 3 * rounds)


def histogram(draft: Draft) -> Code:
    each = draft.dice.pick([1, 4, 32])
    counts = draft.add("counts", writes("uint", 16))
    draft.declarations.append(f"__local uint own_{counts}[16];")
    text = f"""
        if (lane < 16) own_{counts}[lane] = 0;
        {WAIT}
        for (int k = 0; k < {each}; ++k) atomic_inc(own_{counts} + ((h = h * 1664525 + 1) >> 28));
        {WAIT}
        if (lane < 16) atomic_add({counts} + lane, own_{counts}[lane]);
        {WAIT}"""
    return code(text, 8 * each + 3000 / draft.group)


PIECES: list[Piece] = [reduction, reduction, scan, relaxation, relaxation, tiles, tiles, leader, exchange, histogram]
