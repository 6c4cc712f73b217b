"""What a random program does when it runs is among what the analysis says that it may do.

`HEADRACE_SEEDS=300` tries that many programs in each test.
"""

import os
import subprocess
from pathlib import Path

import pytest

from headrace import c
from tests.memory.random_programs import random_program
from tests.memory.tracing import Trace, compile_runtime, trace
from tests.tools import require_tool

SEEDS = range(int(os.environ.get("HEADRACE_SEEDS", "4")))


@pytest.fixture(scope="module")
def runtime(tmp_path_factory):
    return compile_runtime(require_tool("clang-19"), tmp_path_factory.mktemp("runtime"))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HEADRACE_CLANG", require_tool("clang-19"))


def run(source, runtime, *flags):
    """Leaves `app.c` and `app.ll` in the working directory."""
    clang = require_tool("clang-19")
    Path("app.c").write_text(source)
    subprocess.run([clang, "-S", "-emit-llvm", "-fno-strict-aliasing", *flags, "app.c"], check=True)
    return trace(clang, runtime, Path("app.ll").absolute(), with_memory=flags == ("-O0", "-g"))


def missed(happened, program):
    graph = program.call_graph()
    names = [function.name.partition(".")[0] for function in graph.functions]
    calls = {(names[call.caller_id], call.line or 0, names[each]) for call in graph.calls for each in call.callee_ids}
    readers = {line for line, _ in happened.reads}
    reads = {(line, writer.line) for line in readers for writer in program.writers("app.c", line)}
    return Trace(happened.calls - calls, happened.reads - reads)


def test_trace_has_the_calls_and_the_last_writers(runtime):
    source = """static void a(void) {} static void b(void) {}
    int main(void) { struct { void (*first)(void), (*second)(void); } one, two, *pointer = &two;
        one.first = b;
        one.first = a;
        one.second = b;
        __builtin_memcpy(pointer, &one, sizeof one);
        pointer->first(); pointer = &one;
        pointer->first();
    }"""
    assert run(source, runtime, "-O0", "-g") == ({("main", 7, "a"), ("main", 8, "a")}, {(7, 6), (8, 4)})


@pytest.mark.parametrize("seed", SEEDS)
def test_calls_and_writers_that_happen_are_listed(seed, runtime):
    happened = run(random_program(seed), runtime, "-O0", "-g")
    assert all(happened)
    for type_filter in (True, False):
        assert missed(happened, c.load("app.c", type_filter=type_filter)) == (set(), set())


@pytest.mark.parametrize("flags", ["-O0", "-O2", "-O2 -g"])
@pytest.mark.parametrize("seed", SEEDS)
def test_calls_that_happen_are_listed_for_other_bitcode(seed, flags, runtime):
    happened = run(random_program(seed), runtime, *flags.split())
    assert missed(happened, c.load("app.ll")).calls == set()
