import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import headrace as hr
from headrace.c.units import gather
from headrace.errors import InputError
from tests.c.projects import defined, each_compiler, names, project, script, text, write  # noqa: F401

pytestmark = pytest.mark.usefixtures("project")
HERE = [Path()]


@pytest.mark.usefixtures("each_compiler")
def test_bitcode_is_plain_and_has_the_places_of_the_source():
    body = "int f(int n, char *s) { char b[64]; strcpy(b, s); return g() + n; }"
    write(
        {"src/a.c": f'\ufeff#include <string.h>\r\n#include "g.h"\r\n{body}', "inc/g.h": "static int g() { return 1; }"}
    )
    (unit,) = gather([Path("src/a.c")], flags=["-I", "inc"]).units
    module = text(unit)
    assert unit.path == Path("src/a.c").absolute()
    assert re.search(r"DILocation\(line: 3, column: [1-9]", module)
    assert not re.search("optnone|ubsan|ssp|_chk|avx", module)
    module = re.sub(rb"\\([0-9A-F]{2})", lambda code: bytes.fromhex(code[1].decode()), module.encode()).decode()
    files = {Path(folder, name) for name, folder in re.findall(r'filename: "(.*?)", directory: "(.*?)"', module)}
    assert {unit.path, Path("inc/g.h").absolute()} <= files
    assert all(file.is_absolute() and file.exists() for file in files)


@pytest.mark.usefixtures("each_compiler")
def test_old_code_compiles():
    old = """
        count;
        early() { return; }
        late(a) long *a; { int (*p)(char *) = late; char *s = undeclared(); int *q = a; count = s; }
        void nothing() { return 1; }
    """
    write({"old.c": old})
    assert defined(gather(HERE)) == ["early", "late", "nothing"]


@pytest.mark.usefixtures("each_compiler")
def test_every_kind_of_file_is_taken_in_a_fixed_order():
    write(
        {
            "d.c": "void d() {}",
            "c.i": "void linux() {}",
            "b.ll": "\ufeff; text",
            "a.bc": "BC",
            "e.cpp": "",
            "f.S": "",
            "g.m": "",
        }
    )
    gathered = gather([Path(name) for name in ["g.m", "f.S", "d.c", "c.i", "e.cpp", "b.ll", "a.bc", "./d.c"]])
    assert names(gathered.units) == ["a.bc", "b.ll", "c.i", "d.c", "e.cpp"]
    assert [unit.content for unit in gathered.units[:2]] == [b"BC", b"; text"]
    assert "@linux" in text(gathered.units[2])
    assert names(gathered.skipped) == ["f.S", "g.m"]


def test_ir_needs_no_compiler(monkeypatch):
    monkeypatch.setenv("HEADRACE_CLANG", "absent")
    write({"a.bc": "BC", "a.ll": "; the same unit", "sub/b.ll": ""})
    assert names(gather(HERE).units) == ["a.bc", "sub/b.ll"]


@pytest.mark.usefixtures("each_compiler")
def test_failures_give_the_first_errors_and_the_cure():
    write({"good.c": "", "typo.c": "int x = y;\n" * 50, "lost.c": '#include "lost.h"'})
    gathered = gather(HERE)
    lost, typo = (failure.message for failure in gathered.failed)
    assert names(gathered.units) == ["good.c"]
    assert re.match(r"lost.c does not compile.*'lost.h' file not found.*-I", lost, re.S)
    assert re.match(r"typo.c does not compile.*typo.c:1:9: error.*--exclude", typo, re.S)
    assert len(typo.splitlines()) < 15


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("gone.c", "Cannot open gone.c"),
        ("a.h", "not a kind of file"),
        ("docs", r"no C or C\+\+ in docs\."),
        ("objc", "other lang"),
    ],
)
def test_paths_with_no_c_are_refused(path, message):
    write({"a.h": "", "docs/a.md": "", "objc/a.m": ""})
    with pytest.raises(InputError, match=message):
        gather([Path(path)])


def test_flag_that_stops_short_of_bitcode_is_refused():
    write({"a.c": ""})
    with pytest.raises(InputError, match="no bitcode"):
        gather(HERE, flags=["-S"])


@pytest.mark.parametrize(
    ("pattern", "left"),
    [
        ("tests", "a b"),
        ("./tests/", "a b"),
        ("tests/*", "a b"),
        ("deep", "a b t"),
        ("deep/u.ll", "a b t"),
        ("lib/b.ll", "a t u"),
        ("[tu].ll", "a b"),
        ("../tests/app/lib", "a t u"),
        ("ests", "a b t u"),
    ],
)
def test_exclude_matches_suffixes_and_parents_but_not_folders_above_the_input(pattern, left, monkeypatch):
    write({f"tests/app/{name}.ll": "" for name in ["a", "lib/b", "tests/t", "tests/deep/u"]} | {"away/x": ""})
    monkeypatch.chdir("away")
    units = gather([Path("../tests/app")], exclude=[pattern]).units
    assert sorted(unit.path.stem for unit in units) == left.split()


def test_exclude_is_also_relative_to_the_working_directory():
    write({"app/a.ll": "", "app/b.ll": ""})
    assert names(gather([Path("app")], exclude=["app/b.*"]).units) == ["app/a.ll"]
    with pytest.raises(InputError, match="after excluding app"):
        gather([Path("app")], exclude=["app"])


def test_progress_counts_the_compiles():
    write({"a.c": "", "b.c": "?"})
    steps = []
    gather(HERE, progress=lambda *step: steps.append(step))
    assert steps == [("Compiling", done, 2) for done in range(3)]


def test_interrupt_ends_the_compilers_and_starts_no_more(monkeypatch):
    write({f"{number}.c": "" for number in range(os.cpu_count() + 2)})
    os.mkfifo("started")
    body = '[ "$1" = --version ] && exec echo clang version 19\necho $$ >> pids\necho > started\nexec sleep 600'
    monkeypatch.setenv("HEADRACE_CLANG", script("slow", body))
    monkeypatch.setenv("PYTHONPATH", str(Path(hr.__file__).parents[1]))
    program = (
        "import pathlib, signal; from headrace.c.units import gather;"
        "signal.signal(signal.SIGINT, signal.default_int_handler); gather([pathlib.Path()])"
    )
    with subprocess.Popen([sys.executable, "-c", program], stderr=subprocess.PIPE, text=True) as process:
        Path("started").read_text()
        process.send_signal(signal.SIGINT)
        assert "KeyboardInterrupt" in process.communicate()[1]
    pids = Path("pids").read_text().split()
    assert len(pids) <= os.cpu_count()
    for pid in pids:
        with pytest.raises(ProcessLookupError):
            os.kill(int(pid), 0)


@pytest.mark.usefixtures("each_compiler")
@pytest.mark.parametrize("flags", [[], ["-O2"]])
def test_nothing_is_inlined(flags):
    inlined = "static void small() {}\nstatic inline __attribute__((always_inline)) void forced() {}\n"
    write({"a.c": inlined + "void f() { small(); forced(); }"})
    assert defined(gather([Path("a.c")], flags=flags)) == ["f", "forced", "small"]


@pytest.mark.usefixtures("each_compiler")
@pytest.mark.parametrize("flags", [["--format", "json"], ["-fconserve-stack"], ["b.c"], ["-std=c3"]])
def test_bad_flag_is_blamed_and_not_the_files(flags):
    write({"a.c": "", "b.c": ""})
    with pytest.raises(InputError, match=f"refuses the flags `{' '.join(flags)}`.*go before it"):
        gather([Path("a.c")], flags=flags)


def test_errors_name_files_from_the_working_directory():
    write({"src/a.c": '#include "a.h"', "src/a.h": "?"})
    message = gather([Path("src")]).failed[0].message
    assert "\n  In file included from src/a.c:1:\n  src/a.h:1:1: error" in message


def test_build_file_is_refused_with_the_way_to_a_database():
    write({"Makefile": ""})
    with pytest.raises(InputError, match="`bear -- make`"):
        gather([Path("Makefile")])


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGHUP])
def test_signal_ends_a_compiler_behind_a_wrapper(ending, monkeypatch):
    write({"a.c": ""})
    os.mkfifo("alive")
    body = '[ "$1" = --version ] && exec echo clang version 19\n(sleep 60; echo outlived) > alive'
    monkeypatch.setenv("HEADRACE_CLANG", script("slow", body))
    command = [sys.executable, "-m", "headrace", "callgraph", "a.c"]
    with subprocess.Popen(command, preexec_fn=lambda: signal.signal(ending, signal.SIG_DFL)) as process:
        with open("alive") as alive:
            process.send_signal(ending)
            assert alive.read() == ""
        assert process.wait() == 128 + ending


@pytest.mark.parametrize("death", ["kill -KILL $$", "exit 137", "echo LLVM ERROR: out of memory >&2; exit 134"])
def test_compiler_that_is_killed_is_not_blamed_on_the_source(death, monkeypatch):
    write({"a.c": ""})
    monkeypatch.setenv("HEADRACE_CLANG", script("cc", f'[ "$1" = --version ] && exec echo clang version 19\n{death}'))
    (failure,) = gather(HERE).failed
    assert "lack of memory" in failure.message
    assert "Mend" not in failure.message


@pytest.mark.parametrize(
    ("source", "flags", "cure"),
    [
        ("#include <stdio.h>", ["--target=avr"], "library for avr.*--sysroot"),
        ("#include <stdio.h>", ["--sysroot=/no such root"], "sysroot /no such root does not exist"),
        ('register long state asm("gbr");', [], "another machine.*--target"),
    ],
)
def test_faults_of_the_target_have_their_own_cure(source, flags, cure):
    write({"a.c": source})
    assert re.search(cure, gather(HERE, flags=flags).failed[0].message)
