"""Taint within one language. Input reaches the sink on each `BAD` line of the programs, and on no `OK` line."""

import pytest

from tests.languages.marks import PROGRAMS, line_of
from tests.languages.running import loaded

MIXED = {"zig": ["plain->command()"]}
"""With libc++, two objects that one constructor fills share their members."""


def marked(path, mark):
    lines = enumerate(path.read_text(encoding="utf-8").splitlines(), 1)
    return {number for number, text in lines if text.endswith(f"/* {mark} */")}


@pytest.mark.parametrize(("name", "compiler"), [("flows.cpp", "clang"), ("flows.cpp", "zig"), ("flows.rs", "clang")])
def test_each_flow_is_found_in_the_programs_own_lines_and_no_twin_is(name, compiler):
    path, findings = PROGRAMS / name, loaded(name, compiler).taint()
    mixed = {line_of(path, each) for each in MIXED.get(compiler, ())}
    assert {each.line for each in findings} - mixed == marked(path, "BAD")
    assert all(step.file.endswith(name) for each in findings for step in each.path)
