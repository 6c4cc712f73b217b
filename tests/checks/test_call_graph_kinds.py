"""Runs the C programs in `programs/`, and holds their call graphs to the calls that they made.

A marked call must list every function that it called. Unoptimised, it must list no other, unless its line says
`and others`.
"""

import functools
import platform
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import pytest

from headrace import c
from headrace.memory.pointers import lowering
from tests.c.projects import zig
from tests.tools import require_tool

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the programs use ELF's and Linux's features")

FOLDER = Path(__file__).with_name("programs")
PORTABLE = ["initializers", "copies", "views", "reuse", "calls", "allocation", "linked"]
PROGRAMS = [*PORTABLE, "callbacks"]
COMMON_FLAGS = ["-w", "-fno-strict-aliasing", *(["-mcx16"] if platform.machine() == "x86_64" else [])]
BUILDS = {
    "optimised": ["-O2", "-fno-inline", "-fPIC"],
    "32-bit": ["--target=i686-linux-gnu", "-nostdlibinc"],
    "aarch64": ["--target=aarch64-linux-gnu", "-nostdlibinc"],
}


def sources(program):
    return sorted((FOLDER / program).glob("*.c")) or [FOLDER / f"{program}.c"]


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("programs")


@functools.cache
def observed(program, scratch):
    """The functions that each marked line called."""
    subprocess.run([require_tool("clang-19"), *COMMON_FLAGS, *sources(program), "-o", scratch / program], check=True)
    called = defaultdict(set)
    for record in subprocess.check_output([scratch / program], text=True).splitlines():
        line, name = record.split()
        called[int(line)].add(name)
    assert called
    return dict(called)


@functools.cache
def bitcode(program, build, scratch):
    flags = BUILDS[build] if "-nostdlibinc" in BUILDS[build] else BUILDS[build] + COMMON_FLAGS
    outputs = {each: scratch / f"{program}-{each.stem}-{build}.bc" for each in sources(program)}
    for source, output in outputs.items():
        subprocess.run(
            [require_tool("clang-19"), "-w", "-g", "-c", "-emit-llvm", *flags, source, "-o", output], check=True
        )
    return list(outputs.values())


def listed(graph):
    """Per line, the callees that print a mark. Optimising may leave a call with no line."""
    prints = {each.id for each in graph.callers("printf")}
    found = defaultdict(set)
    for call in graph.calls:
        found[call.line] |= {graph.functions[each].name for each in call.callee_ids if each in prints}
    return found


def saying(program, remark):
    lines = sources(program)[0].read_text().splitlines()
    return {number for number, line in enumerate(lines, 1) if line.endswith(f"// {remark}")}


def missed(program, graph, scratch):
    found, called = listed(graph), observed(program, scratch)
    return sorted(name for line in called for name in called[line] - found[line] - found[None])


def surplus(program, graph, scratch):
    found, loose = listed(graph), saying(program, "and others")
    return sorted(
        (line, name)
        for line, names in observed(program, scratch).items()
        if line not in loose
        for name in found[line] - names
    )


def from_source(program, **options):
    return c.load(sources(program), flags=COMMON_FLAGS, **options).call_graph()


@pytest.fixture(autouse=True)
def clang(monkeypatch):
    monkeypatch.setenv("HEADRACE_CLANG", require_tool("clang-19"))


@pytest.mark.parametrize("program", PROGRAMS)
def test_marked_calls_list_what_they_called_and_no_decoy(program, scratch):
    graph = from_source(program)
    assert (missed(program, graph, scratch), surplus(program, graph, scratch)) == ([], [])


@pytest.mark.parametrize("program", PROGRAMS)
def test_zig_compiles_to_the_same_calls(program, scratch, monkeypatch):
    monkeypatch.setenv("HEADRACE_CLANG", zig())
    graph = from_source(program)
    assert (missed(program, graph, scratch), surplus(program, graph, scratch)) == ([], [])


@pytest.mark.parametrize("program", PROGRAMS)
def test_no_call_is_missed_without_the_type_filter(program, scratch):
    assert missed(program, from_source(program, type_filter=False), scratch) == []


@pytest.mark.parametrize(
    ("program", "build"), [*((each, build) for each in PORTABLE for build in BUILDS), ("callbacks", "optimised")]
)
def test_no_call_is_missed_in_other_builds(program, build, scratch):
    assert missed(program, c.load(bitcode(program, build, scratch)).call_graph(), scratch) == []


@pytest.mark.parametrize(
    ("program", "build"), [*((each, build) for each in PORTABLE for build in (None, *BUILDS)), ("callbacks", None)]
)
def test_no_call_is_missed_once_every_object_has_lost_its_offsets(program, build, scratch, monkeypatch):
    monkeypatch.setattr(lowering, "Constraints", functools.partial(lowering.Constraints, most_locations=1))
    graph = c.load(bitcode(program, build, scratch)).call_graph() if build else from_source(program)
    assert missed(program, graph, scratch) == []


@pytest.mark.parametrize("program", ["linked", "views"])
def test_every_device_gives_the_same_calls(program, device):
    assert from_source(program, device=device).calls == from_source(program, device="cpu").calls
