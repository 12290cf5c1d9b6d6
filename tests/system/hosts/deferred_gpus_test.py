"""A worker starts NVIDIA's driver only to open a GPU. The driver here lists a card, and refuses to open it."""

import json
import os
import shutil
import subprocess
import unittest

from host import ADD, BUILD, Host

POCL = "/etc/OpenCL/vendors/pocl.icd"
ON_GPU = {**ADD, "device": "gpu"}
ON_CPU = {**ADD, "device": "cpu"}


@unittest.skipUnless(os.path.exists(POCL), "needs the system's PoCL")
class DeferredGpus(Host):
    def setUp(self):
        super().setUp()
        self.write("vendors/fake.icd", str(BUILD / "tests/libfake_driver.so"))
        shutil.copy(POCL, self.folder / "vendors")
        self.drivers = {
            "OCL_ICD_VENDORS": f"{self.folder}/vendors/",
            "OCL_ICD_FILENAMES": None,
            "FAKE_DRIVER_LOG": self.folder / "log",
            "FAKE_DRIVER_CARD": "Tesla",
            "PDLB_LOG": "info",
        }
        self.run_file([ON_CPU])

    def run_file(self, jobs, **variables):
        """Returns the names of the GPUs, whether the driver was loaded, and what was printed on stderr."""
        self.write("jobs.json", json.dumps(jobs))
        (self.folder / "log").unlink(missing_ok=True)
        command = [BUILD / "bin/pdlb-run", "jobs.json", "--report", "report.json"]
        environment = self.environment({**self.drivers, **variables})
        ended = subprocess.run(command, capture_output=True, text=True, cwd=self.folder, env=environment, timeout=240)
        devices = json.loads((self.folder / "report.json").read_text())["devices"]
        names = [device["name"] for device in devices if device["id"].startswith("gpu")]
        return names, (self.folder / "log").exists(), ended.stderr

    def test_a_short_run_lists_the_gpu_without_its_driver(self):
        # On a busy machine, the job may be so slow to come that the GPU opens meanwhile.
        self.assertIn((["Tesla"], False), (self.run_file([ON_CPU])[:2] for _ in range(20)))

    def test_the_driver_starts_for_a_job_that_needs_it_and_in_the_next_run_at_once(self):
        for is_deferred in True, False:
            names, is_loaded, errors = self.run_file([ON_GPU])
            self.assertEqual((names, is_loaded, "needed after all" in errors), (["Tesla"], True, is_deferred))
            self.assertIn("CL_DEVICE_NOT_AVAILABLE", errors)

    def test_jobs_that_have_become_short_are_soon_run_without_it(self):
        self.run_file([ON_GPU])
        self.assertTrue(self.run_file([ON_CPU])[1])
        self.assertIn(False, (self.run_file([ON_CPU])[1] for _ in range(20)))

    def test_a_card_that_has_changed_is_not_taken_for_the_old_one_and_is_listed_next_time(self):
        self.assertIn("has changed or gone", self.run_file([ON_GPU], FAKE_DRIVER_CARD="Volta")[2])
        self.assertEqual(self.run_file([ON_CPU], FAKE_DRIVER_CARD="Volta")[0], ["Volta"])

    def test_for_many_jobs_or_a_chain_the_driver_starts_at_once(self):
        chain = [{**ON_CPU, "name": "a"}, {**ON_CPU, "name": "b", "after": "a"}]
        for jobs in [{**ON_CPU, "sweep": {"i": {"to": 40}}}], chain:
            names, is_loaded, errors = self.run_file(jobs)
            self.assertEqual((names, is_loaded, "needed after all" in errors), (["Tesla"], True, False))

    def test_the_cpu_runs_jobs_while_the_driver_starts(self):
        first = {**ON_CPU, "name": "a", "buffers": {"a": {"type": "int", "values": [1, 2], "save": "a.npy"}}}
        errors = self.run_file([first, {**ON_GPU, "after": "a"}], FAKE_DRIVER_AWAITS=self.folder / "a.npy")[2]
        self.assertIn("CL_DEVICE_NOT_AVAILABLE", errors)
        self.assertNotIn("after a death", errors)

    def test_other_settings_or_drivers_are_discovered_afresh(self):
        self.assertEqual(self.run_file([ON_CPU], FAKE_DRIVER_CARD="Volta", CUDA_VISIBLE_DEVICES="7")[0], ["Volta"])
        (self.folder / "vendors/fake.icd").unlink()
        self.assertEqual(self.run_file([ON_CPU])[0], [])

    def test_gpus_of_several_makers_are_never_deferred(self):
        for _ in range(2):
            _, is_loaded, errors = self.run_file([ON_GPU], FAKE_DRIVER_CARD=None, CUDA_VISIBLE_DEVICES="7")
            self.assertTrue(is_loaded)
            self.assertNotIn("needed after all", errors)


if __name__ == "__main__":
    unittest.main()
