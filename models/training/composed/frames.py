"""Joins pieces with loops and branches, and deals their elements to work-items and launches."""

import math
from collections.abc import Callable
from dataclasses import replace

from formula import Formula, N, Quantity, formula
from program import Buffer, Dice, Program, any_local, reads

from . import computing, cooperating, memory
from .draft import Code, Draft

SIZES = 4
LONGEST_S = 0.04
SHORTEST_S = 0.00002


def _piece(draft: Draft) -> Code:
    return draft.dice.pick(draft.dice.pick([computing.PIECES, memory.PIECES]))(draft)


def _statement(draft: Draft) -> Code:
    """A piece as it is, in a loop, or in a branch."""
    dice = draft.dice
    form = dice.pick(["plain"] * 5 + ["loop", "rare", "either"])
    if form == "loop":
        passes = dice.pick([2, 5, 16, 50])
        return dice.pick(computing.PIECES)(draft).under(f"for (int pass = 0; pass < {passes}; ++pass)", passes)
    if form == "rare":
        one_in = dice.pick([2, 8, 64])
        key = dice.pick(["(h >> 12)", "i", "i / 256"])
        return _piece(draft).under(f"if ({key} % {one_in} == 0)", 1 / one_in)
    if form == "either":
        test = dice.pick(["v < 0.6f", "h & 64", "i & 1", "i < count / 2"])
        return _piece(draft).under(f"if ({test})", 0.5) + _piece(draft).under("else", 0.5)
    return _piece(draft)


def _element(draft: Draft) -> Code:
    """All the work on element `i`, which leaves its result in `v`."""
    work = Code("uint h = (i + 1) * 2654435761u;", 1)
    if draft.dice.pick([True] * 5 + [False]):
        draft.buffers["in"] = reads("float", draft.count)
        work += Code("float v = in[i];", 0.5)
    else:
        work += Code("float v = 0.25f + (h >> 8) * 0x1p-25f;", 0.5)
    for _ in range(draft.dice.pick([0, 1, 1, 2] if draft.group else [1, 1, 2, 2, 3, 4])):
        work += _statement(draft)
    return work


def _store(draft: Draft, test: str = "") -> Code:
    """Some results stay on the device, as if for a later kernel."""
    kept = draft.dice.pick([True, True, True, False])
    draft.buffers["out"] = Buffer("float", [draft.count], None, True, kept=kept)
    if kept:
        return Code(f"{test}out[i] = v;", 0.5)
    draft.buffers["first"] = Buffer("float", [1], None, True)
    return Code(f"{test}out[i] = v;\nif (x == 0) *first = v;", 0.5)


def _program(draft: Draft, items: list[Quantity], local: list[int] | None, work: Code) -> Program:
    """`work.ns` is for one element, however many of them a work-item takes."""
    body = "\n".join([*draft.declarations, f"const int count = {draft.count.text};", work.text])
    each = Formula("", lambda n: draft.count.at(n) / math.prod(formula(extent).at(n) for extent in items))
    return Program("", draft.buffers, items, local, body, each * work.ns, longest_s=LONGEST_S)


def _usual_local(dice: Dice, dimensions: int) -> list[int] | None:
    """Seldom none, since PoCL then compiles anew for each size."""
    local = any_local(dice, dimensions) or any_local(dice, dimensions)
    return list(local) if local else None


def line(dice: Dice) -> Program:
    draft = Draft(dice, N, "64")
    return _program(draft, [N], _usual_local(dice, 1), Code("const int i = x;", 0) + _element(draft) + _store(draft))


def plane(dice: Dice) -> Program:
    draft = Draft(dice, N * N, "n")
    index = Code(f"const int i = {dice.pick(['y * n + x'] * 3 + ['x * n + y'])};", 0)
    return _program(draft, [N, N], _usual_local(dice, 2), index + _element(draft) + _store(draft))


def _in_loop(dice: Dice, items: int, local: int) -> Program:
    draft = Draft(dice, N, "64")
    strided = "for (int i = x; i < count; i += get_global_size(0))"
    chunked = "for (int each = (count + width - 1) / width, i = x * each; i < min(count, (x + 1) * each); ++i)"
    work = (_element(draft) + _store(draft)).under(dice.pick([strided, strided, chunked]))
    return _program(draft, [items], [local], work)


def strided(dice: Dice) -> Program:
    """A fixed range, whatever the size."""
    return _in_loop(dice, dice.pick([2048, 8192, 30720, 131072]), dice.pick([64, 128, 256]))


def few(dice: Dice) -> Program:
    """Few work-items with long loops. A GPU runs one of them far slower than a CPU does."""
    items = dice.pick([1, 16, 64, 256, 1024])
    local = min(items, dice.pick([16, 64, 256]))
    return replace(_in_loop(dice, items, local), longest_s=LONGEST_S * min(1, max(items / 256, 0.1)))


def _cooperation(draft: Draft) -> Code:
    draft.declarations.append(f"__local float tile[{draft.group}];")
    work = _element(draft)
    for _ in range(draft.dice.pick([1, 1, 2])):
        work += draft.dice.pick(cooperating.PIECES)(draft)
    return work + _statement(draft) if draft.dice.pick([True, False, False]) else work


def group(dice: Dice) -> Program:
    draft = Draft(dice, N, "64", dice.pick([16, 32, 64, 128, 256, 256]))
    work = Code("const int lane = get_local_id(0), i = min(x, count - 1);", 0) + _cooperation(draft)
    return _program(draft, [N], [draft.group], work + _store(draft, "if (x < count) "))


def tile(dice: Dice) -> Program:
    across, down = dice.pick([(8, 8), (16, 16), (16, 16), (32, 4)])
    draft = Draft(dice, N * N, "n", across * down)
    ids = f"const int lane = get_local_id(1) * {across} + get_local_id(0), i = min(y, n - 1) * n + min(x, n - 1);"
    work = Code(ids, 0) + _cooperation(draft) + _store(draft, "if (x < n && y < n) ")
    return _program(draft, [N, N], [across, down], work)


def summary(dice: Dice) -> Program:
    """Work-items pass over many elements, and each work-group leaves one result."""
    draft = Draft(dice, N, "64", dice.pick([64, 128, 256]))
    groups = dice.pick([1, 16, 64, 512])
    draft.declarations += [f"__local float tile[{draft.group}];", "const int lane = get_local_id(0);"]
    loop = (_element(draft) + Code("most = fmax(most, v);", 1)).under("for (int i = x; i < count; i += width)")
    joined = Code("float v = most;", 0) + dice.pick([cooperating.reduction, cooperating.scan])(draft)
    draft.buffers["out"] = Buffer("float", [groups], None, True)
    end = f"{joined.text}\nif (lane == {draft.group - 1}) out[get_group_id(0)] = v;"
    return _program(draft, [groups * draft.group], [draft.group], Code("float most = 0.1f;", 0) + loop + Code(end, 0))


def launches(dice: Dice) -> Program:
    """Many short launches. Their range may shrink, and the host may read a result after each."""
    program = dice.pick([line, plane, group, tile])(dice)
    passes = dice.pick([4, 10, 30, 100])
    if program.local and dice.pick([True, False, False]):
        shrinking = Formula(f"ceil(n * ({passes} - t) / {passes})", lambda n: n / 2)
        program = replace(program, items=[*program.items[:-1], shrinking])
    return replace(program, passes=passes, polled=dice.pick([None, None, None, "out"]))


FRAMES: list[Callable[[Dice], Program]] = [
    *(line, line, line, plane, plane, strided, few),
    *(group, group, tile, summary, launches, launches),
]


def compose(number: int) -> tuple[str, Program]:
    """A family's name, and a program that depends on `number` alone."""
    frame = FRAMES[number % len(FRAMES)]
    program = frame(Dice(f"composed {number}"))
    return f"composed-{frame.__name__}", replace(
        program, variant=str(number), sizes=SIZES, shortest_s=SHORTEST_S, most_bytes=96 << 20
    )
