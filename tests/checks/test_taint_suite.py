"""One round of the generated suite, which holds every kind of flow, every source and every sink.

To spare starting the analysis for each, all the faulty programs are joined into one, and so are their twins.
"""

import re
from collections import defaultdict

import pytest
from numpy.random import default_rng

from benchmarks.inputs.taint_suite import FLOWS, PRELUDE, SINKS, SOURCES, build_with_probe, cases, input_reaches_probe
from headrace import c
from headrace.memory.dependence import mod_ref
from tests.c.projects import project, write  # noqa: F401

pytestmark = pytest.mark.usefixtures("project")
FUNCTION = re.compile(r"^(?:static|void|int) [\w *]*?(\w+)\(\w", re.MULTILINE)
SUITE = list(cases(1))
FLAGGED_TWINS = {"computed_element", "global_reassigned", "static_local"}
"""docs/taint.md gives the cause of each."""


def join(chosen):
    """Writes a program whose second argument says which of the cases to run. Each keeps its own file and lines."""
    files, calls = defaultdict(lambda: PRELUDE), ""
    for number, case in enumerate(chosen):
        functions = "|".join(FUNCTION.findall("".join(case.files.values()).replace(PRELUDE, "")))
        for name, text in case.files.items():
            own = re.sub(rf"\b({functions})\b", rf"\1_{number}", text.removeprefix(PRELUDE))
            files[name] += f'#line {len(PRELUDE.splitlines()) + 1} "{case.name}/{name}"\n{own}'
        calls += f"case {number}: return main_{number}(2, argv);\n"
    files["main.c"] += f"int main(int argc, char **argv) {{ switch (atoi(argv[2])) {{\n{calls}}} }}\n"
    write(files)
    return list(files)


def test_the_round_covers_the_suite():
    assert len(FLOWS) >= 25
    assert len(FLAGGED_TWINS) <= len(FLOWS) / 10
    for part, names in (("flow", FLOWS), ("source", SOURCES), ("sink", SINKS)):
        assert {getattr(case, part) for case in SUITE} == set(names)


@pytest.mark.parametrize("is_faulty", [True, False], ids=["faulty", "twins"])
def test_running_confirms_each_label_and_the_analysis_agrees(is_faulty, project, monkeypatch):  # noqa: F811
    chosen = [case for case in SUITE if case.is_faulty == is_faulty]
    files = join(chosen)
    build_with_probe([project / name for name in files], program := project / "probed")
    assert [case.name for at, case in enumerate(chosen) if input_reaches_probe(program, str(at)) != is_faulty] == []

    loaded = c.load(files)
    assert flagged_flows(loaded, chosen) == (set(FLOWS) if is_faulty else FLAGGED_TWINS)
    # In a large program, some or all of the memory is flow-insensitive.
    for share in (0.5, 1) * is_faulty:
        monkeypatch.setattr(mod_ref, "_too_costly", lambda cost, at=share: default_rng(1).random(len(cost)) < at)
        assert flagged_flows(loaded, chosen) == set(FLOWS)


def flagged_flows(program, chosen):
    found = {(each.file, each.line, each.rule) for each in program.taint()}
    return {
        case.flow for case in chosen if (f"{case.name}/{case.sink_place[0]}", case.sink_place[1], case.rule) in found
    }
