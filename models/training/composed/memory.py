"""Pieces that mostly move data."""

from program import Buffer, reads, writes

from .draft import Code, Draft, Piece, code


def _mean(term: str, passes: int, ns: float) -> Code:
    """Folds in the mean of a term over `k`."""
    text = f"""
        float sum = 0;
        for (int k = 0; k < {passes}; ++k) sum += {term};
        v = 0.5f * v + sum * {0.5 / passes}f;"""
    return code(text, passes * ns)


def _field(draft: Draft, fields: int) -> str:
    """The index of an element's field `k`, in arrays of fields or an array of records."""
    return draft.dice.pick(["k * count + i", "k * count + i", f"i * {fields} + k"])


def read_fields(draft: Draft) -> Code:
    fields = draft.dice.pick([1, 2, 3, 5, 12, 30, 100])
    data = draft.add("fields", reads(draft.dice.pick(["float", "float", "double"]), draft.count, fields))
    return _mean(f"{data}[{_field(draft, fields)}]", fields, 1.5)


def write_fields(draft: Draft) -> Code:
    fields = draft.dice.pick([1, 2, 4, 9, 24])
    data = draft.add("results", Buffer("float", [draft.count, fields], None, True, kept=draft.dice.pick([True, False])))
    sign = draft.dice.pick(["=", "=", "+="])
    return code(f"for (int k = 0; k < {fields}; ++k) {data}[{_field(draft, fields)}] {sign} v + k;", 2 * fields)


def records(draft: Draft) -> Code:
    spare = draft.dice.pick([1, 3, 13])
    data = draft.add("records", reads("float", draft.count, 3 + spare))
    text = f"""
        typedef struct {{ float x, y, mass, spare[{spare}]; }} Body;
        const Body body = ((__global const Body*){data})[{draft.dice.pick(["i", "i", "h % count"])}];
        v = 0.3f * (body.x * v + body.y * body.mass + body.spare[{spare - 1}]);"""
    return code(text, 4 + spare)


def neighbors(draft: Draft) -> Code:
    data = draft.add("grid", reads("float", draft.count))
    radius = draft.dice.pick([1, 1, 2, 4])
    side = 2 * radius + 1
    if draft.dice.pick([True, False]):
        offset = f"(k / {side} - {radius}) * {draft.row} + k % {side} - {radius}"
        return _mean(f"{data}[clamp(i + {offset}, 0, count - 1)]", side * side, 1.5)
    steps = [f"{sign} {far} * {unit}" for far in range(1, radius + 1) for unit in (1, draft.row) for sign in "+-"]
    terms = " + ".join(f"{data}[i {step}]" for step in steps)
    inside = f"i >= {radius} * {draft.row} && i < count - {radius} * {draft.row}"
    return code(f"if ({inside}) v = 0.5f * v + ({terms}) * {0.5 / len(steps)}f;", len(steps))


def gather(draft: Draft) -> Code:
    links = draft.dice.pick([1, 2, 4, 16, 64])
    data = draft.add("values", reads("float", draft.count))
    reach = draft.dice.pick([None, None, 64, 4096])
    to = draft.add("links", reads("int", draft.count, links, between=(0, reach or draft.count)))
    link = f"{to}[{_field(draft, links)}]"
    return _mean(f"{data}[{f'min(i + {link}, count - 1)' if reach else link}]", links, 2 if reach else 5)


def scatter(draft: Draft) -> Code:
    to = draft.add("targets", reads("int", draft.count, between=(0, draft.count)))
    data = draft.add("marks", writes(draft.dice.pick(["uchar", "int", "float"]), draft.count))
    return code(f"{data}[{to}[i]] = 1;", 10)


def lists(draft: Draft) -> Code:
    """Each element has a list whose length is data."""
    longest = draft.dice.pick([4, 12, 40, 150])
    lengths = draft.add("lengths", reads("int", draft.count, between=(draft.dice.pick([0, longest // 2]), longest)))
    entries = draft.add("entries", reads("int", draft.count, longest, between=(0, draft.count)))
    data = draft.add("values", reads("float", draft.count))
    text = f"""
        float sum = 0;
        for (int k = 0, length = {lengths}[i]; k < length; ++k) sum += {data}[{entries}[{_field(draft, longest)}]];
        v = 0.05f + 0.4f * v + sum * {0.5 / longest}f;"""
    return code(text, 10 + 2 * longest)


def chase(draft: Draft) -> Code:
    hops = draft.dice.pick([2, 6, 20])
    links = draft.add("next", reads("int", draft.count, between=(0, draft.count)))
    text = f"""
        int at = i;
        for (int k = 0; k < {hops}; ++k) at = {links}[at];
        v = 0.1f + 0.5f * v + (at & 3) * 0.1f;"""
    return code(text, 15 * hops)


def search(draft: Draft) -> Code:
    levels = draft.dice.pick([4, 10, 16])
    keys = draft.add("keys", reads("float", 1 << levels))
    text = f"""
        int low = 0;
        for (int high = {(1 << levels) - 1}; low < high;) {{
            const int middle = (low + high) / 2;
            if ({keys}[middle] < v) low = middle + 1; else high = middle;
        }}
        v = 0.5f * (v + {keys}[low]);"""
    return code(text, 6 * levels)


def atomics(draft: Draft) -> Code:
    bins, one_in = draft.dice.pick([1, 32, 1024, 1 << 18]), draft.dice.pick([1, 1, 16, 256])
    counts = f"{draft.add('counts', writes('uint', bins))} + (h >> 4) % {bins}"
    call = draft.dice.pick([f"atomic_inc({counts})", f"atomic_add({counts}, h & 7)", f"atomic_max({counts}, h)"])
    test = f"if ((h >> 20) % {one_in} == 0) " if one_in > 1 else ""
    return code(f"{test}{call};", 2 + (400 if bins <= 32 else 100) / one_in)


def image(draft: Draft) -> Code:
    side, taps = draft.dice.pick([64, 512, 1024]), draft.dice.pick([1, 4, 9])
    picture = draft.add(
        "picture", Buffer(draft.dice.pick(["float", "float4"]), [side, side], (0.25, 1), False, "image")
    )
    how = draft.dice.pick(["NEAREST", "LINEAR"])
    place = draft.dice.pick([f"i % {side} + k, i / {side} % {side}", f"v * {side} + k, h % {side}"])
    sampler = f"CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_{how}"
    draft.declarations.append(f"const sampler_t {picture}_sampler = {sampler};")
    return _mean(f"read_imagef({picture}, {picture}_sampler, (float2)({place})).x", taps, 60 if how == "LINEAR" else 25)


PIECES: list[Piece] = [
    *(read_fields, read_fields, write_fields, write_fields, records, neighbors, neighbors),
    *(gather, scatter, lists, chase, search, atomics, image),
]
