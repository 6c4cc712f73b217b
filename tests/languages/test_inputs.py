"""C++ beside C, single files of Rust, and what is said about input that cannot be used."""

import subprocess
from pathlib import Path

import pytest

from headrace import c, projects
from tests.c.projects import each_compiler, project, write  # noqa: F401
from tests.cli.running import run
from tests.languages.running import document, names
from tests.tools import require_tool

pytestmark = pytest.mark.usefixtures("project")
MIXED = {
    "include/hooks.h": """\
#ifdef __cplusplus
extern "C" {
#endif
void each_line(void (*visit)(void *, const char *), void *state);
#ifdef __cplusplus
}
#endif
""",
    "include/gate.hpp": "struct Gate { virtual void take(const char *) = 0; };\nGate *pick();\ninline void both() {}\n",
    "src/lines.c": """\
#include <stdlib.h>
#include "hooks.h"
void each_line(void (*visit)(void *, const char *), void *new) { visit(new, getenv("LINE")); }
""",
    "src/shell.cc": """\
#include <stdlib.h>
#include "gate.hpp"
struct Shell : Gate { void take(const char *line) override { both(); system(line); } };
Gate *pick() { return new Shell; }
""",
    "src/main.cpp": """\
#include "gate.hpp"
#include "hooks.h"
static void visit(void *gate, const char *line) { static_cast<Gate *>(gate)->take(line); }
int main() { both(); each_line(visit, pick()); }
""",
}
UNITS = [name for name in MIXED if name.startswith("src/")]


def check_mixed(program):
    graph = program.call_graph()
    assert (program.warnings, graph.unknown_externals, len(graph.find_all("both"))) == ([], [], 1)
    chain = [(each.name, each.language) for each in graph.path("main", "Shell::take")[1:]]
    assert chain == [("each_line", "c"), ("visit", "c++"), ("Shell::take", "c++")]
    (finding,) = program.taint()
    assert (finding.function, finding.file, finding.path[0].file) == ("Shell::take", "src/shell.cc", "src/lines.c")
    assert {each.file for each in program.slice("shell.cc", 3)} >= set(UNITS)


@pytest.mark.usefixtures("each_compiler")
def test_folder_of_c_and_cxx_is_one_program():
    write(MIXED)
    check_mixed(c.load("."))


@pytest.mark.usefixtures("each_compiler")
def test_database_gives_each_language_its_own_flags():
    drivers = ["cc -std=c99", "g++ -std=c++11 -fno-rtti -O2", "c++ -std=gnu++20 -fno-exceptions"]
    entries = [
        {"file": name, "command": f"{driver} -Iinclude -c {name}"} for name, driver in zip(UNITS, drivers, strict=True)
    ]
    write(MIXED | {"compile_commands.json": entries, "src/unlisted.cpp": "#error"})
    check_mixed(c.load("."))


@pytest.mark.parametrize("standard", ["-std=c++17", "-std=c11"])
def test_standard_of_one_language_does_not_stop_the_other(standard):
    write(MIXED)
    check_mixed(c.load(".", flags=[standard]))


def test_bitcode_of_cxx_links_with_sources():
    write(MIXED)
    subprocess.run([require_tool("clang-19"), "-g", "-Iinclude", "-c", "-emit-llvm", "src/shell.cc"], check=True)
    check_mixed(c.load(["shell.bc", "src/lines.c", "src/main.cpp"], flags=["-Iinclude"]))


def test_what_is_left_out_is_named_and_its_functions_are_unknown():
    main = 'extern "C" void spin(), draw(void (*)());\nvoid lost();\nvoid job() {}\n'
    main += "int main() { spin(); draw(job); lost(); }"
    write({"main.cpp": main, "spin.S": "", "view.mm": "", "lost.cpp": "void lost() { nonsense; }"})
    result = run("callgraph", ".")
    assert (result.exit_code, result.stdout) == (2, "")
    assert all(each in result.stderr for each in ("lost.cpp:1", "nonsense", "--keep-going"))

    program = c.load(".", keep_going=True)
    graph = program.call_graph()
    assert program.warnings == ["skipped, since they are not C or C++: spin.S, view.mm"]
    assert ["lost.cpp" in each for each in program.errors] == [True]
    assert (sorted(graph.unknown_externals), graph.unreachable()) == (["draw", "lost", "spin"], [])


def test_rust_file_without_main_is_a_library_of_its_public_functions():
    require_tool("rustc")
    library = (
        "mod inner;\npub fn open() { inner::used() }\n#[inline]\npub fn quick() {}\nfn spare() { let async = 1; }\n"
    )
    write({"my-lib.rs": library, "inner.rs": "pub fn used() {}\n"})
    graph = projects.load("my-lib.rs", edition="2015").call_graph()
    assert names(graph.functions[each] for each in graph.entries) == {"my_lib::open", "my_lib::quick"}
    assert (names(graph.unreachable()), graph.find("used").file) == ({"my_lib::spare"}, "inner.rs")
    assert sorted(each.name for each in Path().iterdir()) == ["inner.rs", "my-lib.rs"]


def test_rust_file_links_with_c_that_is_named_beside_it():
    require_tool("rustc")
    main = 'extern "C" { fn outer(); }\n#[no_mangle]\nextern "C" fn inner() {}\nfn main() { unsafe { outer() } }\n'
    write({"app.rs": main, "glue.c": "void inner(void);\nvoid outer(void) { inner(); }\n"})
    found = document("callgraph", "app.rs", "glue.c", "--path", "main", "inner")
    languages = {each["name"]: each["language"] for each in found["functions"]}
    assert languages == {"app::main": "rust", "outer": "c", "inner": "rust"}


@pytest.mark.parametrize(
    ("files", "arguments", "said"),
    [
        ({}, ["gone.rs"], ["gone.rs", "Check the path"]),
        ({}, ["gone/Cargo.toml"], ["gone/Cargo.toml"]),
        ({"a.rs": 'fn main() { let n: u32 = ""; }'}, ["a.rs"], ["a.rs:1", "E0308"]),
        ({"a.rs": ""}, ["a.rs"], ["No function is defined in a.rs"]),
        ({"a.rs": "fn main() {}"}, ["a.rs", "--edition", "1999"], ["edition"]),
        ({"a.rs": "fn main() {}"}, ["a.rs", "--workspace"], ["Leave out --workspace"]),
        ({"a.cpp": "int main() {}"}, ["a.cpp", "--features", "x"], ["Leave out --features"]),
        ({"a.cpp": "#include <lost.hpp>"}, ["a.cpp"], ["a.cpp", "lost.hpp", "-I"]),
        ({"a.rs": "fn main() {}"}, ["a.rs", "-o", "a.rs"], ["would overwrite an input"]),
        ({"Cargo.toml": "[package"}, ["."], ["Cargo.toml"]),
    ],
)
def test_broken_input_exits_2_with_its_cause(files, arguments, said):
    require_tool("cargo")
    write(files)
    result = run("callgraph", *arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert [each for each in said if each not in result.stderr] == [], result.stderr
    assert "Traceback" not in result.stderr


@pytest.mark.parametrize(("path", "tool"), [("a.rs", "rustc"), (".", "cargo")])
def test_missing_toolchain_is_named(monkeypatch, path, tool):
    write({"a.rs": "fn main() {}", "Cargo.toml": ""})
    monkeypatch.setenv("PATH", "")
    result = run("callgraph", path)
    assert (result.exit_code, tool in result.stderr.lower(), "install" in result.stderr.lower()) == (2, True, True)
