"""What a release has stored must open whole in every later one.

Each folder of stored/ holds files that one release wrote, beside the inputs that it was given. Never edit them.
"""

import csv
import json
import os
import shutil
import sqlite3
import subprocess
import tempfile
import unittest
from contextlib import closing
from pathlib import Path

BIN = Path(os.environ["PDLB_BINARY_DIR"]) / "bin"
STORED = Path(__file__).resolve().parent / "stored"
TWO_DEVICES = {"POCL_DEVICES": "basic pthread", "PDLB_TREAT_AS_GPU": "cpu1"}


def keys_in(value, path=""):
    """Every key of a JSON value, with the keys above it."""
    if isinstance(value, list):
        return {key for item in value for key in keys_in(item, path)}
    if isinstance(value, dict):
        return {key for name, item in value.items() for key in {path + name, *keys_in(item, f"{path}{name}.")}}
    return set()


def results_in(report):
    return {job["name"]: (job["params"], job["values"]) for job in report["jobs"]}


class FirstRelease(unittest.TestCase):
    maxDiff = None

    def enter(self, name):
        folder = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        self.addCleanup(folder.cleanup)
        self.home = Path(folder.name) / "home"
        self.folder = shutil.copytree(STORED / "d828e1a" / name, Path(folder.name) / name)

    def call(self, command, *arguments, **variables):
        program = self.folder / command if command.startswith("./") else BIN / command
        if command in ("pdlb-cc", "pdlb-train") and not program.exists():
            self.skipTest(f"{command} is not built")
        environment = {**os.environ, **TWO_DEVICES, "PDLB_HOME": str(self.home), **variables}
        done = subprocess.run([program, *arguments], cwd=self.folder, env=environment, capture_output=True, text=True)
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertNotIn("warning", done.stderr)
        return done.stdout

    def json_in(self, name):
        return json.loads((self.folder / name).read_text())

    def rows_in(self, name):
        return list(csv.DictReader((self.folder / name).read_text().splitlines()))

    def run_jobs(self, *options):
        self.call("pdlb-run", "jobs.json", "--report", "new.json", *options)
        return self.json_in("new.json")

    def assert_same_results(self, report):
        results = results_in(report)
        for name, (params, values) in results_in(self.json_in("report.json")).items():
            params.pop("pixel", None)  # Its default now follows the picture.
            self.assertLessEqual(params.items(), results[name][0].items())
            self.assertEqual(results[name][1], values)

    def test_its_journal_skips_what_is_done_and_no_more(self):
        self.enter("study")
        report = self.run_jobs("--resume")
        self.assertEqual([job["status"] for job in report["jobs"]], ["resumed"] * 10)
        self.assert_same_results(report)

        (self.folder / "out/repeat-3.csv").write_text("0,0,0\n0,0,0\n")
        for again in (["repeat-3"], []):
            self.assertEqual([job["name"] for job in self.run_jobs("--resume")["jobs"] if job["attempts"]], again)

    def test_its_job_file_gives_the_same_results_and_reports(self):
        self.enter("study")
        (self.folder / "out").rename(self.folder / "old")
        report = self.run_jobs("--report", "new.csv", "--devices", "cpu0")
        self.assert_same_results(report)
        self.assertLessEqual(keys_in(self.json_in("report.json")), keys_in(report))
        for old in (self.folder / "old").iterdir():
            new = (self.folder / "out" / old.name).read_bytes()
            length = 26 if old.suffix == ".png" else 11 if old.suffix == ".jpg" else None  # Codecs' versions differ.
            self.assertEqual(new[:length], old.read_bytes()[:length], old.name)
        for old, new in zip(self.rows_in("report.csv"), self.rows_in("new.csv"), strict=True):
            for column in old.keys() - {"start_s", "end_s", "factor", "pixel"}:
                self.assertEqual(new[column], old[column], column)

    def test_its_reports_are_replayed_and_read_as_a_table(self):
        self.enter("study")
        self.assertEqual(json.loads(self.call("pdlb-sim", "report.json", "--json"))["jobs"], 10)
        (self.folder / "jobs.json").write_text('[{"name": "{job}", "table": "report.csv", "buffers": {}}]')
        self.assertEqual(results_in(self.run_jobs()).keys(), results_in(self.json_in("report.json")).keys())

    def test_its_history_corrects_predictions(self):
        self.enter("model")
        self.run_jobs("--devices", "cpu0", "--set", "n=1048576")  # Tiny jobs share a batch, which teaches nothing.
        history = self.home / "state/history-1.sqlite"
        # The stored runs are made this machine's, whose device has another key.
        with closing(sqlite3.connect(history)) as own:
            (device,) = own.execute("SELECT device FROM runs").fetchone()
        shutil.copy(self.folder / history.name, history)
        with closing(sqlite3.connect(history)) as stored, stored:
            stored.execute("UPDATE runs SET device = ?", (device,))
        plan = self.run_jobs("--devices", "cpu0", "--dry-run")
        self.assertEqual([job["predicted_basis"] for job in plan["jobs"]], [{"cpu0": "history"}] * 5)

    def test_its_models_predict(self):
        self.enter("model")
        for name in ("linear.model", "forest.model"):
            for job in self.run_jobs("--dry-run", "--model", name)["jobs"]:
                self.assertEqual(set(job["predicted_basis"].values()), {"model"})
                self.assertGreater(min(job["predicted_s"].values()), 0)

    def test_its_measurements_are_all_fitted(self):
        self.enter("model")
        said = self.call("pdlb-train", "fit", "measurements.csv", "-o", "new.model", "--method", "linear")
        self.assertRegex(said, "CPU: 6 measurements .*\nGPU: 6 measurements")

    def test_its_configuration_holds_and_its_load_keeps_its_keys(self):
        self.enter("compiled")
        self.call("pdlb-cc", "-O2", "program.c", "-o", "program")
        printed = self.call("./program", PDLB_OFFLOAD="always", PDLB_CONFIG="pool.json", PDLB_LOAD="new.json")
        self.assertEqual(printed, "35\n")
        old, new = self.json_in("load.json"), self.json_in("new.json")
        self.assertLessEqual(keys_in(old), keys_in(new))
        self.assertEqual([device["id"] for device in new["devices"]], ["cpu0"])
        self.assertEqual([(nest["place"], nest["way"]) for nest in new["nests"]], [("program.c:6", "cpu")])


if __name__ == "__main__":
    unittest.main()
