import json
from pathlib import Path

import pytest

from headrace.c.flags import meaningful, split
from headrace.c.units import gather
from headrace.errors import InputError
from tests.c.projects import defined, each_compiler, names, project, script, text, write  # noqa: F401

pytestmark = pytest.mark.usefixtures("project")
HERE = [Path()]
DATABASE = "compile_commands.json"


@pytest.mark.usefixtures("each_compiler")
def test_both_forms_of_entry_give_their_flags():
    first = r"""ccache gcc -I../inc -include forced.h "-DTEXT=\"a b\"" @a.rsp -Werror -Wall -c ../a.c"""
    entries = [
        {"directory": str(Path("build").absolute()), "file": "../a.c", "command": first},
        {"directory": "..", "file": "b.c", "arguments": ["cc", "-D", "NAME=b", "-O3", "-c", "b.c"]},
        {"directory": "..", "file": "./b.c", "arguments": ["cc", "-DNAME=again"]},
        {"directory": "..", "file": "c.cc", "command": "c++ c.cc"},
        {"directory": "..", "file": "d.c", "command": "cc -x c++ d.c"},
        {"directory": "..", "file": "f.m", "command": "cc f.m"},
        {"directory": "..", "file": "g.c", "command": "cc -x objective-c g.c"},
        {"directory": "..", "file": "e.inc", "command": "cc -xc e.inc"},
    ]
    write({"a.c": "#include <h.h>\nRESULT NAME() { int unused; return TEXT; }", "b.c": "void NAME() {}"})
    write({"inc/h.h": "", "inc/forced.h": "#define RESULT char *", "e.inc": "void e() {}", "unlisted.c": "?"})
    write({"c.cc": "void c() {}", "d.c": "void d() {}"})
    write({"build/a.rsp": "@b.rsp\r\n", "build/b.rsp": "\ufeff-DNAME=a"})
    write({f"build/{DATABASE}": "\ufeff" + json.dumps(entries)})
    gathered = gather([Path("build", DATABASE)])
    assert defined(gathered) == ["_Z1cv", "_Z1dv", "a", "again", "b", "e"]
    assert 'c"a b\\00"' in text(gathered.units[0])
    assert names(gathered.skipped) == ["f.m", "g.c"]
    assert gather([Path("build")]) == gathered


@pytest.mark.usefixtures("each_compiler")
def test_flags_that_only_gcc_knows_are_left_out():
    flags = "-fconserve-stack -march=newest -mavx9000 -std=gnu3x -mfpu=neon -mthumb -mcpu=cortex-m4 -funsigned-char"
    write({"a.c": "#ifdef __CHAR_UNSIGNED__\nvoid a() {}\n#endif", DATABASE: [{"file": "a.c", "command": flags}]})
    assert defined(gather(HERE)) == ["a"]


def test_precompiled_header_of_gcc_is_ignored():
    write({"a.c": "void NAME() {}", "pch.h": "#define NAME a", "pch.h.gch": "gpchC014" * 20})
    write({DATABASE: [{"file": "a.c", "command": "gcc -Winvalid-pch -include pch.h"}]})
    assert defined(gather(HERE)) == ["a"]


def test_stored_command_runs_and_writes_nothing():
    launcher = script("launcher", "touch ran")
    words = [
        launcher,
        "-o",
        "a.o",
        "-MD",
        "-MF",
        "a.d",
        "-save-temps",
        "-ftime-trace",
        "-Wp,-MD,b.d",
        "-fplugin=./p.so",
    ]
    write({"a.c": "void a() {}", DATABASE: [{"file": "a.c", "arguments": words}]})
    before = set(Path().iterdir())
    assert defined(gather(HERE)) == ["a"]
    assert set(Path().iterdir()) == before


@pytest.mark.parametrize(
    ("command", "kept"),
    [
        ("-I a -isystem/b -iquote ../c -I=/d --sysroot e", "-I/p/a -isystem/b -iquote/c -I=/d --sysroot=/p/e"),
        ("-Wp,-DA,-MD,x -Xclang -include -Xclang h.h -U B", "-DA -includeh.h -UB"),
        ("--std=c99 -target arm -m32 -msse4.2 -pthread", "-std=c99 --target=arm -m32 -msse4.2 -pthread"),
        ("-Xclang -load -Xclang p.so -B bin --config=c -specs=s -wrapper w -fpass-plugin=p -fmodules", ""),
        ("-o -DA -MT -Ia -Xlinker -m32 -mllvm -pthread -include-pch -DB -I- -module-dependency-dir d", ""),
        ("-D@more -include@more -march=@more -I", ""),
    ],
)
def test_only_flags_with_a_meaning_are_kept(command, kept):
    assert meaningful(split(command), Path("/p"), {}) == kept.split()


def test_entries_that_cannot_be_used_fail_alone():
    commands = {"gone.c": "cc", "good.c": "cc", "loop.c": "cc @loop", "lost.c": "cc @lost", "quote.c": "cc '"}
    write(dict.fromkeys(list(commands)[1:], "") | {"loop": "@loop"})
    write({DATABASE: [{"file": file, "command": command} for file, command in commands.items()]})
    gathered = gather(HERE)
    assert names(gathered.units) == ["good.c"]
    for failure, cause in zip(
        gathered.failed, ["not exist", "names itself", "response file", "quotation"], strict=True
    ):
        assert cause in failure.message
    assert gather(HERE, exclude=["gone.c", "[lq]*.c"]).failed == []


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("[{", "not valid JSON"),
        ({}, "not a compilation database"),
        ([], r"no C or C\+\+ in"),
        ([1], "Entry 1 .* not an object"),
        ([{"command": "cc"}], 'no "file"'),
        ([{"file": "a\0.c", "command": "cc"}], 'no "file"'),
        ([{"file": "a.c"}], "neither"),
        ([{"file": "a.c", "arguments": "cc"}], "not a list of strings"),
        ([{"file": "a.c", "command": "cc", "directory": None}], "not a path"),
    ],
)
def test_malformed_database_is_refused(content, message):
    write({DATABASE: content})
    with pytest.raises(InputError, match=message):
        gather(HERE)


@pytest.mark.parametrize(
    ("command", "condition"),
    [
        ("cc -O0 -Os", "__OPTIMIZE__ && __OPTIMIZE_SIZE__"),
        ("cc -O2 -O0", "!__OPTIMIZE__"),
        ("cc -fopenmp -include omp.h", "_OPENMP"),
        ("ccache /opt/bin/riscv64-linux-gnu-gcc-12", "__riscv"),
        ("arm-none-eabi-gcc -mcpu=cortex-m4 -mthumb", "__ARM_ARCH_7EM__"),
        ("riscv64-linux-gnu-clang --target=wasm32", "__wasm__"),
        ("musl-gcc -include stdio.h", "EOF"),
        (r'"C:\Program Files\cl.exe" /DA#2 /D B /UB /Iinc\sub /FIh.h /c', "A == 2 && !B && H && _WIN32"),
    ],
)
def test_command_selects_the_code_that_its_compiler_would(command, condition):
    write({"a.c": f"#if {condition}\nvoid a() {{}}\n#endif", "inc/sub/h.h": "#define H 1"})
    write({DATABASE: [{"file": "a.c", "command": command}]})
    assert defined(gather(HERE)) == ["a"]


def write_checkout(root, name, *, sources, build):
    write({f"{root}/src/a.c": "#include <h.h>\nvoid NAME() {}", f"{root}/inc/h.h": f"#define NAME {name}"})
    entry = {"directory": build, "file": f"{sources}/src/a.c", "arguments": ["cc", f"-I{sources}/inc"]}
    write({f"{root}/build/{DATABASE}": [entry]})


@pytest.mark.parametrize("root", ["old", "/no such container"])
def test_database_that_has_moved_is_read_where_it_lies(root):
    old = Path(root).absolute()
    for name in ("old", "new"):
        write_checkout(name, name, sources=str(old), build=f"{old}/build")
    gathered = gather([Path("new/build")])
    assert defined(gathered) == ["new"]
    assert f"{old} is read as {Path('new').absolute()}" in gathered.warnings[0]


def test_database_that_lies_apart_from_its_sources_has_not_moved():
    write_checkout("app", "own", sources=str(Path("app").absolute()), build=str(Path("app").absolute()))
    write({"src/a.c": "void unrelated() {}", f"saved/{DATABASE}": Path("app/build", DATABASE).read_text()})
    for folder in ("app/build", "saved"):
        gathered = gather([Path(folder)])
        assert (defined(gathered), gathered.warnings) == (["own"], [])


def test_paths_can_be_mapped_by_hand():
    write_checkout("app", "mapped", sources="../no such mount", build="/no such build")
    Path("app/build").rename("build")
    assert "--map-path" in gather([Path("build")]).failed[0].message
    assert defined(gather([Path("build")], moves={Path("/no such mount"): Path("app").absolute()})) == ["mapped"]
