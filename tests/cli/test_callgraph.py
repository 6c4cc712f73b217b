"""The command over call graphs built by hand."""

import json
from dataclasses import asdict, replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from headrace import c, projects
from headrace.checks.call_graph import NoTarget
from headrace.rust.selection import Selection
from tests.checks import call_graphs as graphs
from tests.checks.call_graphs import call, graph_of, random_graph, sample, with_copies
from tests.cli.running import run

QUESTIONS = [[], ["--callers", "puts"], ["--callees", "main"], ["--path", "main", "puts"], ["--unreachable"]]


class StandIn(SimpleNamespace):
    @property
    def device(self):
        return SimpleNamespace(name=self.graph.device)

    @property
    def defined_functions(self):
        return sum(not each.external for each in self.graph.functions)


@pytest.fixture(autouse=True)
def program(monkeypatch):
    """What `projects.load` gives. It notes the arguments."""
    program = StandIn(graph=sample(), errors=[], warnings=[], seconds={"compile": 1, "load": 0.5, "solve": 0})

    def load(paths, **options):
        program.paths, program.options = paths, options
        return c.Program(program)

    monkeypatch.setattr(projects, "load", load)
    monkeypatch.setattr("headrace.checks.call_graph.call_graph", lambda *_, **__: program.graph)
    return program


def text(*arguments):
    result = run("callgraph", "app.c", *arguments)
    assert (result.exit_code, result.stderr) == (0, "")
    return result.stdout


def document(*arguments):
    return json.loads(text("--format", "json", *arguments))


def test_every_option_reaches_the_loader(program):
    options = "--main m.c --entry f --exclude t/* --entry g --keep-going --library --models m.toml --no-type-filter"
    options += " -p mill --features a,b --bin grind --tests --map-path /src=."
    text(*options.split(), "b.c", "--device", "cpu", "--", "-I", "my dir", "-o", "--help", "--")
    assert program.paths == [Path("app.c"), Path("b.c")]
    assert program.options == {
        "flags": ["-I", "my dir", "-o", "--help", "--"],
        "main": Path("m.c"),
        "entries": ["f", "g"],
        "exclude": ["t/*"],
        "map_paths": {"/src": "."},
        "keep_going": True,
        "library": True,
        "models": [Path("m.toml")],
        "type_filter": False,
        "device": "cpu",
        "progress": None,
        **asdict(Selection(package=["mill"], features=["a,b"], bin=["grind"], tests=True)),
    }


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["a.c", "-DX"], "-DX. Flags for the compiler go last, after --"),
        (["--", "-DX"], "required: INPUT"),
        (["a.c", "--callers", "f", "--unreachable"], "not allowed with"),
        (["a.c", "--callers", "mian"], "Did you mean `main`"),
        (["a.c", "--callees", ""], "There is no function"),
    ],
)
def test_a_mistake_exits_2_with_advice(arguments, message):
    result = run("callgraph", *arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


def test_text_lists_each_function_and_ends_with_a_summary():
    lines = text().splitlines()
    assert lines[:7] == [
        "helper (app.c:1) -> puts",
        "on_open (app.c:2) -> app.c:helper",
        "on_close (app.c:3)",
        "compare (app.c:4)",
        "main (app.c:5) -> on_close, qsort, mystery",
        "  app.c:6:5  through a pointer -> on_open, on_close, or external code",
        "  app.c:8:5  via qsort -> compare",
    ]
    assert "1 external function with no model: mystery" in lines
    assert lines[-2:] == [
        "Entries: main",
        "7 functions, 10 calls, 3 through a pointer (mean targets 0.7; 2 with none), 1 callback; 1.50 s on cpu",
    ]


@pytest.mark.parametrize("reason", NoTarget)
@pytest.mark.parametrize("question", [[], ["--callees", "main"]])
def test_a_site_with_no_target_says_why_and_what_to_do(program, reason, question):
    cure = {"unreachable": "--library", "external": "--models", "filtered": "--no-type-filter", "never-set": "--entry"}
    program.graph = graph_of([("main", "a.c", 1)], [call(0, [], "a.c", 2, 3, why=reason)])
    heading, site, advice = text(*question).split("\n\n")[1].splitlines()
    assert heading.startswith("1 call with no target, because ")
    assert site == "  a.c:2:3  in main"
    assert cure[reason] in advice


def test_a_long_listing_is_cut_short_and_a_question_is_not(program):
    program.graph = random_graph(0, 200, 0)
    program.graph.calls.append(call(0, range(100), indirect=True))
    assert "step11 and 88 more\n" in text()
    assert "--callers" in text().splitlines()[-1]
    assert "step98, step99  [through a pointer]" in text("--callees", "step0")


@pytest.mark.parametrize(
    ("question", "lines"),
    [
        (
            "--callers on_close",
            [
                "on_close has 1 caller",
                "  app.c:6:5  main -> on_close  [through a pointer, 1 of 2 targets]",
                "  app.c:7:5  main -> on_close",
            ],
        ),
        ("--callees on_open", ["on_open calls 1 function", "  app.c:2:22  on_open -> app.c:helper"]),
        ("--callees puts", ["puts is external, so its code is not in the program"]),
        ("--path main on_close", ["main reaches on_close in 1 call", "  app.c:7:5  main -> on_close"]),
        ("--path main main", ["main reaches main in 0 calls"]),
        ("--path main orphan", ["No chain of calls leads from main to orphan"]),
        ("--unreachable", ["No entry reaches 2 functions", "  lib/old.c:1  helper", "  lib/old.c:2  orphan"]),
    ],
)
def test_text_answers_the_question(question, lines):
    assert text(*question.split()).split("\n\n")[0].splitlines() == lines


def test_copies_of_a_header_function_read_as_one(program):
    program.graph = with_copies()
    assert text().count("clamp (util.h:1)") == 1
    assert text("--callers", "clamp").startswith("clamp has 2 callers")
    assert "clamp  [another unit's copy is reached]" in text("--unreachable")


def test_json_has_the_promised_keys():
    whole = document()
    assert (whole["schema"], whole["query"], whole["entries"], whole["unknown_externals"]) == (
        1,
        None,
        [0],
        ["mystery"],
    )
    assert whole["stats"] == {"device": "cpu", "functions": 7, "seconds": {"compile": 1, "load": 0.5, "solve": 0}}
    assert whole["functions"][graphs.PUTS] == {
        "id": 7,
        "name": "puts",
        "file": None,
        "line": None,
        "external": True,
        "symbol": "puts",
        "language": "c",
        "library": False,
    }
    assert whole["calls"][0] == {
        "caller": "main",
        "caller_id": 0,
        "callees": ["on_open", "on_close"],
        "callee_ids": [1, 2],
        "indirect": True,
        "via": None,
        "file": "app.c",
        "line": 6,
        "column": 5,
        "target_count": 2,
        "no_target": None,
        "may_be_external": True,
    }
    assert (whole["calls"][3]["via"], whole["calls"][5]["no_target"]) == ("qsort", "filtered")


@pytest.mark.parametrize(
    ("question", "functions", "calls"),
    [
        ("--callers on_close", [0, 2], [(0, [2]), (0, [2])]),
        ("--callees old.c:helper", [5], [(5, [])]),
        ("--callees orphan", [5, 6, 7], [(6, [5]), (6, [7])]),
        ("--path orphan old.c:helper", [6, 5], [(6, [5])]),
        ("--path main puts", [0, 1, 4, 7], [(0, [1]), (1, [4]), (4, [7])]),
        ("--path puts main", [], []),
        ("--unreachable", [5, 6], [(6, [5])]),
    ],
)
def test_a_question_narrows_json_and_dot_and_keeps_the_ids(question, functions, calls):
    narrowed = document(*question.split())
    assert narrowed["query"]["kind"] == question.split()[0][2:]
    assert [function["id"] for function in narrowed["functions"]] == functions
    assert [(each["caller_id"], each["callee_ids"]) for each in narrowed["calls"]] == calls
    statements = [line.strip(" ;").partition(" [")[0] for line in text("--format=dot", *question.split()).splitlines()]
    expected = {f"f{id}" for id in functions} | {f"f{caller} -> f{id}" for caller, ids in calls for id in ids}
    assert {each for each in statements if each.startswith("f") and '"' not in each} == expected


def test_a_failure_prints_the_same_json_keys():
    result = run("callgraph", "app.c", "--format", "json", "--callers", "absent")
    failed, whole = json.loads(result.stdout), document()
    assert result.exit_code == 2
    assert "absent" in failed["errors"][0]
    assert (failed.keys(), failed["stats"].keys()) == (whole.keys(), whole["stats"].keys())


@pytest.mark.parametrize("question", QUESTIONS)
@pytest.mark.parametrize("format", ["text", "json", "dot", "html"])
def test_a_skipped_unit_exits_2_with_a_result_that_says_so(program, tmp_path, format, question):
    program.errors, program.warnings = ["bad.c was skipped"], ["x.cpp is C++"]
    result = run("callgraph", "app.c", *question, "--format", format, "-o", tmp_path / "out")
    assert (result.exit_code, result.stderr) == (2, "warning: x.cpp is C++\nerror: bad.c was skipped\n")
    written = (tmp_path / "out").read_text()
    assert "helper" in written or "on_open" in written
    assert ("bad.c was skipped" if format == "json" else "Incomplete") in written


def test_dot_tells_the_kinds_of_call_apart():
    lines = text("--format", "dot").splitlines()
    assert {"  f0 -> f2;", "  f0 -> f2 [style=dashed];", '  f0 -> f3 [style=dotted, label="via qsort"];'} < set(lines)
    assert any("type filter removed them all" in line for line in lines)


def test_odd_names_stay_text(program):
    program.graph = graph_of([('a"];\\N&lt;\x1b[2J\n', "größe \udcff.c", 1)])
    assert text().startswith('a"];\\N&lt;\\x1b[2J\\n (größe \\udcff.c:1)\n')
    assert r'f0 [label="a\"];\\N&amp;lt;\\x1b[2J\n", tooltip="größe \\udcff.c:1"' in text("--format", "dot")
    assert document()["functions"][0]["name"] == program.graph.functions[0].name


@pytest.mark.parametrize(
    ("name", "options", "start"),
    [
        ("g.HTML", [], "<!"),
        ("g.dot", [], "digraph"),
        ("g.json", [], "{"),
        ("g.svg", [], "helper (app.c:1)"),
        ("g.json", ["--format", "dot"], "digraph"),
    ],
)
def test_the_suffix_of_the_output_picks_the_format(tmp_path, name, options, start):
    text("--output", str(tmp_path / name), *options)
    assert (tmp_path / name).read_text().startswith(start)


@pytest.mark.parametrize("name", ["first.c", "compile_commands.json", "given.ll", "models.toml"])
def test_an_input_is_never_overwritten(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    Path(name).write_text("precious")
    result = run("callgraph", "-o", str(tmp_path / name), "given.ll", "--models", "models.toml", "--format", "json")
    assert (result.exit_code, Path(name).read_text()) == (2, "precious")
    assert "would overwrite an input" in result.stderr


def test_a_program_without_functions_is_not_clean(program):
    program.graph = replace(program.graph, functions=[], calls=[], entries=[])
    result = run("callgraph", "app.c")
    assert (result.exit_code, result.stdout) == (2, "")
    assert "No function is defined in app.c" in result.stderr


def test_main_leads_the_entries(program):
    program.graph = replace(program.graph, entries=[each.id for each in reversed(program.graph.functions)])
    assert "\nEntries: main, " in text()
