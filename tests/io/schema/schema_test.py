"""Holds the job file's schema, its reader and the project's own job files together."""

import copy
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

try:
    import jsonschema
except ImportError:
    print(f"skipped: {sys.executable} has no jsonschema (python3-jsonschema)")
    sys.exit(77)

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[2]
PDLB_RUN = Path(os.environ["PDLB_BINARY_DIR"], "bin/pdlb-run")
SCHEMA_TEXT = (ROOT / "schema/jobs.schema.json").read_text()
SCHEMA = json.loads(SCHEMA_TEXT)
VALIDATOR = jsonschema.Draft7Validator(SCHEMA)


def parse(text):
    strings_or_comments = re.compile(r'("(?:\\.|[^"\\])*")|//[^\n]*|/\*.*?\*/', re.DOTALL)
    return json.loads(strings_or_comments.sub(lambda match: match.group(1) or "", text))


def refusal(path):
    """Settings are checked once the file has been found sound, so an unknown one stops the run just there."""
    result = subprocess.run([PDLB_RUN, path, "--set", "no_such_name=1"], capture_output=True, text=True, check=False)
    assert result.returncode == 2, result.stderr
    return None if "has a parameter 'no_such_name'" in result.stderr else result.stderr


def walk(value, path=()):
    yield path, value
    if isinstance(value, (dict, list)):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from walk(item, (*path, key))


def replaced(document, path, value):
    holder = node = [copy.deepcopy(document)]
    *above, last = (0, *path)
    for key in above:
        node = node[key]
    node[last] = value
    return holder[0]


def key_sets_of_schema():
    return {
        frozenset(node["properties"]) for _, node in walk(SCHEMA) if isinstance(node, dict) and "properties" in node
    }


class Schema(unittest.TestCase):
    def test_is_a_schema_and_the_one_that_the_command_prints(self):
        VALIDATOR.check_schema(SCHEMA)
        self.assertEqual(subprocess.check_output([PDLB_RUN, "--schema"], text=True), SCHEMA_TEXT)

    def test_takes_every_job_file_of_the_project_as_the_reader_does(self):
        for pattern in ("examples/**/*.json", "kernels/**/*.json", "benchmarks/pools/*.json", "tests/io/schema/*.json"):
            paths = [path for path in ROOT.glob(pattern) if not {"out", "build"} & set(path.relative_to(ROOT).parts)]
            self.assertTrue(paths, pattern)
            for path in paths:
                with self.subTest(path):
                    VALIDATOR.validate(parse(path.read_text()))
                    # A sweep over frames needs its stack, which the example's script makes.
                    self.assertRegex(refusal(path) or "", r"^$|cannot read .*/detector/scan\.h5")

    def test_takes_the_example_in_the_manual(self):
        VALIDATOR.validate(parse((ROOT / "docs/job-file.md").read_text().split("```json")[1].split("```")[0]))

    def test_has_the_readers_keys_object_by_object(self):
        source = "".join(path.read_text() for path in (ROOT / "src/io/jobfile").glob("*.cpp"))
        calls = re.findall(r'\.allow_keys\(\s*\{([^}]*)\},\s*"(.*?)"\);', source)
        # "a step" only looks for the nearest key, and the schema has an argument's types as a pattern.
        reader = {frozenset(re.findall(r'"(.*?)"', keys)) for keys, owner in calls if owner != "a step"}
        self.assertEqual(
            {keys & {"local", "struct", "bytes", "sampler"} if "bytes" in keys else keys for keys in reader},
            key_sets_of_schema(),
        )

    def test_refuses_nothing_that_the_reader_takes(self):
        sample = parse((HERE / "every-key.json").read_text())
        self.assertLessEqual(set().union(*key_sets_of_schema()), {path[-1] for path, _ in walk(sample) if path})
        refused = 0
        with tempfile.TemporaryDirectory() as folder:
            shutil.copy(HERE / "cases.csv", folder)
            for path, value in walk(sample):
                unknown_key = [{**value, "unknown": True}] if isinstance(value, dict) else []
                for wrong in [True, 1, "n", ["n"], *unknown_key]:
                    changed = replaced(sample, path, wrong)
                    if VALIDATOR.is_valid(changed):
                        continue
                    refused += 1
                    Path(folder, "jobs.json").write_text(json.dumps(changed))
                    self.assertIsNotNone(refusal(Path(folder, "jobs.json")), f"{path} = {wrong}")
        self.assertGreater(refused, 200)


if __name__ == "__main__":
    unittest.main()
