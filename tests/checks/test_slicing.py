"""Slices of the programs in `slices/`.

A comment `<name` or `>name` asks for a backward or a forward slice of its line. Lines with `+name` must be in that
slice, and lines with `-name` must not. A name that starts with `thin` asks for a thin slice.
"""

import re
import shutil
import subprocess
from collections import defaultdict
from pathlib import Path

import pytest

from headrace import InputError, c
from tests.c.projects import each_compiler, project, write  # noqa: F401
from tests.tools import require_tool

PROGRAMS = Path(__file__).with_name("slices")
pytestmark = pytest.mark.usefixtures("project")
SMALL = """\
int input(void);
int limit = 3;
int pick(int a) {
    int unset;

    // Nothing here.
    if (a > limit) {
        return input();
    }
    a += 2;
    return a;
}
"""


def faults(program, root):
    marked = defaultdict(lambda: defaultdict(set))
    for path in root.glob("*.[ch]") if root.is_dir() else [root]:
        for number, text in enumerate(path.read_text().splitlines(), 1):
            for sign, name in re.findall(r"([-+<>])(\w+)", text.partition("//")[2]):
                marked[name][sign].add((path.name, number))
    assert marked
    found = []
    for name, places in marked.items():
        (criterion,) = places["<"] | places[">"]
        lines = program.slice(*criterion, forward=bool(places[">"]), thin=name.startswith("thin"))
        kept = {(Path(each.file).name, each.line) for each in lines}
        found += [f"{name} lacks {file}:{line}" for file, line in sorted((places["+"] | {criterion}) - kept)]
        found += [f"{name} holds {file}:{line}" for file, line in sorted(places["-"] & kept)]
    return found


def numbers(program, line, **options):
    return [each.line for each in program.slice("pick.c", line, **options)]


def compiled(source, *flags):
    subprocess.run([require_tool("clang-19"), "-w", "-c", "-emit-llvm", *flags, source, "-o", "unit.bc"], check=True)
    return c.load("unit.bc")


@pytest.mark.usefixtures("each_compiler")
@pytest.mark.parametrize("name", sorted(path.name for path in PROGRAMS.iterdir()))
def test_marked_lines_are_in_and_out(name):
    assert faults(c.load(PROGRAMS / name), PROGRAMS / name) == []


def test_every_device_gives_the_same_slice(device):
    helper = "int f(int a) {\nif (a)\nreturn 1;\nreturn 2; }\n"
    write({"main.c": helper + "int main(int n) {\nint x = f(n);\nf(3);\nreturn x; }"})
    assert [each.line for each in c.load("main.c", device=device).slice("main.c", 8)] == [2, 3, 4, 6, 8]


def test_lines_name_their_function_and_the_criterion():
    write({"src/pick.c": SMALL})
    assert c.load("src").slice(Path("pick.c"), 10) == [
        c.Line("src/pick.c", 2, None, False),
        c.Line("src/pick.c", 7, "pick", False),
        c.Line("src/pick.c", 8, "pick", False),
        c.Line("src/pick.c", 10, "pick", True),
    ]


def test_jumps_are_kept_when_the_source_is_gone():
    shutil.copy(PROGRAMS / "jumps.c", "jumps.c")
    program = compiled("jumps.c", "-g")
    Path("jumps.c").unlink()
    assert [each for each in faults(program, PROGRAMS / "jumps.c") if "lacks" in each] == []


def test_optimised_bitcode_is_sliced_by_the_lines_that_it_has():
    write({"pick.c": SMALL})
    assert {2, 7, 8} <= set(numbers(compiled("pick.c", "-g", "-O2"), 8)) <= {2, 7, 8, 9}


def test_bitcode_without_debug_information_asks_for_it():
    write({"pick.c": SMALL})
    with pytest.raises(InputError, match="Compile it with -g"):
        numbers(compiled("pick.c"), 8)


@pytest.mark.parametrize(("line", "nearest"), [(1, 2), (4, 2), (6, 7), (9, 8), (999, 11)])
def test_line_without_code_names_the_nearest_with_some(line, nearest):
    write({"pick.c": SMALL})
    with pytest.raises(InputError, match=rf"pick.c:{line} has no code. The nearest .* is pick.c:{nearest}\b"):
        numbers(c.load("pick.c"), line)


@pytest.mark.parametrize(
    ("source", "message"), [("", "no code"), ("void f(void) {\n\n}", "no code"), ("int f(void);", "no code")]
)
def test_empty_program_has_nothing_to_slice(source, message):
    write({"pick.c": source})
    with pytest.raises(InputError, match=message):
        numbers(c.load("pick.c"), 2)


def test_program_of_one_variable_is_its_own_slice():
    write({"pick.c": "int only = 1;"})
    assert numbers(c.load("pick.c"), 1) == numbers(c.load("pick.c"), 1, forward=True) == [1]


def test_file_is_any_unique_suffix_of_whole_names():
    write({"a/pick.c": SMALL, "b/pick.c": "int other = 1;"})
    program = c.load(".")
    for name in ("a/pick.c", "./a/pick.c", Path("a/pick.c").absolute()):
        assert program.slice(name, 2) == [c.Line("a/pick.c", 2, None, True)]
    with pytest.raises(InputError, match=r"several files. Use one of: a/pick.c, b/pick.c"):
        program.slice("pick.c", 2)
    with pytest.raises(InputError, match=r"no file `ick.c`.*a/pick.c, b/pick.c"):
        program.slice("ick.c", 2)
