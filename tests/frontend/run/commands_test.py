"""Commands as the jobs of pdlb-run and of the library."""

import csv
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

from pool_environment import setUpModule  # noqa: F401

PDLB_RUN = str(Path(os.environ["PDLB_BINARY_DIR"], "bin/pdlb-run"))

# Builds the first .cl file that it finds in kernels/, so that nothing names the file.
BUILDER = """
import ctypes as c, glob
cl = c.CDLL("libOpenCL.so.1")
cl.clCreateContext.restype = cl.clCreateProgramWithSource.restype = c.c_void_p
platform, device = c.c_void_p(), c.c_void_p()
assert cl.clGetPlatformIDs(1, c.byref(platform), None) == 0
assert cl.clGetDeviceIDs(platform, c.c_uint64(0xFFFFFFFF), 1, c.byref(device), None) == 0
context = c.c_void_p(cl.clCreateContext(None, 1, c.byref(device), None, None, None))
source = c.c_char_p(open(min(glob.glob("kernels/*")), "rb").read())
program = c.c_void_p(cl.clCreateProgramWithSource(context, 1, c.byref(source), None, None))
assert cl.clBuildProgram(program, 0, None, None, None, None) == 0
"""


def shell(name, text, **keys):
    return {"name": name, "command": ["sh", "-c", text], **keys}


def pipeline():
    """A command makes a kernel's input, and the kernel that of a program which another command has made."""
    return [
        shell("numbers", "echo 1,2 > a.csv", outputs="a.csv"),
        shell("build", "printf '#!/bin/sh\\ncat b.csv' > tool; chmod +x tool", outputs="tool"),
        {"name": "double", "code": "kernel void k(global int* a) { a[get_global_id(0)] *= 2; }", "kernel": "k",
         "global": 2, "args": ["a"], "buffers": {"a": {"type": "int", "file": "a.csv", "save": "b.csv"}}},
        {"name": "show", "command": ["./tool"], "inputs": "b.csv"},
    ]  # fmt: skip


class Folder(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def write(self, name, text):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(text)
        (self.folder / name).chmod(0o755)

    def read(self, name):
        return (self.folder / name).read_text()

    def write_jobs(self, *jobs):
        self.write("jobs.json", json.dumps(jobs))

    def run_with(self, *arguments, status=0, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "input": "", **options}
        command = [PDLB_RUN, *arguments, "--report", "report.json"]
        run = subprocess.run(command, cwd=self.folder, text=True, timeout=120, check=False, **options)
        self.assertEqual(run.returncode, status, run.stderr)
        if status != 2:
            self.jobs = {job["name"]: job for job in json.loads(self.read("report.json"))["jobs"]}
        return run

    def statuses(self):
        return {name: job["status"] for name, job in self.jobs.items()}

    def rerun(self, *arguments, **options):
        """The jobs that --resume runs again."""
        self.run_with(*(arguments or ["jobs.json"]), "--resume", **options)
        return [name for name, status in self.statuses().items() if status != "resumed"]


class JobFiles(Folder):
    def test_give_a_command_its_words_folder_variables_and_streams(self):
        self.write("work/in", "fed\n")
        self.write_jobs({"name": "a", "params": {"p": {"text": "$(touch x); *"}}, "cwd": "work", "env": {"V": "{p}"},
                         "command": ["sh", "-c", 'cat; echo "$0|$V"; echo e >&2', "{p}"],
                         "stdin": "in", "stdout": "logs/a", "stderr": "logs/a"})  # fmt: skip
        self.run_with("jobs.json", "--out", "out")
        self.assertEqual(self.read("out/logs/a"), "fed\n$(touch x); *|$(touch x); *\ne\n")
        self.assertEqual(self.jobs["a"]["params"], {"p": "$(touch x); *"})

    def test_pass_files_between_the_two_kinds(self):
        self.write_jobs(*pipeline())
        self.assertEqual(self.run_with("jobs.json", "-q").stdout.split(), ["2", "4"])
        self.assertEqual(self.rerun(), [])
        (self.folder / "a.csv").unlink()
        self.assertEqual(self.rerun(), ["numbers", "double", "show"])

    def test_keep_stdout_for_results_when_they_come_from_stdin(self):
        run = self.run_with("-", input="".join(json.dumps(job) + "\n" for job in pipeline()))
        self.assertEqual([json.loads(line)["status"] for line in run.stdout.splitlines()], ["done"] * 4)
        self.assertRegex(run.stderr, r"2\s4")

    def test_fail_a_command_that_lacks_an_input_or_leaves_out_an_output(self):
        self.write_jobs(
            shell("lazy", "true", outputs="result"),
            shell("next", "touch ran", after="lazy"),
            shell("hungry", "touch ran", inputs="gone"),
        )
        self.run_with("jobs.json", status=1)
        self.assertEqual(self.statuses(), {"lazy": "failed", "next": "skipped", "hungry": "failed"})
        self.assertIn("did not make its output", self.jobs["lazy"]["error"])
        self.assertIn("cannot read its input", self.jobs["hungry"]["error"])
        self.assertFalse((self.folder / "ran").exists())

    def test_retry_a_command_that_leaves_out_an_output(self):
        self.write_jobs(shell("late", "if [ -e tried ]; then touch made; fi; touch tried", outputs="made", retries=2))
        self.run_with("jobs.json")
        self.assertEqual(self.jobs["late"]["attempts"], 2)

    def test_print_the_stderr_of_a_failed_command_once(self):
        self.write_jobs(shell("a", "echo one >&2; false"), shell("b", "echo two >&2; false", stderr="log"))
        run = self.run_with("jobs.json", "-q", status=1)
        self.assertEqual([run.stderr.count(word) for word in ("one", "two")], [1, 1], run.stderr)
        self.assertEqual([self.jobs[name]["error"].splitlines()[-1] for name in "ab"], ["one", "two"])

    def test_report_exit_codes_routes_and_words(self):
        self.write_jobs(
            shell("bad", "echo said; echo why >&2; exit 3", retries=1),
            shell("slow", "echo begun; sleep 60", timeout=0.3),
            {"name": "good", "command": ["true", "</script>"], "route": "direct"},
        )
        run = self.run_with("jobs.json", "-q", "--report", "r.csv", "--html", "r.html", "--trace", "t.json", status=1)
        self.assertEqual(sorted(run.stdout.split()), ["begun", "said"])
        self.assertEqual(self.statuses(), {"bad": "failed", "slow": "timeout", "good": "done"})
        self.assertEqual([self.jobs["bad"][key] for key in ("exit_code", "attempts")], [3, 2])
        self.assertEqual([self.jobs["good"][key] for key in ("command", "route")], [["true", "</script>"], "direct"])
        bad, _, row = csv.DictReader(self.read("r.csv").splitlines())
        self.assertTrue(bad["error"].endswith(" why"), bad)
        self.assertEqual([row["command"], row["exit_code"], row["route"]], ["true '</script>'", "0", "direct"])
        self.assertIn(""""true '\\u003c/script>'","0","direct"]""", self.read("r.html"))
        slices = {event["name"]: event["args"] for event in json.loads(self.read("t.json"))["traceEvents"]}
        self.assertEqual(slices["bad"]["exit_code"], 3)

    def test_plan_without_running(self):
        self.write_jobs(*pipeline(), {"buffers": {"b": {"from": "double.a", "report": True}}})
        run = self.run_with("jobs.json", "--dry-run")
        self.assertIn("sh -c 'echo 1,2 > a.csv'", run.stdout)
        self.assertIn("yet to make, such as 'double'", run.stderr)
        self.assertEqual(set(self.statuses().values()), {"planned"})
        self.assertFalse((self.folder / "a.csv").exists())


class Resuming(Folder):
    def test_reruns_a_command_for_each_file_that_it_depends_on(self):
        files = {"bin/tool": "#!/bin/sh\n", "script.sh": "\n", "mesh": "1", "in": "1"}
        for name, text in files.items():
            self.write(name, text)
        self.write_jobs(
            {"name": "bin/tool", "command": ["tool"], "env": {"PATH": f"{self.folder}/first:{self.folder}/bin"}},
            {"name": "script.sh", "command": ["sh", "script.sh"]},
            shell("mesh", "true", inputs="mesh"),
            shell("in", "true", stdin="in"),
            shell("result", "echo 1 > result", outputs="result"),
            shell("log", "echo 1", stdout="log"),
        )
        self.run_with("jobs.json")
        for name in [*files, "result", "log"]:
            self.write(name, self.read(name))
            self.assertEqual(self.rerun(), [], name)
            self.write(name, self.read(name) + "\n")
            self.assertEqual(self.rerun(), [name])
        self.write("first/tool", "#!/bin/sh\n")
        self.assertEqual(self.rerun(), ["bin/tool"])

    def test_reruns_a_command_whose_input_changed_while_it_ran(self):
        self.write("mesh", "1")
        self.write_jobs(shell("a", "echo 2 >> mesh", inputs="mesh"))
        self.run_with("jobs.json")
        self.assertEqual(self.rerun(), ["a"])

    def test_reruns_a_command_whose_kernel_has_changed(self):
        self.write("build.py", BUILDER)
        self.write("kernels/a.cl", "kernel void a(global int* x) { x[0] = 1; }\n")
        self.write("kernels/b.cl", "kernel void b(global int* x) { x[0] = 1; }\n")
        self.write_jobs({"name": "a", "command": [sys.executable, "build.py"]})
        self.run_with("jobs.json")
        self.write("kernels/b.cl", "")
        self.assertEqual(self.rerun(), [])
        self.write("kernels/a.cl", "kernel void a(global int* x) { x[0] = 2; }\n")
        self.assertEqual(self.rerun(), ["a"])


class Lines(Folder):
    def test_print_each_commands_output_whole_and_nothing_else(self):
        self.write("list", "".join(f"yes {word} | head -c 1500000\n" for word in "abcd"))
        run = self.run_with("--commands", "list")
        blocks = [run.stdout[start : start + 1500000] for start in range(0, len(run.stdout), 1500000)]
        self.assertTrue(sorted(blocks) == [f"{word}\n" * 750000 for word in "abcd"])
        self.assertIn("4 jobs: 4 done", run.stderr)

    def test_resume_only_what_is_new_or_failed(self):
        lines = "echo a\necho a\necho b\ntest -e gate\n"
        for source in ("list", "-"):
            (self.folder / "gate").unlink(missing_ok=True)
            self.write("list", lines)
            self.run_with("--commands", source, status=1, input=lines)
            self.write("gate", "")
            self.write("list", edited := "echo a\n" + lines.replace("echo b", "echo c"))
            self.assertEqual(self.rerun("--commands", source, input=edited), ["echo a #3", "echo c", "test -e gate"])

    def test_resume_no_command_that_has_started_again_since_it_was_done(self):
        self.write("list", "cat gate > out\n")
        self.write("gate", "1")
        self.run_with("--commands", "list")
        (self.folder / "gate").unlink()
        self.run_with("--commands", "list", status=1)
        self.write("gate", "2")
        self.assertEqual((self.rerun("--commands", "list"), self.read("out")), (["cat gate > out"], "2"))
        self.assertEqual(self.rerun("--commands", "list"), [])

    def test_resume_watches_the_files_that_a_line_redirects(self):
        self.write("list", (line := "cat < in > ./out") + "\n")
        self.write("in", "1")
        self.run_with("--commands", "list")
        self.assertEqual(self.rerun("--commands", "list"), [])
        for name in "in", "out":
            self.write(name, "2" if name == "in" else "")
            self.assertEqual((self.rerun("--commands", "list"), self.read("out")), ([line], "2"))
        for word in "aba":
            self.write("list", f"echo {word} > out\n")
            self.rerun("--commands", "list")
            self.assertEqual(self.read("out"), f"{word}\n")

    def test_resume_lines_that_share_a_log_or_make_their_own_input(self):
        self.write("old", "")
        lines = [f"echo {word} > log" for word in "abc"] + ["echo d > all", "sleep 0.1; echo e >> all"]
        lines += ["date +%N | tee x; cat < x", "cat < old && rm old", "date +%N > y; cat < y; rm y"]
        self.write("list", "\n".join(lines))
        self.run_with("--commands", "list")
        self.assertEqual(self.rerun("--commands", "list"), [])

    def test_resume_empties_no_file_that_has_been_added_to(self):
        self.run_with("--commands", "-", input=(line := "echo head > table\n"))
        self.write("table", "head\nrow\n")
        self.assertEqual((self.rerun("--commands", "-", input=line), self.read("table")), ([], "head\nrow\n"))

    def test_resume_follows_a_program_behind_cd_through_its_versions(self):
        self.write("list", "(cd case 2>/dev/null; ./solve) > out\n")
        for version in "121":
            self.write("case/solve", f"#!/bin/sh\necho {version}")
            self.rerun("--commands", "list")
            self.assertEqual(self.read("out"), f"{version}\n")
        self.assertEqual(self.rerun("--commands", "list"), [])

    def test_no_stream_or_report_replaces_an_argument(self):
        self.write("a.txt", "kept")
        self.write_jobs({"each": "*.txt", "command": ["sort", "{path}"], "stdout": "{stem}.txt"})
        self.assertIn("over its own input", self.run_with("jobs.json", status=2).stderr)
        (self.folder / "link").symlink_to("a.txt")
        for job in shell("a", "sort link"), shell("a", "cd x; sort a.txt"), shell("a", "true", each="a.*"):
            self.write_jobs({**job, "stdout": "a.txt"})
            self.assertIn("over its own input", self.run_with("jobs.json", status=2).stderr)
        self.write("report.json", "kept")
        self.write("list", "sort report.json\n")
        self.assertIn("report.json", self.run_with("--commands", "list", status=2).stderr)
        self.assertEqual((self.read("a.txt"), self.read("report.json")), ("kept", "kept"))

    def test_start_as_they_arrive_and_print_when_stopped(self):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        with subprocess.Popen([PDLB_RUN, "--commands", "-"], cwd=self.folder, text=True, **pipes) as run:
            self.addCleanup(run.kill)
            print("cat; echo one", file=run.stdin, flush=True)
            self.assertEqual(run.stdout.readline(), "one\n")
            print("echo two; touch started; sleep 60", file=run.stdin, flush=True)
            deadline = time.monotonic() + 60
            while not (self.folder / "started").exists() and time.monotonic() < deadline:
                time.sleep(0.01)
            run.send_signal(signal.SIGINT)
            self.assertEqual((run.stdout.read(), run.wait()), ("two\n", 130))
        self.assertEqual(self.rerun("--commands", "-", input="cat; echo one\n"), [])

    def test_are_not_done_if_their_output_is_lost(self):
        self.write("list", "echo a\n")
        with open("/dev/full", "w") as full:
            self.assertIn("cannot be written", self.run_with("--commands", "list", status=1, stdout=full).stderr)
        self.assertEqual(self.rerun("--commands", "list"), ["echo a"])

    def test_are_refused_beside_what_does_not_fit(self):
        self.write("tool", "#!/bin/sh\n")
        self.write("list", "./tool\n")
        for more, reason in [(["jobs.json"], "not both"), (["--set", "n=1"], "parameter 'n'"),
                             (["--html", "list"], "written over"), (["--html", "tool"], "written over")]:  # fmt: skip
            self.assertIn(reason, self.run_with("--commands", "list", *more, status=2).stderr)


class Library(Folder):
    def submit(self, isolated):
        code = f"""
import json, pdlb, sys
with pdlb.Pool(isolated={isolated}) as pool:
    errors = [str(job.exception() or "") for job in pool.submit_file("jobs.json")]
print(json.dumps(errors), file=sys.stderr)"""
        run = subprocess.run([sys.executable, "-c", code], cwd=self.folder, text=True, capture_output=True, check=True)
        return run.stdout, json.loads(run.stderr.splitlines()[-1])

    def test_runs_commands_in_an_isolated_pool_alone(self):
        self.write_jobs(*pipeline(), shell("lazy", "true", outputs="x"), shell("next", "echo ran", after="lazy"))
        self.assertIn("isolated", self.submit(False)[1][0])
        out, errors = self.submit(True)
        self.assertEqual((out.split(), errors[:4]), (["2", "4"], [""] * 4))
        self.assertIn("did not make its output", errors[4])
        self.assertIn("it needs job 'lazy'", errors[5])


if __name__ == "__main__":
    unittest.main()
