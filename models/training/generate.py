#!/usr/bin/env python3
"""Writes the generated training kernels into a folder, with job files that run each of them at several sizes.

generated.json has the families, and composed-1.json and so on have the random compositions. The output is the same on
every machine and in every run.
"""

import argparse
import json
from collections.abc import Iterable
from pathlib import Path

from composed import compose
from families import FAMILIES
from program import Dice, Program
from sizes import choose_sizes

COMPOSED_FILES = 4
PROGRAMS_IN_FILE = 78


def write_suite(path: Path, programs: Iterable[tuple[str, Program]]) -> None:
    """Each program comes with the name of its family."""
    jobs = []
    for family, program in programs:
        name = f"{family}/{program.variant}"
        (path.parent / family).mkdir(parents=True, exist_ok=True)
        (path.parent / f"{name}.cl").write_text(program.source(), encoding="utf-8")
        jobs.append(program.job(name, choose_sizes(program, Dice(name))))
    path.write_text(json.dumps({"version": 1, "jobs": jobs}, indent=1) + "\n", encoding="utf-8")
    print(f"{len(jobs)} programs in {path}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="made if it is missing")
    folder = parser.parse_args().folder
    families = [(family.__name__, program) for family in FAMILIES for program in family(Dice(family.__name__))]
    write_suite(folder / "generated.json", families)
    for part in range(COMPOSED_FILES):
        numbers = range(part * PROGRAMS_IN_FILE, (part + 1) * PROGRAMS_IN_FILE)
        write_suite(folder / f"composed-{part + 1}.json", map(compose, numbers))


if __name__ == "__main__":
    main()
