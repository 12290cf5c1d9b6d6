"""pdlb-cc takes what build systems pass to a C compiler."""

import shutil
import unittest

from compiling import PDLB_CC, PROGRAMS, SCALE, CompilerTest


class BuildSystems(CompilerTest):
    def setUp(self):
        super().setUp()
        self.write("scale.c", SCALE)
        for name in ["check.c", "check.h"]:
            shutil.copy(PROGRAMS / name, self.folder)

    def shell(self, command, compiler=PDLB_CC):
        return self.call("sh", "-ec", command, CC=str(compiler))

    def has_nest(self, program):
        config = self.write("none.json", '{"devices": []}')
        return "in all" in self.call(program, PDLB_OFFLOAD="always", PDLB_CONFIG=config, PDLB_LOAD="live").stderr

    def outcome(self, command, compiler):
        """What a command prints, the files that it leaves, and the text of those that list dependencies."""
        self.shell("rm -rf out; mkdir out; cp *.c *.h out")
        done = self.shell("cd out; " + command, compiler)
        files = {each.name: each.read_text() if each.suffix == ".d" else "" for each in (self.folder / "out").iterdir()}
        return done.stdout, done.stderr, files

    def test_side_files_and_messages_are_the_plain_compilers(self):
        for command in [
            "$CC -O2 -MMD scale.c check.c -o prog",
            "$CC -O2 -MD -MP -MF all.d -MT -c -MQ '$x' -pipe scale.c check.c -Xlinker -S",
            "$CC -O2 -Wp,-MMD,k.d -save-temps -fstack-usage -g3 -c scale.c",
            "DEPENDENCIES_OUTPUT=all.d $CC -O2 scale.c check.c",
            "$CC -O2 -Wp,-MMD,k.d,-Dmain=work -c scale.c; nm scale.o | grep -c ' T work'",
            "$CC -O2 scale.c check.c -Wl,--print-memory-usage",
            "$CC -O2 -MMD -S scale.c check.c",
            "$CC -MM scale.c; $CC -E -P scale.c; $CC -dumpversion; $CC -print-file-name=libm.so",
            "$CC -O2 check.h; $CC -O2 -x c-header check.h -o other.gch",
        ]:
            self.assertEqual(self.outcome(command, PDLB_CC), self.outcome(command, "cc"), command)

    def test_each_way_to_name_a_source_gets_kernels(self):
        self.write("words", "-c 'scale.c'\n-o \"an object.o\"")
        for command in [
            "$CC @words; $CC 'an object.o' check.c",
            "$CC -x c - -x none check.c < scale.c",
            "cp scale.c scale.txt; $CC --language=c scale.txt check.c --output a.out",
            "$CC -S -o - scale.c > scale.s; $CC scale.s check.c",
            "$CC -flto -fPIC -shared -Dmain=work scale.c -o libwork.so; echo 'int work(void); "
            "int main(void) { return work(); }' | $CC -xc - check.c -L. -lwork -Wl,-rpath,.",
        ]:
            self.shell("rm -f a.out; " + command)
            self.assertTrue(self.has_nest("./a.out"), command)

    def test_text_is_converted_once(self):
        (self.folder / "latin.c").write_bytes(SCALE.replace('"a"', '"grün"').encode("latin-1"))
        self.shell("$CC -finput-charset=latin1 latin.c check.c")
        self.assertTrue(self.has_nest("./a.out"))
        self.assertIn("grün", self.call("./a.out").stdout)

    def test_a_mapped_folder_leaves_no_trace(self):
        for folder in ["one", "two"]:
            self.shell(
                f"mkdir {folder}; cp scale.c check.h {folder}; cd {folder}; "
                '$CC -g -ffile-prefix-map="$PWD"=. -c "$PWD/scale.c"'
            )
        self.shell("cmp one/scale.o two/scale.o; $CC one/scale.o check.c")
        self.assertTrue(self.has_nest("./a.out"))

    def test_an_object_with_nests_links_statically(self):
        with (self.folder / "scale.c").open("a") as source:
            source.write("struct s { int n; double* a; };\n")
            source.write("void clear(struct s* s) { for (int i = 0; i < s->n; i++) s->a[i] = 0; }\n")
        self.shell("$CC -c scale.c; $CC -static scale.o check.c -o pooled; cc scale.c check.c -o plain")
        self.assertEqual(self.call("./pooled").stdout, self.call("./plain").stdout)

    def test_the_version_names_both_compilers(self):
        own, host = self.call(PDLB_CC, "--version").stdout.split("\n", 1)
        self.assertRegex(own, r"^pdlb-cc \d")
        self.assertEqual(host, self.call("cc", "--version").stdout)

    def test_cmake(self):
        self.write(
            "CMakeLists.txt",
            "cmake_minimum_required(VERSION 3.16)\nproject(scale C)\nadd_library(check STATIC check.c)\n"
            "add_executable(scale scale.c)\ntarget_link_libraries(scale check)\n",
        )
        self.shell("cmake -S . -B build -DCMAKE_BUILD_TYPE=Release; cmake --build build")
        self.assertTrue(self.has_nest("build/scale"))


if __name__ == "__main__":
    unittest.main()
