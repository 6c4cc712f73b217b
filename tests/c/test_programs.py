"""Which units make up the program, when a build has more than one, or has built them itself."""

import subprocess
from pathlib import Path

import pytest

from headrace import c
from headrace.c.archives import members
from headrace.errors import InputError
from headrace.llvm.bitcode import read_unit
from headrace.llvm.symbols import spellings
from tests.c.projects import write
from tests.cli.running import run
from tests.tools import require_tool

MAIN = "void lib(void);\nint main(void) { lib(); }\n"
CONSTRUCTOR = "__attribute__((constructor)) static void {}(void) {{}}\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """The cache stays the session's, which has the kernels."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HEADRACE_CLANG", require_tool("clang-19"))


def functions(program):
    return sorted(each.name for each in program.call_graph().functions if not each.external)


@pytest.mark.parametrize(
    ("commands", "expected", "warns"),
    [
        (["cc -DF=f -DG=g", "cc -DF=f -DG=g -fPIC -DPIC"], "f g", False),
        (["cc -DF=f -DG=g", "cc -DF=f16 -DG=g16"], "f f16 g g16", False),
        (["cc -DF=f -DG=g", "cc -DF=f -DG=g -DN=2"], "f g", True),
        (["cc -DF=f -DG=g", "cc -DF=f -DG=g16"], "f f g g16", True),
    ],
)
def test_file_that_is_compiled_twice_links(commands, expected, warns):
    write({"a.c": "#ifndef N\n#define N 1\n#endif\nint F(void) { return N; }\nint G(void) { return F(); }"})
    write({"compile_commands.json": [{"file": "a.c", "command": each} for each in commands]})
    program = c.load(".")
    assert functions(program) == expected.split()
    assert any("more than once" in each for each in program.warnings) == warns


def test_map_path_reads_a_database_from_a_container():
    write(
        {"app/a.c": "void mapped(void) {}", "build/compile_commands.json": [{"file": "/no mount/a.c", "command": "cc"}]}
    )
    assert "mapped" in run("callgraph", "build", "--map-path", "/no mount=app").stdout
    assert "maps nothing" in run("callgraph", "build", "--map-path", "/no mount=gone").stderr


def test_main_takes_overrides_and_constructors_but_not_another_programs():
    write(
        {
            "app/main.c": "__attribute__((weak)) void lib(void) {}\n__attribute__((weak)) void hook(void);\n"
            "int main(void) { lib(); if (hook) hook(); }",
            "app/strong.c": "void leaf(void);\nvoid lib(void) { leaf(); }",
            "app/tool.c": "void helper(void);\nint main(void) { helper(); }",
            "app/helper.c": "void helper(void) {}\n" + CONSTRUCTOR.format("of_tool"),
            "lib/leaf.c": "void leaf(void) {}",
            "lib/hook.c": "void hook(void) {}",
            "lib/plugin.c": CONSTRUCTOR.format("plugin"),
            "tests/main.c": "int main(void) {}",
            "tests/case.c": CONSTRUCTOR.format("of_tests"),
        }
    )
    assert functions(c.load(".", main="app/main.c")) == ["hook", "leaf", "lib", "main", "plugin"]


def test_several_mains_are_reported_before_the_rest_is_compiled():
    write({"a.c": MAIN, "b.c": MAIN, "lib.c": "void lib(void) {}"})
    steps = []
    with pytest.raises(InputError, match=r"2 units define `main`: a\.c, b\.c"):
        c.load(".", progress=lambda *step: steps.append(step))
    assert steps[-1] == ("Compiling", 2, 3)
    write({"b.c": f"#ifdef TEST\n{MAIN}#endif"})
    assert functions(c.load(".")) == ["lib", "main"]


def test_variable_that_two_units_define_suggests_fcommon():
    write({"a.c": "int shared;", "b.c": "int shared;"})
    with pytest.raises(InputError, match="-fcommon"):
        c.load(".")
    c.load(".", flags=["-fcommon"])


@pytest.mark.parametrize("form", ["--format=gnu", "--format=bsd", "--thin"])
def test_archive_of_bitcode_gives_what_the_program_needs(form):
    write({"main.c": MAIN, "a_rather_long_name.c": "void lib(void) {}", "spare.c": "void spare(void) {}", "s.s": ""})
    subprocess.run(["clang-19", "-g", "-flto=thin", "-c", *map(str, Path().glob("*.[cs]"))], check=True)
    subprocess.run(
        [require_tool("llvm-ar-19"), form, "rcs", "x.a", "a_rather_long_name.o", "spare.o", "s.o"], check=True
    )
    program = c.load(["main.o", "x.a"])
    assert functions(program) == ["lib", "main"]
    assert "x.a(s.o)" in program.warnings[0]
    assert functions(c.load("x.a")) == ["lib", "spare"]
    with pytest.raises(InputError, match=r"s\.o holds no LLVM bitcode.*-flto"):
        c.load("s.o")
    with pytest.raises(InputError, match=r"cut short|damaged"):
        list(members(Path("x.a").read_bytes()[:-9]))


@pytest.mark.parametrize(
    ("layout", "symbol", "plain"),
    [
        ("m:o", r"\01_system", "system"),
        ("m:o", r"\01_fopen$DARWIN_EXTSN", "fopen"),
        ("m:o", r"\01__exit", "_exit"),
        ("m:e", r"\01_exit", "_exit"),
        ("m:w", "__mingw_sscanf", "sscanf"),
        ("m:w", "_popen", "popen"),
        ("m:w", "_stat64i32", "stat"),
        ("m:x", r"\01_recv@16", "recv"),
    ],
)
def test_names_of_other_systems_are_known(layout, symbol, plain):
    (read,) = read_unit("a.ll", f'target datalayout = "e-{layout}"\ndeclare void @"{symbol}"()'.encode()).symbols
    assert spellings(read.name)[-1] == plain


def test_sites_that_share_their_targets_share_one_list():
    targets = "".join(f"static void *t{n}(void *given) {{ return given; }}\n" for n in range(20))
    table = f"void *(*table[])(void *) = {{{', '.join(f't{n}' for n in range(20))}}};\n"
    sites = "".join(f"int v{n}; void *p{n}; void s{n}(int i) {{ p{n} = table[i](&v{n}); }}\n" for n in range(20))
    write({"a.c": f"{targets}static {table}{sites}"})
    graph = c.load("a.c").call_graph()
    assert len({id(call.callee_ids) for call in graph.calls}) == 1
    assert (len(graph.callers("t7")), len(graph.callees("s7")), len(graph.edges())) == (20, 20, 400)
    assert graph.unreachable() == []


def test_standard_input_and_environment_of_windows_are_sources():
    declared = "void *__acrt_iob_func(unsigned); char ***__p__environ(void), *fgets(char *, int, void *);\n"
    body = "char line[9]; fgets(line, 9, __acrt_iob_func(0)); _popen(line, 0);\n_popen(**__p__environ(), 0);"
    write({"a.c": f"{declared}void *_popen(char *, char *); int main(void) {{ {body} }}"})
    assert [each.source_kind for each in c.load("a.c").taint()] == ["stdin", "environment"]
