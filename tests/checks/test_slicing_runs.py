"""Slices hold every influence that running a program shows. `HEADRACE_SLICE_SEEDS` asks for more programs."""

import os

import pytest

from headrace import c
from tests.c.projects import project, write  # noqa: F401
from tests.checks.slice_programs import Writer, influences
from tests.tools import require_tool


@pytest.mark.usefixtures("project")
@pytest.mark.parametrize("seed", range(int(os.environ.get("HEADRACE_SLICE_SEEDS", "4"))))
def test_line_whose_constant_changes_the_output_is_in_the_slice(seed):
    write({"random.c": "\n".join(Writer(seed).lines)})
    seen, program = influences("random.c", require_tool("clang-19")), c.load("random.c")
    assert seen

    def kept(line, *, forward):
        return {each.line for each in program.slice("random.c", line, forward=forward)}

    for shown, changed in seen.items():
        assert changed <= kept(shown, forward=False), f"backward from {shown}"
    for changed in set().union(*seen.values()):
        affected = {shown for shown in seen if changed in seen[shown]}
        assert affected <= kept(changed, forward=True), f"forward from {changed}"
