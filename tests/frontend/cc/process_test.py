"""A program from pdlb-cc behaves as the plain compiler's does, in all that is not its arrays."""

import json
import platform
import signal
import tempfile
import unittest
from pathlib import Path

from compiling import PDLB_CC, PROGRAMS, SCALE, CompilerTest

LIBRARY = PDLB_CC.parent.parent / "lib"


class Life(CompilerTest):
    """The modes of life.c. They share one build, and one cache of kernels."""

    shared = None

    def setUp(self):
        if Life.shared is None:
            Life.shared = tempfile.TemporaryDirectory()
            self.addClassCleanup(Life.shared.cleanup)
        self.folder = Path(Life.shared.name)
        if not (self.folder / "pooled").exists():
            self.build(PROGRAMS / "life.c", "-pthread")

    def nests(self, mode, way="cpu"):
        return self.run_pooled(self.call("./plain", mode).stdout, mode, PDLB_OFFLOAD=way)

    def ways(self, mode, way="cpu"):
        return [each["way"] for each in self.nests(mode, way)]

    def busy_devices(self, mode):
        self.call("./pooled", mode, PDLB_OFFLOAD="cpu", PDLB_LOAD="busy.json")
        return [each["id"] for each in json.loads((self.folder / "busy.json").read_text())["devices"] if each["busy"]]

    def test_a_signal_with_no_handler_ends_it(self):
        self.call("./pooled", "killed", status=-signal.SIGALRM, PDLB_OFFLOAD="cpu")

    def test_a_handler_may_free_the_arrays_and_exit(self):
        self.assertEqual(self.busy_devices("handler_exits"), ["cpu0"])

    def test_nothing_is_written_after_a_handler_jumps_away(self):
        for way in ["cpu", "gpu"]:
            self.assertEqual(self.ways("handler_jumps", way), [way])

    def test_a_nest_goes_on_after_handlers(self):
        for way in ["cpu", "gpu"]:
            self.assertEqual(self.ways("handler_returns", way), [way])

    def test_all_that_holds_with_a_worker(self):
        for mode in ["handler_jumps", "handler_returns", "cancelled", "small_stack", "shared_gaps"]:
            self.assertEqual({each["process"] for each in self.nests(mode, "worker")}, {"worker"}, mode)
        self.call("./pooled", "killed", status=-signal.SIGALRM, PDLB_OFFLOAD="worker")
        for mode in ["handler_exits", "thread_exits", "main_ends_first"]:
            self.call("./pooled", mode, PDLB_OFFLOAD="worker")

    def test_a_thread_can_be_cancelled(self):
        self.assertEqual(set(self.ways("cancelled")), {"cpu"})

    def test_the_smallest_stack_will_do(self):
        self.assertEqual(self.ways("small_stack"), ["cpu"])

    def test_the_process_ends_with_its_last_thread(self):
        self.assertEqual(self.ways("main_ends_first"), ["cpu"])

    def test_another_thread_may_exit(self):
        self.assertEqual(self.busy_devices("thread_exits"), ["cpu0"])

    def test_another_process_may_write_between_the_elements(self):
        self.assertEqual(self.ways("shared_gaps", "gpu"), ["gpu"])

    def test_one_memory_at_two_addresses_is_an_overlap(self):
        self.assertIn("overlap", self.nests("mapped_twice", "gpu")[0]["reason"])

    def test_it_hears_only_of_its_own_children(self):
        self.assertIn("SIGCHLD", self.nests("counts_children")[0]["reason"])

    def test_only_the_default_arithmetic_is_moved(self):
        self.assertEqual(set(self.ways("arithmetic")), {"cpu"})

    @unittest.skipUnless(platform.machine() == "x86_64", "other processors do not trap")
    def test_a_division_by_zero_is_the_programs_own(self):
        self.assertEqual(self.call("./pooled", "divides", PDLB_OFFLOAD="gpu").stdout, "stopped after 7\n")

    def test_tight_limits(self):
        expected = self.call("./plain", "plain").stdout
        for limit in ["-s 64", "-v 500000", "-f 0", "-n 6"]:
            done = self.call("sh", "-c", f"ulimit {limit} && exec ./pooled plain", PDLB_OFFLOAD="gpu")
            self.assertEqual(done.stdout, expected)


class Symbols(CompilerTest):
    def test_its_own_names_stay_its_own(self):
        own = 'void write(void) { puts("mine"); }\nint read, close = 3;\nint main'
        _, expected = self.build(self.write("own.c", SCALE.replace("int main", own)))
        self.assertEqual([each["way"] for each in self.run_pooled(expected, PDLB_OFFLOAD="cpu")], ["cpu"])
        # Exported, they cannot be hidden from the drivers.
        self.build("own.c", "-rdynamic")
        self.assertEqual(self.run_pooled(expected, PDLB_OFFLOAD="cpu"), [])

    def test_exceptions_are_raised_for_another_file_to_see(self):
        self.write(
            "watch.c",
            "#include <fenv.h>\n#include <stdio.h>\n"
            '__attribute__((destructor)) static void end(void) { printf("%d\\n", !!fetestexcept(FE_OVERFLOW)); }\n',
        )
        _, expected = self.build(self.write("big.c", SCALE.replace("* 3", "* 1.7e308")), more=["watch.c"])
        self.assertTrue(expected.endswith("\n1\n"))
        self.assertIn("exceptions", self.run_pooled(expected, PDLB_OFFLOAD="cpu")[0]["reason"])

    def test_another_thread_keeps_the_sequence_of_rand(self):
        drawing = """#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>
static void* draw(void* sum) {
    for (int i = 0; i < 1000; i++, usleep(1000)) *(unsigned*)sum = *(unsigned*)sum * 31 + rand();
    return NULL;
}
int main(void) {
    unsigned sum = 0;
    pthread_t thread;
    pthread_create(&thread, NULL, draw, &sum);
"""
        text = SCALE.replace("int main(void) {\n", drawing)
        text = text.replace("return 0;", 'pthread_join(thread, NULL);\nprintf("%u\\n", sum);')
        _, expected = self.build(self.write("draw.c", text), "-pthread")
        self.assertEqual([each["way"] for each in self.run_pooled(expected, PDLB_OFFLOAD="cpu")], ["cpu"])
        self.build("draw.c", "-pthread", "-rdynamic")
        self.assertIn("rand", self.run_pooled(expected, PDLB_OFFLOAD="cpu")[0]["reason"])
        self.assertEqual([each["process"] for each in self.run_pooled(expected, PDLB_OFFLOAD="worker")], ["worker"])

    def test_the_environment_stays_as_it_was(self):
        listing = 'for (char** each = environ; *each; each++) if (strncmp(*each, "PDLB", 4)) puts(*each);'
        text = "#include <string.h>\nextern char** environ;\n" + SCALE.replace("return 0;", listing)
        _, expected = self.build(self.write("listing.c", text))
        self.assertEqual([each["way"] for each in self.run_pooled(expected, PDLB_OFFLOAD="cpu")], ["cpu"])

    def test_characters_are_read_and_written_around_a_nest(self):
        copying = 'FILE* in = fopen("letters.c", "r");\nfor (int c; (c = %s(in)) != EOF;) %s(c, stdout);\n'
        text = SCALE.replace("double* a", "{" + copying % ("fgetc", "putc") + "}double* a")
        _, expected = self.build(
            self.write("letters.c", text.replace("return 0", copying % ("getc", "fputc") + "return 0"))
        )
        self.assertNotRegex(self.call("nm", "-D", "pooled").stdout, r"\bf?(get|put)c\b")
        self.assertEqual([each["way"] for each in self.run_pooled(expected, PDLB_OFFLOAD="cpu")], ["cpu"])

    def test_strtok_goes_on_after_a_nest(self):
        text = SCALE.replace("double* a", 'char words[] = "one two";\nputs(strtok(words, " "));\ndouble* a')
        self.write("words.c", "#include <string.h>\n" + text.replace("return 0", 'puts(strtok(NULL, " "))'))
        for options, way in [([], "cpu"), (["-rdynamic"], "original")]:
            _, expected = self.build("words.c", *options)
            self.assertEqual([each["way"] for each in self.run_pooled(expected, PDLB_OFFLOAD="cpu")], [way])
        self.assertEqual([each["process"] for each in self.run_pooled(expected, PDLB_OFFLOAD="worker")], ["worker"])


class EarlierFormats(CompilerTest):
    def test_nests_of_format_1(self):
        """format1.i is what the first pdlb-cc made of the program at its end, with --emit."""
        sources = [PROGRAMS / "format1.i", PROGRAMS / "check.c"]
        self.call("cc", "-O2", "-w", *sources, f"-L{LIBRARY}", f"-Wl,-rpath,{LIBRARY}", "-lpdlb", "-lm", "-o", "pooled")
        expected = self.call("./pooled", PDLB_OFFLOAD="never").stdout
        for way in ["cpu", "gpu"]:
            nests = self.run_pooled(expected, PDLB_OFFLOAD=way)
            self.assertEqual([each["way"] for each in nests], [way, "original", "original"])
            self.assertIn("compile the program again", nests[1]["reason"])


if __name__ == "__main__":
    unittest.main()
