"""pdlb-cluster, as real ranks under mpirun."""

import os
import re
import signal
import subprocess
import unittest
from collections import Counter

from ranks import PROGRAMS, Json, Ranks, children_of, churn, launch, process_of_rank, sweep

PUBLISHED = "random threshold shortest receiver symmetric above-average stable-symmetric stable-sender"
THEFTS = [f"seas-{victim}{take}" for victim in ("random", "best", "worst") for take in ("", "-doubling")]
METHODS = ["none", "auto", *PUBLISHED.split(), "seas", *THEFTS]
ONE_WORD = {"type": "uint", "shape": 1}


def endless(name: str, **keys: object) -> Json:
    """Until the parameter `gate` is set to 1."""
    return launch(name, "spin", [], {"type": "uint", "values": ["gate"]}, **keys)


class Sharing(Ranks):
    def test_every_method_does_each_job_once_with_the_results_of_one_machine(self) -> None:
        self.write_jobs(
            sweep(16),
            churn("maker-{v}", "100 + v", sweep={"v": [0, 1]}),
            churn("taker-{v}", "200 + v", start="maker-{v}", sweep={"v": [0, 1]}),
            churn("last", 300, after=["job-*", "taker-*"]),
        )
        alone = self.run_on(0, "--out", "alone")
        for method in METHODS:
            with self.subTest(method):
                run = self.run_on(3, "--sharing", method, "--start-on", "0", "--out", method)
                self.assertEqual(run.all_but("done"), {})
                self.assertEqual(Counter(re.findall(r"ran \d+", run.out)), Counter(re.findall(r"ran \d+", alone.out)))
                self.assertEqual(self.journaled(method), self.journaled("alone"))
                self.assertEqual(run.by_name("values"), alone.by_name("values"))
                for result in (self.folder / "alone").glob("*.npy"):
                    self.assertEqual((self.folder / method / result.name).read_bytes(), result.read_bytes())

                nodes, ends = run.by_name("node"), run.by_name("end_s")
                self.assertEqual(set(nodes.values()) == {0}, method == "none")
                self.assertEqual([nodes["maker-0"], nodes["maker-1"]], [nodes["taker-0"], nodes["taker-1"]])
                del ends["last"]
                self.assertGreaterEqual(run.by_name("start_s")["last"], max(ends.values()))

    def test_commands_of_all_ranks_print_whole_and_resume(self) -> None:
        self.write_jobs(
            {"name": "say-{v}", "sweep": {"v": {"to": 6}}, "command": ["sh", "-c", "yes {v} | head -c 1200000"]},
            {"name": "make", "command": ["sh", "-c", "echo 7 > a.csv"], "outputs": "a.csv", "after": "say-*"},
            launch("read", "poke", [0], {"type": "uint", "file": "a.csv"}),
        )
        run = self.run_on(2, "-q", "--sharing", "none")
        blocks = [run.out[start : start + 1200000] for start in range(0, len(run.out), 1200000)]
        self.assertTrue(sorted(blocks) == [f"{v}\n" * 600000 for v in range(6)])
        self.assertEqual({(job["node"], job["exit_code"]) for job in run.report["jobs"][:6]}, {(0, 0), (1, 0)})
        self.assertEqual(self.run_on(2, "--resume").all_but("resumed"), {})

    def test_jobs_that_start_while_they_are_being_recalled_run_once(self) -> None:
        self.write_jobs(
            launch("maker-{v}", "poke", [0], ONE_WORD, sweep={"v": {"to": 1500}}),
            launch(
                "taker-{v}", "poke", [0], {"from": "maker-{v}.a", "expect": {"values": [1]}}, sweep={"v": {"to": 1500}}
            ),
        )
        run = self.run_on(3, "--start-on", "1")
        self.assertEqual(set(run.by_name("attempts").values()), {1})
        self.assertEqual(self.journaled(), sorted(run.by_name("name")))

    def test_pictures_go_out_in_whole_splits(self) -> None:
        picture = {"type": "uchar4", "shape": [10, 10], "save": "in/{v}.png"}
        self.write_jobs({"name": "make-{v}", "sweep": {"v": {"to": 9}}, "buffers": {"a": picture}})
        self.run_on(0)
        self.write_jobs(
            {"name": "{stem}", "each": "in/*.png", "buffers": {"a": {"file": "{path}", "save": "{stem}.npy"}}}
        )
        run = self.run_on(2, "--sharing", "none", "--block-size", "1599")
        self.assertEqual(list(run.by_name("node").values()), [0, 0, 0, 1, 1, 1, 0, 0, 0])

    def test_a_plan_shows_where_jobs_start_and_runs_nothing(self) -> None:
        self.write_jobs(sweep(4), churn("last", 9, after="job-*"))
        run = self.run_on(2, "--dry-run")
        self.assertEqual(run.all_but("planned"), {})
        self.assertEqual([list(times) for times in run.by_name("predicted_s").values()][:2], [["cpu0@0"], ["cpu0@1"]])
        self.assertEqual(sorted(path.name for path in self.folder.iterdir()), ["jobs.json", "k.cl", "report.json"])


class Hosts(Ranks):
    def test_a_hosts_gpu_goes_to_one_rank_and_so_do_the_jobs_that_want_it(self) -> None:
        self.write_jobs({**sweep(6), "device": "gpu"}, churn("nowhere", 9, device="gpu7"))
        run = self.run_on(
            2, "--start-on", "1", "--report", "r.csv", status=1, POCL_DEVICES="basic pthread", PDLB_TREAT_AS_GPU="cpu1"
        )
        devices = {device["id"]: (device["node"], device["jobs"]) for device in run.report["devices"]}
        self.assertEqual(devices, {"cpu0@0": (0, 0), "gpu0@0": (0, 6), "cpu0@1": (1, 0)})
        self.assertIn("asks for device 'gpu7'", run.by_name("error")["nowhere"])
        self.assertRegex((self.folder / "r.csv").read_text(), r"(?s),node,device,.*,0,gpu0@0,")

    def test_a_lone_rank_gets_all_cores_whatever_mpirun_binds_and_a_signal_still_gets_a_report(self) -> None:
        self.write_jobs(churn("first", 1), endless("endless", after="first"), gate=0)
        mpirun = self.start(1)
        self.wait_for(self.journaled)
        rank = process_of_rank(mpirun, 0)
        self.assertEqual(os.sched_getaffinity(children_of(rank)[0]), os.sched_getaffinity(0))
        os.kill(rank, signal.SIGTERM)
        self.assertEqual(self.finish(mpirun, 128 + signal.SIGTERM).all_but("done"), {"endless": "cancelled"})

    def test_a_rank_near_empty_hands_its_queue_back_and_energy_is_reported_where_it_is_known(self) -> None:
        for name, text in {"type": "Battery", "status": "Discharging", "capacity": "4"}.items():
            self.write(f"laptop/class/power_supply/BAT0/{name}", text)
        for name, text in {"name": "package-0", "energy_uj": "7"}.items():
            self.write(f"server/class/powercap/intel-rapl:0/{name}", text)
        self.write_jobs(sweep(6))
        run = self.run_on(["PDLB_SYSFS=server", "PDLB_SYSFS=laptop"])
        self.assertEqual(set(run.by_name("node").values()), {0})
        self.assertIn("rank 1: warning: the battery is down to 4%", run.err)
        server, laptop = run.report["nodes"]
        self.assertEqual((server["battery"], laptop["battery"]["charge"], laptop["retired"]), (None, 0.04, True))
        self.assertEqual([device["energy_j"] for device in run.report["devices"]], [0, "unknown"])

    def test_a_battery_that_runs_down_during_the_run_frees_the_jobs_behind_a_long_one(self) -> None:
        for name, text in {"type": "Battery", "status": "Discharging", "capacity": "50"}.items():
            self.write(f"laptop/class/power_supply/BAT0/{name}", text)
        self.write_jobs(churn("first", 100), endless("endless"), sweep(4), gate=0)
        mpirun = self.start(["A=1", "PDLB_SYSFS=laptop"], "--sharing", "none", "--start-on", "1", "--policy", "fcfs")
        self.wait_for(self.journaled)
        self.write("laptop/class/power_supply/BAT0/capacity", "5")
        self.wait_for(lambda: len(self.journaled()) == 5)
        os.kill(process_of_rank(mpirun, 1), signal.SIGINT)
        run = self.finish(mpirun, 128 + signal.SIGINT)
        self.assertEqual([run.by_name("node")[name] for name in ("first", "job-0", "job-3")], [1, 0, 0])


class Faults(Ranks):
    def test_the_help_does_not_offer_stdin(self) -> None:
        self.assertNotIn("stdin", subprocess.check_output([PROGRAMS / "pdlb-cluster", "--help"], text=True))

    def test_a_crash_fails_alone_and_skips_its_followers_on_any_rank(self) -> None:
        self.write_jobs(
            launch("fatal", "crash", [], ONE_WORD),
            sweep(12),
            churn("follower-{v}", "100 + v", after="fatal", sweep={"v": [0, 1]}),
        )
        run = self.run_on(2, "--start-on", "1", status=1)
        self.assertEqual(run.all_but("done"), {"fatal": "failed", "follower-0": "skipped", "follower-1": "skipped"})
        self.assertIn("needs job 'fatal', which failed", run.by_name("error")["follower-1"])
        self.assertEqual(run.err.count("job 'fatal' failed"), 1)
        self.assertIn("--resume", run.out)
        self.assertNotIn("\x1b", run.out)

    def test_a_killed_rank(self) -> None:
        """It loses no finished job, whatever the number of ranks that resume."""
        self.write_jobs(
            sweep(9),
            churn("maker", 100, after="job-*"),
            endless(
                "endless", after="maker", buffers={"a": {"type": "uint", "values": ["gate"]}, "b": {"from": "maker.a"}}
            ),
            churn("taker", 101, start="maker", after="endless"),
            churn("last", 102, after=["taker", "job-*"]),
            gate=0,
        )
        mpirun = self.start(3)
        self.wait_for(lambda: "maker" in self.journaled())
        os.kill(process_of_rank(mpirun, 2), signal.SIGKILL)
        self.assertNotEqual(self.finish(mpirun, None).status, 0)

        resumed = self.run_on(2, "--resume", "--set", "gate=1")
        self.assertEqual(resumed.all_but("resumed"), {"endless": "done", "taker": "done", "last": "done"})
        alone = self.run_on(0, "--set", "gate=1", "--out", "alone")
        self.assertEqual(resumed.by_name("values"), alone.by_name("values"))
        self.assertEqual(self.run_on(0, "--resume", "--set", "gate=1").all_but("resumed"), {})

    def test_fail_fast_stops_every_rank(self) -> None:
        self.write_jobs(churn("wrong", 0, device="gpu7"), sweep(2000, passes=1e8))
        run = self.run_on(2, "--fail-fast", "--sharing", "none", status=1)
        self.assertGreater(Counter(run.by_name("status").values())["cancelled"], 1500)

    def test_a_wrong_call_is_told_once_and_nothing_runs(self) -> None:
        self.write_jobs(sweep(2))
        calls: list[tuple[int | list[str], list[str], str]] = [
            (2, ["--set", "w=1"], "has a parameter 'w'"),
            (2, ["--start-on", "2"], "there is no rank 2"),
            (["A=1", "OCL_ICD_VENDORS=/nowhere"], [], "rank 1, on "),
        ]
        for ranks, options, advice in calls:
            self.assertEqual(self.run_on(ranks, *options, status=2).err.count(advice), 1)
        self.assertIn("did you mean 'seas-best'", self.run_on(1, "--sharing", "seas-bets", status=2).err)
        self.assertEqual(sorted(path.name for path in self.folder.iterdir()), ["jobs.json", "k.cl"])

    def test_a_rank_that_cannot_see_the_others_runs_nothing(self) -> None:
        self.write_jobs(sweep(2))
        run = self.run_on(["OMPI_COMM_WORLD_SIZE=8"], status=2)
        self.assertIn("is 8, but MPI sees only this rank", run.err)
        self.assertEqual(self.journaled(), [])

    def test_ranks_with_different_jobs_are_refused(self) -> None:
        self.write_jobs(sweep(2))
        self.write("other/jobs.json", "[]")
        self.assertIn("different jobs", self.run_on(["A=1", "--chdir=other"], status=2).err)


if __name__ == "__main__":
    unittest.main()
