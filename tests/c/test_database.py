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
    assert defined(gathered) == ["_Z1cv", "_Z1dv", "a", "b", "e"]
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
    assert meaningful(split(command), Path("/p")) == kept.split()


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
