"""pdlb-sim on invented clusters. Its clock is virtual and its seeds are fixed, so nothing here is timed."""

import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path
from xml.etree import ElementTree

SIM = Path(os.environ["PDLB_BINARY_DIR"], "bin/pdlb-sim")


def sim(words: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run([SIM, *words.split()], capture_output=True, text=True)


def study(words: str, figure: str) -> list[float]:
    return [row[figure] for row in json.loads(sim(words + " --json").stdout)["results"]]


class Studies(unittest.TestCase):
    def test_with_no_sharing_each_node_is_an_mm1_queue(self) -> None:
        responses = study("--nodes 10 --sharing none --load 0.3,0.6,0.8 --jobs 500000 --job-time 2", "response_s")
        for response, theory in zip(responses, [2 / 0.7, 5, 10], strict=True):
            self.assertAlmostEqual(response / theory, 1, delta=0.05)

    def test_senders_win_under_light_load_and_receivers_under_heavy_load(self) -> None:
        methods = "threshold,receiver,stable-sender"
        responses = study(f"--nodes 20 --sharing {methods} --load 0.3,0.9 --jobs 10000", "response_s")
        (sender_light, sender_heavy), (receiver_light, receiver_heavy) = responses[0:2], responses[2:4]
        self.assertLess(sender_light, receiver_light)
        self.assertLess(receiver_heavy, sender_heavy)
        self.assertLess(responses[5], sender_heavy)

    def test_auto_keeps_unequal_nodes_busy_wherever_the_jobs_start(self) -> None:
        for sources in (1, 200):
            words = f"--nodes 200 --spread 10 --jobs 100000 --noise 0.3 --sources {sources} --sharing auto,none"
            auto, none = study(words, "efficiency")
            self.assertGreater(auto, 0.9)
            self.assertLess(none, 0.3)

    def test_messages_take_time_from_jobs(self) -> None:
        free, costly = (
            study(f"--nodes 2 --jobs 1000 --sharing none --message-cost {cost}", "makespan_s") for cost in (0, 1)
        )
        self.assertAlmostEqual(costly[0] - free[0], 500, delta=50)

    def test_handing_back_saves_jobs_from_empty_batteries(self) -> None:
        words = "--nodes 30 --spread 4 --battery 1000 --job-time 10 --jobs 1200 --sharing none --battery-reserve"
        self.assertLess(study(words + " 5", "lost")[0], study(words + " 0", "lost")[0] / 2)

    def test_an_overloaded_cluster_is_called_unstable_and_plotted(self) -> None:
        with tempfile.TemporaryDirectory() as folder:
            words = f"--nodes 8 --sources 1 --jobs 5000 --sharing none,auto --load 0.05,0.9 --svg {folder}/p.svg"
            self.assertEqual(study(words, "unstable"), [False, True, False, False])
            self.assertLessEqual(
                {"none", "auto", "load"}, set(ElementTree.parse(f"{folder}/p.svg").getroot().itertext())
            )

    def test_a_wrong_call_names_its_fix(self) -> None:
        for words, advice in {
            "--nodes 2 --sharing reciever": "did you mean 'receiver'",
            "--nodes 2 --svg p.svg": "--load 0.5,0.7,0.9",
            "--nodes 5000": "from 1 to 4096",
            "--nodes 2 --load nan": "--load",
            "--sharing auto": "--nodes",
            "": "name a trace",
        }.items():
            result = sim(words)
            self.assertEqual(result.returncode, 2, words)
            self.assertIn(advice, result.stderr)


if __name__ == "__main__":
    unittest.main()
