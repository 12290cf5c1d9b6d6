"""Pieces that mostly compute."""

from program import constants, reads

from .draft import Code, Draft, Piece, code

FUNCTIONS = [
    ("exp(-v)", 8),
    ("exp2(-v)", 8),
    ("log(1.5f + v)", 10),
    ("log10(2 + v)", 10),
    ("sin(0.2f + v)", 12),
    ("fabs(cos(40 * v))", 15),
    ("pow(0.1f + 0.8f * v, 1.7f)", 40),
    ("tanh(v + 0.1f)", 15),
    ("0.5f * atan2(v + 0.1f, 0.7f)", 25),
    ("erf(v + 0.1f)", 15),
    ("sqrt(0.1f + 0.9f * v)", 3),
    ("rsqrt(1 + v)", 4),
    ("1 / (1 + v)", 3),
    ("(0.3f + v) / (1.4f + v * v)", 3),
    ("native_exp(-v)", 6),
    ("native_sin(0.2f + v)", 8),
    ("fmod(7 * v, 0.9f)", 15),
]
MIXERS = [
    "h ^= h << 13; h ^= h >> 17; h ^= h << 5;",
    "h = (h ^ h >> 16) * 0x85ebca6bu + 1;",
    "h = rotate(h, 7u) + (h & 0x5bd1e995u | ~h >> 3);",
    "h = mul_hi(h, 0xd2511f53u) ^ h * 0x9e3779b9u + 3;",
    "h = (uint)((h * 6364136223846793005ul + 1) >> 29);",
    "h = h * 69069 + h % (uint)(n + 7) + 1;",
    "h = h * 1664525 + popcount(h) + clz(h);",
]
FOLD_HASH = "v = 0.5f * v + (1 + (h >> 9)) * 0x1p-24f;"


def polynomial(draft: Draft) -> Code:
    """Straight code, in one chain or several."""
    kind = draft.dice.pick(["float", "float", "float", "double"])
    chains, depth = draft.dice.pick([1, 2, 4, 8]), draft.dice.pick([2, 4, 8, 24])
    lines = [f"{kind} p{chain} = v;" for chain in range(chains)]
    for step in range(depth):
        lines += [f"p{chain} = p{chain} * v * 0.5f + 0.{11 + chain + step}f;" for chain in range(chains)]
    lines.append(f"v = ({' + '.join(f'p{chain}' for chain in range(chains))}) * {1 / chains}f;")
    return code("\n".join(lines), depth * (1 + 0.3 * chains))


def functions(draft: Draft) -> Code:
    """A few kinds of special function, called up to many times."""
    kinds = [draft.dice.pick(FUNCTIONS) for _ in range(draft.dice.pick([1, 1, 2, 3]))]
    calls = [draft.dice.pick(kinds) for _ in range(draft.dice.pick([1, 2, 3, 6, 16]))]
    lines = [f"v = 0.05f + 0.3f * v + 0.6f * {call};" for call, _ in calls]
    return code("\n".join(lines), sum(ns for _, ns in calls))


def hashing(draft: Draft) -> Code:
    kinds = [draft.dice.pick(MIXERS) for _ in range(2)]
    lines = [draft.dice.pick(kinds) for _ in range(draft.dice.pick([1, 4, 16, 64]))]
    return code("\n".join([*lines, FOLD_HASH]), 2 * len(lines))


def trials(draft: Draft) -> Code:
    """A loop that data ends: at once, after a while, or mostly at its bound."""
    bound, mean = draft.dice.pick([8, 32, 256, 2000]), draft.dice.pick([2, 8, 32, 128])
    head = draft.dice.pick([f"for (int k = 0; k < {bound}; ++k)", "for (;;)"])
    text = f"""
        {head} {{
            h = h * 1664525 + 1013904223;
            {FOLD_HASH}
            if (h < {2**32 // mean}u) break;
        }}"""
    return code(text, 10 + 3 * (min(bound, mean) if "k <" in head else mean))


def vectors(draft: Draft) -> Code:
    scalar = draft.dice.pick(["float", "float", "float", "uchar", "int"])
    width = draft.dice.pick([2, 4, 4, 4, 8, 16])
    high = 1 if scalar == "float" else 255
    data = draft.add("vectors", reads(f"{scalar}{width}", draft.count, between=(0.25 if high == 1 else 1, high)))
    step, ns = draft.dice.pick(
        [("mad(a, a, v) * 0.5f", 2), ("sqrt(a * v + 0.01f) * 0.9f", 6), ("fmin(a, v) * 0.9f", 2)]
    )
    steps = draft.dice.pick([1, 3, 12])
    text = f"""
        float{width} a = convert_float{width}({data}[i]) / {high};
        for (int k = 0; k < {steps}; ++k) a = {step};
        v = 0.05f + ({" + ".join(f"a.s{part:x}" for part in range(width))}) * {0.9 / width}f;"""
    return code(text, width + steps * ns)


def private_array(draft: Draft) -> Code:
    size = draft.dice.pick([4, 9, 16, 40])
    sort = f"""
        for (int k = 1; k < {size}; ++k)
            for (int j = k; j > 0 && own[j - 1] > own[j]; --j) {{
                const float moved = own[j];
                own[j] = own[j - 1];
                own[j - 1] = moved;
            }}"""
    shuffle = f"""
        for (int k = 0; k < {4 * size}; ++k) own[(h + 7 * k) % {size}] = 0.5f * (own[k % {size}] + v);"""
    use, ns = draft.dice.pick([(sort, size * (8 + size / 2)), (shuffle, 12 * size)])
    text = f"""
        float own[{size}];
        for (int k = 0; k < {size}; ++k) own[k] = (1 + ((h = h * 1664525 + 1) >> 8)) * 0x1p-24f;{use}
        v = own[{size // 2}];"""
    return code(text, ns)


def against_table(draft: Draft) -> Code:
    """Every work-item passes over the same table."""
    size = draft.dice.pick([8, 32, 128, 1024])
    table = draft.add("table", draft.dice.pick([constants(2 * size), reads("float", 2 * size)]))
    step, ns = draft.dice.pick(
        [
            ("sum += d * d * w;", 1.5),
            ("sum += w * rsqrt(1 + d * d);", 3),
            ("sum += w * exp(-d * d);", 9),
            ("sum += w * fabs(sin(9 * d));", 14),
            ("if (fabs(d) < 0.1f) sum += w / (1 + d * d);", 4),
            ("sum = fmax(sum, w - fabs(d));", 2),
        ]
    )
    text = f"""
        float sum = 0;
        for (int k = 0; k < {size}; ++k) {{
            const float d = v - {table}[2 * k], w = {table}[2 * k + 1];
            {step}
        }}
        v = 0.1f + sum * {0.9 / size}f;"""
    return code(text, size * ns)


PIECES: list[Piece] = [
    polynomial,
    polynomial,
    functions,
    functions,
    hashing,
    trials,
    vectors,
    private_array,
    against_table,
]
