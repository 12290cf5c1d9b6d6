"""Generated kernels stray exactly where Oclgrind says that they do. scripts/drivers runs this under Oclgrind."""

import json
import logging
import os
import random
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import numpy as np

import pdlb

SEEDS = range(int(os.environ.get("STRAY_SEEDS", "12")))
LAUNCHES = 12
INDICES = (
    "id + n",
    "id - m",
    "(id * m + n) / 3",
    "(id + n) % (m + 9)",
    "min(id + m, n + 8)",
    "clamp(2 * id - n, m - 1, m + 14)",
    "(id ^ m) + n",
    "from[id] + m",
    "2 * id - (id & m) + n",
    "n + id - id % (m + 1)",
    "id - id / (n + 1) * (n + 1) + 4 * m",
    "id - get_local_id(0) + n + m",
    "n + id + m",
    "id < n ? id + m : m",
    "(uchar)(id + n) >> (m & 1)",
    "get_group_id(0) * n + get_local_id(0)",
)
CONDITIONS = (
    "1",
    "id < n",
    "id > m && id < n + 4",
    "n != m",
    "id + m < 6",
    "at < 16",
    "at >= 0 && at + m < 17",
    "!(id >= 3 || m)",
)
ARRAYS = ("a", "a", "b", "room", "tile", "own")
READS = ("sum += {0}[at];", "sum += *({0} + at);", "sum += vload2(0, {0} + at).y;", "sum += table[at];")
WRITES = ("{0}[at] = id;", "({0} + m)[at - m] += 1;", "vstore2((int2)id, 0, {0} + at);", "atomic_inc(b + at);")


def source_for(seed):
    """Each access has a line of its own."""
    choose = random.Random(seed).choice
    lines = [
        "constant int table[16] = {1, 2, 3};",
        "kernel void k(global int* a, global int* b, local int* room, global int* from, int n, int m) {",
        "local int tile[16]; int own[16] = {0}; int id = get_global_id(0), sum = 0, at;",
    ]
    for _ in range(3):
        loop = choose(("", "for (int i = 0; i < m; ++i, ++at)", "for (int i = n; i > 2; i /= 2, --at)"))
        lines += [f"at = {choose(INDICES)}; {loop} if ({choose(CONDITIONS)})"]
        lines += [choose(READS if seed % 3 == 0 else READS + WRITES).format(choose(ARRAYS))]
    return "\n".join([*lines, "from[8 + id] = sum + own[n & 15] + tile[id]; }"])


def launch_all():
    """Runs every launch in this process. For each, it prints a mark on stderr, and then its error and warnings."""
    logging.basicConfig()
    with pdlb.Pool(isolated=False, devices="cpu0") as pool, tempfile.TemporaryDirectory() as folder:
        for seed in SEEDS:
            path = Path(folder, f"{seed}.cl")
            path.write_text(source_for(seed))
            program = pdlb.Program.from_file(path, options=os.environ.get("STRAY_OPTIONS", ""))
            numbers = random.Random(seed)
            for _ in range(LAUNCHES):
                a, b = np.zeros(numbers.randrange(16, 24), np.int32), np.zeros(16, np.int32)
                indices = np.int32([numbers.randrange(14) for _ in range(16)])
                n, m = numbers.randrange(12), numbers.randrange(5)
                arguments = [pdlb.inout(a), pdlb.inout(b), pdlb.local(16, np.int32), pdlb.inout(indices), n, m]
                print(f"\nLAUNCH {json.dumps([seed, n, m])}", file=sys.stderr, flush=True)
                error = pool.submit(pdlb.Job(program).launch("k", 8, *arguments, local=4)).exception()
                print(error or "", file=sys.stderr, flush=True)


def reports(**changes):
    with tempfile.TemporaryDirectory() as home:
        environment = os.environ | {"PDLB_HOME": home, "OCLGRIND_DATA_RACES": "0", "OCLGRIND_MAX_ERRORS": "10000000"}
        environment = {name: value for name, value in (environment | changes).items() if value is not None}
        run = subprocess.run([sys.executable, __file__, "--launch"], env=environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr[-2000:]
    return run.stderr.split("\nLAUNCH ")[1:]


def lines_by_oclgrind(report):
    return {int(line) for line in re.findall(r"Invalid (?:read|write) of size.*?At line (\d+)", report, re.S)}


@unittest.skipUnless(os.environ.get("PDLB_TEST_DRIVER") == "oclgrind", "it needs Oclgrind")
class Strays(unittest.TestCase):
    def test_guards_on_the_systems_driver_agree_with_oclgrind(self):
        unguarded = reports(PDLB_FEATURES="/missing", STRAY_OPTIONS="-cl-opt-disable")
        guarded = reports(OCL_ICD_VENDORS=None, OCL_ICD_FILENAMES=None)
        self.assertEqual([len(unguarded), len(guarded)], [len(SEEDS) * LAUNCHES] * 2)
        outcomes = set()
        for number, (expected, report) in enumerate(zip(unguarded, guarded, strict=True)):
            source = source_for(number // LAUNCHES)
            if number % LAUNCHES == 0:
                warned = set()  # A warning is given once.
            strays = lines_by_oclgrind(expected)
            writes = {line for line in strays if not source.splitlines()[line - 1].startswith("sum")}
            failed = {int(line) for line in re.findall(r"writes outside .*\.cl:(\d+)", report)}
            new = {int(line) for line in re.findall(r"reads just .*\.cl:(\d+)", report)}
            warned |= new
            context = f"{source}\n{report}"
            self.assertEqual(bool(failed), bool(writes), context)
            self.assertLessEqual(failed | new, strays, context)
            self.assertLessEqual(strays - writes, warned, context)
            self.assertNotIn("reads outside", report, context)
            outcomes.add((bool(writes), bool(strays)))
        self.assertEqual(len(outcomes), 3)

    def test_oclgrind_finds_no_stray_access_in_a_guarded_kernel(self):
        for report in reports():
            self.assertEqual(lines_by_oclgrind(report), set(), report[:2000])


if __name__ == "__main__":
    launch_all() if "--launch" in sys.argv else unittest.main()
