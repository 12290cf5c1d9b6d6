#!/usr/bin/env python3
"""Writes the generated training kernels into a folder, with jobs.json, which runs each of them at eight sizes.

The output is the same on every machine and in every run.
"""

import argparse
import json
from pathlib import Path

from families import FAMILIES
from program import Dice
from sizes import choose_sizes


def generate(folder: Path) -> int:
    """Returns the number of programs."""
    jobs = []
    for family in FAMILIES:
        (folder / family.__name__).mkdir(parents=True, exist_ok=True)
        for program in family(Dice(family.__name__)):
            name = f"{family.__name__}/{program.variant}"
            (folder / f"{name}.cl").write_text(program.source(), encoding="utf-8")
            jobs.append(program.job(name, choose_sizes(program, Dice(name))))
    (folder / "jobs.json").write_text(json.dumps({"version": 1, "jobs": jobs}, indent=1) + "\n", encoding="utf-8")
    return len(jobs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="made if it is missing")
    folder = parser.parse_args().folder
    print(f"{generate(folder)} programs in {folder / 'jobs.json'}")


if __name__ == "__main__":
    main()
