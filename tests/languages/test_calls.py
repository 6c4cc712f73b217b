"""Calls and slices in programs of one language. `marks.py` and `test_slicing.py` say what their comments mean."""

import pytest

from tests.checks.test_slicing import faults
from tests.languages.marks import PROGRAMS, line_of, wrong_targets
from tests.languages.running import folded, loaded, names

CXX = [("calls.cpp", "clang"), ("calls.cpp", "zig")]
ALL = [*CXX, ("calls.rs", "clang")]
LIBRARY = [("library.cpp", "clang"), ("library.cpp", "zig"), ("library.rs", "clang")]
"""These send pointers through the corners of the standard library. Their comments name only what a run calls.

A callback from code that has no bitcode is marked where its object is handed over.
"""
IMPRECISE = {
    "clang": ["axle.wear()"],
    "zig": ["axle.wear()", "gate.flow()", "meter.read()", "across->read()", "own.reset()"],
}
"""The calls in `calls.cpp` that may also go to the method of a base, whose constructor stores its own table first."""
MERGED = {"clang": [], "zig": ["= first()", "= second()", "= copy()"]}
"""With libc++, the objects of one `std::function` type share their targets."""


@pytest.mark.parametrize(("name", "compiler"), ALL + LIBRARY)
def test_no_call_misses_a_target(name, compiler):
    missed, _ = wrong_targets(folded(loaded(name, compiler)), PROGRAMS / name)
    assert missed == {}


@pytest.mark.parametrize(("name", "compiler"), ALL)
def test_no_call_has_a_target_too_many(name, compiler):
    _, surplus = wrong_targets(folded(loaded(name, compiler)), PROGRAMS / name)
    for text in IMPRECISE[compiler] + MERGED[compiler] if name == "calls.cpp" else ():
        surplus.pop(line_of(PROGRAMS / name, text), None)
    assert surplus == {}


@pytest.mark.parametrize(("name", "compiler"), ALL + LIBRARY)
def test_nothing_of_the_standard_library_is_guessed(name, compiler):
    program = loaded(name, compiler)
    graph = folded(program)
    assert (program.errors, program.warnings, graph.unknown_externals) == ([], [], [])


@pytest.mark.parametrize(("name", "compiler"), ALL)
def test_marked_lines_are_in_and_out_of_slices(name, compiler):
    assert faults(loaded(name, compiler), PROGRAMS / name) == []


@pytest.mark.parametrize(("name", "compiler"), CXX)
def test_what_the_cxx_runtime_calls_is_reached(name, compiler):
    graph = folded(loaded(name, compiler))
    missed = names(graph.unreachable())
    assert "unused" in missed
    assert missed.isdisjoint(["Ledger::Ledger", "Ledger::~Ledger", "Diary::~Diary"])
    assert graph.path("main", "Ledger::Ledger") is None
    assert names(graph.callers("shift")) == {"threads"}


@pytest.mark.parametrize(("name", "compiler"), CXX)
def test_lambdas_are_called_directly_and_through_their_conversion(name, compiler):
    graph = folded(loaded(name, compiler))
    for end in ("noon", "night"):
        assert graph.path("lambdas", end)[-2].name.endswith("::operator()")
    assert graph.path("lambdas", "dusk") is None


def test_rust_starts_at_its_own_main_and_keeps_its_unused_functions():
    graph = folded(loaded("calls.rs"))
    assert [graph.functions[each].name for each in graph.entries] == ["calls::main"]
    assert names(graph.unreachable()) == {"calls::unused", "<calls::Spillway as calls::Gate>::width"}


def test_each_instance_of_a_generic_function_calls_its_own_type():
    graph = folded(loaded("calls.rs"))
    for kind in ("Sluice", "Weir"):
        assert names(graph.callees(f"measure::<calls::{kind}>")) == {f"<calls::{kind} as calls::Gate>::flow"}


def test_thread_runs_its_closure_and_not_what_that_captures():
    graph = folded(loaded("calls.rs"))
    assert names(graph.callees("calls::threads")) == {"calls::threads::{closure#0}", "calls::dawn"}


@pytest.mark.parametrize(
    ("name", "call", "target", "origin"),
    [
        ("calls.cpp", "alarm.answer()", "noon", "throw Alarm"),
        ("calls.rs", "(hooks.open)()", "calls::noon", "Hooks { open: noon"),
    ],
)
def test_why_starts_where_the_address_is_taken(name, call, target, origin):
    path = PROGRAMS / name
    ways = {callee.name: lines for callee, lines in loaded(name).why(path, line_of(path, call)).items()}
    assert (ways[target][0].line, ways[target][-1].line) == (line_of(path, origin), line_of(path, call))
