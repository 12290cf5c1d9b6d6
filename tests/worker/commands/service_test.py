"""pdlb-service and pdlb-exec, as a user runs them."""

import json
import os
import random
import re
import signal
import socket
import struct
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

from pool_environment import setUpModule  # noqa: F401

BUILD = Path(os.environ["PDLB_BINARY_DIR"])
SAMPLE = str(BUILD / "tests" / "sample_program")
# The names of PoCL's two devices, before and since its fourth release.
BASIC, PTHREAD = "(basic|cpu-minimal)", "(pthread|cpu-(?!minimal))"


def mixed(seed):
    return "".join(f"{31**3 + (31 * 31 + 31 + 1) * (seed + item)} " for item in range(64))


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "it has not happened"
        time.sleep(0.01)


def is_running(process):
    return os.path.exists(f"/proc/{process}/exe")


class Service(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.sockets = self.folder / "sockets"
        path = f"{BUILD / 'bin'}:{os.environ['PATH']}"
        self.options = {
            "cwd": self.folder,
            "env": {**os.environ, "PATH": path, "PDLB_RUNTIME_DIR": str(self.sockets)},
            "text": True,
        }
        self.addCleanup(self.run_, "pdlb-service", "stop", "--now")

    def run_(self, *words, **options):
        streams = {} if "input" in options else {"stdin": subprocess.DEVNULL}
        return subprocess.run(words, capture_output=True, timeout=120, **self.options, **streams, **options)

    def start(self, *words):
        process = subprocess.Popen(
            words, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **self.options
        )
        self.enterContext(process)
        self.addCleanup(process.kill)
        return process

    def service_in(self, status):
        return int(re.search(r"process (\d+)", status)[1])

    def connect(self):
        (path,) = self.sockets.glob("service-" + "?" * 16)
        connection = self.enterContext(socket.socket(socket.AF_UNIX))
        connection.settimeout(60)
        connection.connect(str(path))
        return connection

    def test_a_program_keeps_its_streams_arguments_and_status(self):
        done = self.run_("pdlb-exec", "sh", "-c", 'cat; echo "$0" >&2; exit 9', "--device", input="in\n")
        self.assertEqual((done.stdout, done.stderr, done.returncode), ("in\n", "--device\n", 9))
        self.assertEqual(self.run_("pdlb-exec", "sh", "-c", "kill -USR1 $$").returncode, -signal.SIGUSR1)
        self.assertEqual(self.run_("pdlb-exec", "./absent").returncode, 127)
        self.assertEqual(self.run_("pdlb-exec", "pdlb-exec", SAMPLE, "mix", "3").stdout, mixed(3))

    def test_the_device_is_the_one_asked_for(self):
        for device, name in (("cpu", BASIC), ("gpu0", PTHREAD)):
            for route in ("shared", "private", "direct"):
                done = self.run_("pdlb-exec", "--device", device, f"--route={route}", SAMPLE, "name", "1")
                self.assertTrue(re.match(name, done.stdout) and done.stdout.endswith(mixed(1)), done)
        wrong = self.run_("pdlb-exec", "--device", "gpu7", "true")
        self.assertEqual(wrong.returncode, 125)
        self.assertIn("cpu0, gpu0", wrong.stderr)

    def test_lost_work_is_never_a_success(self):
        done = self.run_("pdlb-exec", "sh", "-c", f"{SAMPLE} stray 1; true")
        self.assertEqual((done.returncode, done.stdout), (70, ""))
        self.assertIn("kernel 'poke' writes outside", done.stderr)

    def test_signals_reach_the_program(self):
        for number, expected in ((signal.SIGTERM, 5), (signal.SIGKILL, -signal.SIGKILL)):
            process = self.start("pdlb-exec", "sh", "-c", "trap 'exit 5' TERM; echo $$; while :; do sleep 0.01; done")
            program = int(process.stdout.readline())
            process.send_signal(number)
            self.assertEqual(process.wait(60), expected)
            wait_until(lambda program=program: not is_running(program))

    def test_starts_at_once_give_one_service_and_a_stale_socket_is_no_obstacle(self):
        self.assertEqual(self.run_("pdlb-service", "status").returncode, 3)
        earlier = None
        for _ in range(2):
            starts = [self.start("pdlb-service", "start") for _ in range(4)]
            (service,) = {self.service_in(start.communicate(timeout=60)[0]) for start in starts}
            self.assertNotEqual(service, earlier)
            os.kill(service, signal.SIGKILL)
            wait_until(lambda service=service: not is_running(service))
            earlier = service

    def test_status_shows_the_queue_and_stop_lets_it_drain(self):
        count = len(os.sched_getaffinity(0)) + 1
        waiting = [self.start("pdlb-exec", SAMPLE, "ready", str(number)) for number in range(count)]
        wait_until(lambda: re.search(r"waiting +\S*sample_program ready", self.run_("pdlb-service", "status").stdout))
        status = self.run_("pdlb-service", "status").stdout
        self.assertRegex(status, f"(?s)cpu0: {BASIC}.*gpu0: {PTHREAD}.*running for")
        wait_until(lambda: self.run_("pdlb-service", "status").stdout.count("ready") == count)
        self.assertIn("takes no more clients", self.run_("pdlb-service", "stop").stdout)
        (self.folder / "go").touch()
        self.assertEqual([each.communicate(timeout=60)[0] for each in waiting], [mixed(n) for n in range(count)])
        wait_until(lambda: not is_running(self.service_in(status)))

    def test_a_long_pipeline_does_not_wait_for_itself(self):
        stages = ["pdlb-exec head -c 1000000 /dev/zero"] + ["pdlb-exec cat"] * (len(os.sched_getaffinity(0)) + 1)
        self.assertEqual(self.run_("sh", "-c", " | ".join([*stages, "wc -c"])).stdout.strip(), "1000000")

    def test_an_idle_program_gives_way_to_one_that_needs_its_memory(self):
        self.run_("pdlb-service", "start", "--memory", str((40 << 20) + 250000))
        idle = self.start("pdlb-exec", SAMPLE, "ready", "7")
        # This one's state cannot be saved, so it stays. Since it reads a pipe, it takes no core.
        counter = self.start("sh", "-c", f"while [ ! -e go ]; do sleep 0.1; done | pdlb-exec {SAMPLE} count 8")
        self.addCleanup((self.folder / "go").touch)
        wait_until((self.folder / "ready8").exists)
        wait_until((self.folder / "ready7").exists)
        self.assertEqual(self.run_("pdlb-exec", SAMPLE, "leak", "40").returncode, 0)
        (self.folder / "go").touch()
        self.assertEqual(idle.communicate(timeout=60)[0], mixed(7))
        self.assertEqual(counter.communicate(timeout=60)[0], "2 " + mixed(8))

    def test_options_are_not_dropped_for_one_that_runs(self):
        self.run_("pdlb-service", "start")
        again = self.run_("pdlb-service", "start", "--memory", "1M")
        self.assertEqual(again.returncode, 2)
        self.assertIn("running already", again.stderr)

    def test_a_pipe_that_is_only_inherited_does_not_spare_the_wait_for_a_core(self):
        count = len(os.sched_getaffinity(0)) + 1
        launcher = (
            f"from subprocess import Popen; words = ['pdlb-exec', {SAMPLE!r}, 'ready', '1']\n"
            f"for each in [Popen(words) for _ in range({count})]: each.wait()"
        )
        self.addCleanup((self.folder / "go").touch)
        parent = subprocess.Popen(
            ["/usr/bin/python3", "-c", launcher], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, **self.options
        )
        wait_until(lambda: "waiting: 1" in self.run_("pdlb-service", "status").stdout)
        (self.folder / "go").touch()
        parent.communicate(timeout=60)

    def test_it_ends_when_idle(self):
        service = self.service_in(self.run_("pdlb-service", "start", "--idle", "0.2").stdout)
        wait_until(lambda: not is_running(service))
        self.assertEqual([path.name for path in self.sockets.iterdir() if path.is_socket()], [])

    def test_another_version_is_refused_and_damaged_messages_harm_nothing(self):
        service = self.service_in(self.run_("pdlb-service", "start").stdout)

        def framed(message):
            return struct.pack("<Q", len(message)) + message

        connection = self.connect()
        connection.sendall(framed(struct.pack("<II", 999, 3) + b"9.9"))
        self.assertRegex(connection.recv(4096), rb"protocol 999.*pdlb-service stop")
        generator = random.Random(1)
        for _ in range(200):
            with self.connect() as connection:
                junk = bytes([generator.randrange(3)]) + generator.randbytes(generator.randrange(60))
                connection.sendall(framed(struct.pack("<II", 1, 0)) + framed(b"\0\0") + framed(junk))
        self.assertEqual(self.run_("pdlb-exec", SAMPLE, "mix", "2").stdout, mixed(2))
        self.assertEqual(self.service_in(self.run_("pdlb-service", "status").stdout), service)

    def test_a_folder_that_others_can_open_is_refused(self):
        self.sockets.mkdir()
        self.sockets.chmod(0o755)
        self.assertIn("only you can open", self.run_("pdlb-service", "start").stderr)

    @unittest.skipUnless(os.geteuid() == 0, "only root can be another user")
    def test_another_user_gets_nothing(self):
        self.run_("pdlb-service", "start")
        (path,) = self.sockets.glob("service-" + "?" * 16)
        for each in (self.folder, self.sockets, path):
            each.chmod(0o777)
        self.addCleanup(self.sockets.chmod, 0o700)
        client = f"import socket; s = socket.socket(socket.AF_UNIX); s.connect({str(path)!r}); print(s.recv(1))"
        self.assertEqual(self.run_("/usr/bin/python3", "-c", client, user=65534).stdout, "b''\n")

    def test_pdlb_run_uses_it_if_it_runs_and_never_starts_it(self):
        (self.folder / "ready.json").write_text(
            json.dumps({"jobs": [{"name": "mine", "command": [SAMPLE, "ready", "1"]}]})
        )
        (self.folder / "go").touch()
        self.assertIn(mixed(1), self.run_("pdlb-run", "ready.json").stdout)
        self.assertEqual(self.run_("pdlb-service", "status").returncode, 3)
        for name in ("go", "ready1"):
            (self.folder / name).unlink()
        self.run_("pdlb-service", "start")
        run = self.start("pdlb-run", "ready.json")
        wait_until((self.folder / "ready1").exists)
        self.assertRegex(self.run_("pdlb-service", "status").stdout, r"running for .* mine")
        (self.folder / "go").touch()
        self.assertIn(mixed(1), run.communicate(timeout=60)[0])

    def test_jobs_of_kernels_borrow_its_worker_which_is_replaced_after_a_timeout(self):
        def job_file(body, **more):
            job = {
                "code": f"kernel void k(volatile global int* a) {{ {body} }}",
                "buffers": {"a": {"type": "int", "shape": [1], "fill": 0, "save": "a.csv"}},
                "kernel": "k",
                "global": [1],
                "args": ["a"],
            }
            (self.folder / "jobs.json").write_text(json.dumps({"jobs": [{**job, **more}]}))
            done = self.run_("pdlb-run", "jobs.json")
            return done, re.findall(r"borrowed pdlb-worker\[(\d+)", done.stderr)

        self.options["env"]["PDLB_LOG"] = "info"
        self.run_("pdlb-service", "start")
        runs = [job_file(f'a[0] = {value}; printf("said {value}\\n");') for value in (4, 5)]
        self.assertEqual([re.findall(r"said \d", done.stdout) for done, _ in runs], [["said 4"], ["said 5"]])
        self.assertEqual((self.folder / "a.csv").read_text().strip(), "5")
        (first,) = {worker for _, (worker,) in runs}
        endless, workers = job_file("while (a[0] == 0);", timeout=0.3)
        self.assertEqual((endless.returncode, workers), (1, [first]))
        self.assertFalse(is_running(first))
        done, (second,) = job_file("a[0] = 6;")
        self.assertEqual(done.returncode, 0)
        self.assertNotEqual(second, first)
        # A worker with other limits than the caller's would not do the same.
        limited = self.run_("sh", "-c", "umask 077; rm a.csv; pdlb-run jobs.json")
        self.assertIn("pdlb-service is not used", limited.stderr)
        self.assertEqual((self.folder / "a.csv").stat().st_mode & 0o777, 0o600)

    def test_commands_die_with_pdlb_run(self):
        line = "sleep 1000 & echo $! > draft; mv draft child; wait"
        (self.folder / "jobs.json").write_text(json.dumps({"jobs": [{"command": ["sh", "-c", line]}]}))
        run = self.start("pdlb-run", "jobs.json")
        wait_until((self.folder / "child").exists)
        run.kill()
        wait_until(lambda: not is_running(int((self.folder / "child").read_text())))


if __name__ == "__main__":
    unittest.main()
