import re
import unittest

from installed import BUILD, SOURCE, Installed, setting

SAXPY = r"^12 14 16 18 on \w+\n$"


class MovedTree(Installed):
    def setUp(self):
        self.examples = self.prefix / "share/doc/pdlb/examples"

    def test_the_command_has_its_workloads_and_its_helper(self):
        self.assertIn("7 done", self.shell("$PREFIX/bin/pdlb-run jobs.json", self.examples))
        self.assertTrue((self.examples / "out/heat.npy").exists())
        self.shell("$PREFIX/bin/pdlb-run --schema | cmp - $PREFIX/share/pdlb/jobs.schema.json")

    def test_a_program_finds_the_platform(self):
        line = f"{BUILD}/tests/sample_program mix 0"
        self.shell(f"echo {line} | $PREFIX/bin/pdlb-run --commands - --report report.json")
        self.assertIn('"route": "shared"', re.sub(r'":\s*', '": ', (self.home / "report.json").read_text()))

    @unittest.skipUnless((BUILD / "bin/pdlb-cluster").exists(), "it needs MPI")
    def test_only_the_cluster_command_links_mpi(self):
        script = "for file in $PREFIX/bin/* libpdlb.so; do [[ $(ldd $file) != *libmpi* ]] || basename $file; done"
        self.assertEqual(self.shell(script, self.libraries), "pdlb-cluster\n")

    def test_find_package_serves_c_and_cpp(self):
        self.shell("cmake -S . -B build -DCMAKE_PREFIX_PATH=$PREFIX", self.examples)
        self.shell("cmake --build build --target saxpy-c saxpy-cpp", self.examples)
        for program in "saxpy-c", "saxpy-cpp":
            self.assertRegex(self.shell(f"PDLB_HOME=build/{program}.home build/{program}", self.examples), SAXPY)

    def test_pkg_config_serves_c_and_cpp_with_no_warning(self):
        flags = "-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Werror $(pkg-config --cflags --libs pdlb)"
        for command in "cc -std=c99 saxpy.c", "c++ -std=c++20 saxpy.cpp":
            script = f"{command} {flags} -Wl,-rpath,$(pkg-config --variable=libdir pdlb) && ./a.out"
            self.assertRegex(self.shell(script, self.examples, PKG_CONFIG_PATH=self.libraries / "pkgconfig"), SAXPY)

    def test_python_finds_the_library(self):
        printed = self.shell("python3 saxpy.py", self.examples, PYTHONPATH=self.packages, PDLB_HOME="python.home")
        self.assertRegex(printed, SAXPY)
        self.assertTrue((self.packages / "pdlb/py.typed").exists())

    def test_the_library_is_versioned_and_exports_just_what_the_header_declares(self):
        self.assertIn("[libpdlb.so.0]", self.shell("readelf --dynamic libpdlb.so", self.libraries))
        exported = self.shell("nm --dynamic --defined-only --format=just-symbols libpdlb.so.0", self.libraries)
        header = "".join((self.prefix / "include/pdlb" / name).read_text() for name in ["pdlb.h", "nest.h"])
        declared = re.findall(r"^(?!static|typedef|struct)\w[\w *]* (pdlb_\w+)[(;]", header, re.MULTILINE)
        self.assertCountEqual(exported.split(), declared)

    def test_nothing_leads_back_to_the_checkout(self):
        text = self.shell("readelf --dynamic libpdlb.so $PREFIX/bin/*; cat cmake/pdlb/* pkgconfig/*", self.libraries)
        for folder in SOURCE, BUILD, self.home / "first":
            self.assertNotIn(f"{folder}/", text)

    def test_inside_another_project_it_adds_only_the_library_and_changes_no_setting(self):
        self.shell(
            f"cmake -S $SOURCE/tests/system/install/parent -B parent -DPDLB_LLVM_CONFIG={setting('PDLB_LLVM_CONFIG')}"
        )
        self.shell("cmake --install parent --prefix parent-prefix")
        self.assertFalse((self.home / "parent-prefix").exists())


if __name__ == "__main__":
    unittest.main()
