"""pdlb-cluster on hosts that reach each other only over TCP, and whose links drop."""

import fcntl
import os
import signal
import subprocess
import sys
import time
import unittest

from hosts import Hosts, ip, why_no_hosts
from ranks import Json, Run, churn, sweep

WAIT = 'until [ -e "$0" ]; do sleep 0.02; done'


def shell(name: str, script: str, argument: str = "", **keys: object) -> Json:
    return {"name": name, "command": ["sh", "-c", script, argument], **keys}


def on_each_rank(name: str, script: str, argument: str, **keys: object) -> Json:
    """With no sharing, job N goes to rank N. It marks its start, and later notes that it has finished."""
    script = f"touch {name}-{{v}}.started; {script}; echo {name}-{{v}} | tee -a finished"
    return shell(name + "-{v}", script, argument, sweep={"v": {"to": 3}}, **keys)


class Links(Hosts):
    def wait_for_starts(self, name: str) -> None:
        self.wait_for(lambda: len(list(self.folder.glob(f"{name}-*.started"))) == 3)

    def test_kernels_and_commands_move_between_hosts(self) -> None:
        # None of these ends until every host has one, and all start on node0.
        meet = "touch $(hostname).met; for each in 0 1 2; do until [ -e node$each.met ]; do sleep 0.02; done; done"
        self.write_jobs(
            sweep(24, passes=2e7),
            churn("taker", 100, start="job-0"),
            shell("say-{v}", meet + "; hostname > {v}.host; yes {v} | head -c 1200000", after="job-*", timeout=30,
                  sweep={"v": {"from": 10, "to": 10 + 2 * len(os.sched_getaffinity(0)) + 8}}),
        )  # fmt: skip
        run = self.run_on(3, "-q", "--start-on", "0", "--sharing", "receiver")
        self.assertEqual(run.all_but("done"), {})
        self.assertEqual([node["host"] for node in run.report["nodes"]], list(self.HOSTS))
        kernels = [job for job in run.report["jobs"] if job["name"].startswith("job-")]
        self.assertTrue(any(job["node"] != 0 and job["moves"] > 0 for job in kernels))
        nodes = {name[4:]: node for name, node in run.by_name("node").items() if name.startswith("say-")}
        self.assertEqual(set(nodes.values()), {0, 1, 2})
        for v, node in nodes.items():
            self.assertEqual((self.folder / f"{v}.host").read_text(), f"node{node}\n")
            self.assertTrue(f"{v}\n" * (1200000 // (len(v) + 1)) in run.out, v)
        self.assertGreater(self.bytes_sent_to_ranks("node2"), 1200000)

        self.write_jobs(sweep(24, passes=2e7), churn("taker", 100, start="job-0"))
        for name, values in self.run_on(0, "--out", "alone").by_name("values").items():
            self.assertEqual(run.by_name("values")[name], values)
            saved = [(self.folder / out / f"{name}.npy").read_bytes() for out in (".", "alone")]
            self.assertEqual(*saved)

    def drop_links(self, *nets: str) -> subprocess.Popen[str]:
        """Those of node2. On each rank, one command has ended before, one ends just after, and one goes on."""
        if len(os.sched_getaffinity(0)) < 2:
            self.skipTest("each rank needs two cores, to run two commands at once")
        self.write_jobs(
            on_each_rank("before", "true", ""),
            on_each_rank("during", WAIT, "dropped", after="before-*"),
            on_each_rank("endless", '[ -e "$0" ] || (sleep 600 & sleep 600)', "mended", after="before-*"),
            churn("last", 1, after=["during-*", "endless-*"]),
        )
        mpirun = self.start(3, "--sharing", "none", "--rank-timeout", "2")
        self.wait_for_starts("during")
        self.wait_for_starts("endless")
        self.set_links("node2", "down", *nets)
        self.write("dropped", "")
        return mpirun

    def wait_until_ranks_are_gone(self) -> None:
        """With their workers and commands. Only mpirun's daemons may be left."""
        self.wait_for(lambda: all("orted" in line for host in self.HOSTS for line in self.processes_on(host).values()))

    def check_loss_and_resume(self, lost: Run, ranks: int) -> None:
        self.assertRegex(lost.err, r"rank 2 on node2 has not answered rank 0 on node0 for 2 s .* --resume")
        undone = ["during-2", "endless-0", "endless-1", "endless-2", "last"]
        self.assertEqual(lost.all_but("done"), dict.fromkeys(undone, "cancelled"))

        self.write("mended", "")
        resumed = self.run_on(ranks, "--resume")
        self.assertEqual(resumed.all_but("resumed"), dict.fromkeys(undone[1:], "done"))
        commands = [f"{name}-{v}" for name in ("before", "during", "endless") for v in range(3)]
        self.assertEqual(sorted((self.folder / "finished").read_text().split()), commands)
        self.assertEqual(sorted(line for line in (lost.out + resumed.out).splitlines() if line in commands), commands)
        self.assertEqual(list(self.folder.glob("*.journal.*")), [])

    def test_the_ranks_link_drops(self) -> None:
        lost = self.finish(self.drop_links("ranks"), 1)
        self.wait_until_ranks_are_gone()
        self.set_links("node2", "up", "ranks")
        self.check_loss_and_resume(lost, ranks=0)

    def test_mpiruns_link_drops_too(self) -> None:
        # mpirun outlasts the ranks until TCP gives its connection up, which takes 15 minutes by default.
        ip("netns", "exec", f"{self.prefix}-switch", "sh", "-c", "echo 2 > /proc/sys/net/ipv4/tcp_retries2")
        lost = self.finish(self.drop_links("ranks", "launch"), 1)
        self.wait_until_ranks_are_gone()
        self.set_links("node2", "up", "ranks", "launch")
        self.check_loss_and_resume(lost, ranks=3)

    def test_ranks_that_are_suspended_or_blocked_are_not_lost(self) -> None:
        self.write_jobs(on_each_rank("say", WAIT + "; yes {v} | head -c 2000000", "continued"))
        # Rank 0 prints to a pipe of its own, since mpirun would take all that it is given.
        os.mkfifo(self.folder / "pipe")
        self.launcher += ["-n", "3", "sh", "-c", '[ $(hostname) != node0 ] || exec > pipe; exec "$@"', "sh"]
        journal = self.enterContext((self.folder / "jobs.journal").open("w"))
        fcntl.flock(journal, fcntl.LOCK_EX)
        mpirun = self.launch([*self.launcher, *self.cluster_command("-q", "--sharing", "none", "--rank-timeout", "1")])
        with (self.folder / "pipe").open() as pipe:
            # Rank 0 keeps the others waiting at the start, as it does while it reads files for --resume.
            self.assertTrue(mpirun.stderr and any("waiting for another run" in line for line in mpirun.stderr))
            time.sleep(1.3)
            journal.close()
            self.wait_for_starts("say")
            lines = [entry for host in self.HOSTS for entry in self.processes_on(host).items()]
            ranks = [process for process, line in lines if line.startswith(self.cluster_command()[0])]
            self.assertEqual(len(ranks), 3)
            # Each leaves the others' heartbeats unanswered for a moment, before they stop and after they go on.
            for number, order, pause_s in ((signal.SIGSTOP, ranks, 1.2), (signal.SIGCONT, ranks[::-1], 0)):
                for rank in order:
                    os.kill(rank, number)
                    time.sleep(0.16)
                time.sleep(pause_s)
            self.write("continued", "")
            printed = pipe.read(1)
            time.sleep(1.3)
            printed += pipe.read()
        self.assertEqual(self.finish(mpirun).all_but("done"), {})
        self.assertEqual(len(printed), 3 * len("0\n" * 1000000 + "say-0\n"))


if __name__ == "__main__":
    if reason := why_no_hosts():
        print("Skipped, as network namespaces cannot be made:", reason)
        sys.exit(77)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # It fails the test under way, whose cleanups then run.
    unittest.main()
