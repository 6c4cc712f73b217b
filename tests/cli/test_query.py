import io
import json
import os
import shutil
from contextlib import redirect_stdout
from pathlib import Path

import pytest

from headrace import cli
from headrace.c import example
from headrace.checks.queries import C_EXAMPLES, EXAMPLES
from headrace.relations.fact_files import FactFile
from headrace.relations.fact_text import formatting
from tests.c.projects import write
from tests.cli.running import run
from tests.cli.test_commands import imported_packages

PATHS = """
.decl edge(a: symbol, b: symbol)  .input edge
.decl path(a: symbol, b: symbol)  .output path  .printsize edge
path(a, b) :- edge(a, b).
path(a, c) :- path(a, b), edge(b, c).
"""
PATH_ROWS = "a\tb c\na\té\nb c\té\n"
NO_SHELL = """
.decl finding(i: number, message: symbol)  .output finding
finding(i, "runs a shell") :- call_target(i, f), function(f, "system", _, _).
"""
ON_FACTS = "query", "paths.dl", "-F", "facts"
ON_PROGRAM = "query", "no-shell.dl", "admin.bc"


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(Path(example.__file__).with_name("admin.bc"), tmp_path)
    write({"paths.dl": PATHS, "facts/edge.facts": "b c\té\na\tb c\n", "no-shell.dl": NO_SHELL})
    write({"admin.c": example.source()})


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def as_json(*arguments):
    result = run(*arguments, "--format", "json")
    return result.exit_code, json.loads(result.stdout)


def test_relations_are_printed_and_nothing_is_written():
    before, result = files(), run(*ON_FACTS)
    assert (result.exit_code, result.stderr) == (0, "")
    assert result.stdout == f"path(a, b): 3 rows\n{PATH_ROWS}\nedge\t2\n"
    assert files() == before


def test_output_folder_is_made_and_sizes_stay_on_stdout():
    result = run(*ON_FACTS, "-D", "out/new")
    assert (result.exit_code, result.stdout) == (0, "edge\t2\n")
    assert os.listdir("out/new") == ["path.csv"]
    assert Path("out/new/path.csv").read_text() == PATH_ROWS


def test_dash_prints_outputs_in_the_frame_of_souffle():
    assert run(*ON_FACTS, "-D-").stdout == f"{'-' * 15}\npath\n{'=' * 15}\n{PATH_ROWS}{'=' * 15}\nedge\t2\n"


def test_json_has_relations_of_every_shape(monkeypatch):
    monkeypatch.setattr(formatting, "_BLOCK_BYTES", 1)
    rules = r"""
        .decl many(a: number) many(-20). many(a + 1) :- many(a), a < 20.
        .decl text(a: symbol, b: unsigned) text("\"名\"\t\n", 4294967295).
        .decl none(a: number) .decl yes() .decl no() yes().
        .output many, text, none, yes, no .printsize many"""
    write({"shapes.dl": rules})
    status, document = as_json("query", "shapes.dl")
    many = [[each] for each in range(-20, 21)]
    assert document["relations"] == {"many": many, "text": [['"名"\t\n', 2**32 - 1]], "none": [], "yes": [[]], "no": []}
    assert (status, document["schema"], document["sizes"], document["errors"]) == (0, 1, {"many": 41}, [])
    assert document["stats"]["seconds"].keys() == {"load", "solve"}


def test_json_of_a_failure_has_the_same_keys():
    _, good = as_json(*ON_FACTS)
    write({"facts/edge.facts": "a\tb\nc\n"})
    status, bad = as_json(*ON_FACTS)
    assert (status, bad.keys(), bad["stats"].keys()) == (2, good.keys(), good["stats"].keys())
    assert "edge.facts:2: " in bad["errors"][0]


def test_profile_gives_the_tuples_of_each_rule():
    profile = as_json(*ON_FACTS, "--profile")[1]["stats"]["profile"]
    assert {each["line"]: each["tuples"] for each in profile if each["file"] == "paths.dl"} == {4: 2, 5: 1}
    result = run(*ON_FACTS, "--profile")
    assert result.stdout == run(*ON_FACTS).stdout
    assert "1  paths.dl:5  path(a, c) :- path(a, b), edge(b, c).\n" in result.stderr


def test_memory_budget_is_in_mebibytes_and_names_the_relation():
    edges = "".join(f"{node}\n" for node in range(400))
    rules = ".decl n(a: number) .input n .decl cube(a: number, b: number, c: number) .printsize cube "
    write({"facts/n.facts": edges, "cube.dl": rules + "cube(a, b, c * 999983) :- n(a), n(b), n(c)."})
    result = run("query", "cube.dl", "-F", "facts", "--memory-budget", 16)
    assert (result.exit_code, "cube" in result.stderr) == (2, True)
    assert run(*ON_FACTS, "--memory-budget", 16).exit_code == 0


@pytest.mark.parametrize("options", [(), ("-D", "-")])
def test_symbols_stay_text_on_a_terminal(options):
    write({"facts/edge.facts": "\x1b[2J\t\u202eb\n"})
    terminal = io.TextIOWrapper(io.BytesIO())
    terminal.isatty = lambda: True
    with redirect_stdout(terminal):
        assert cli.run([*ON_FACTS, *options]) == 0
    assert b"\n\\x1b[2J\t\\u202eb\n" in terminal.buffer.getvalue()


@pytest.mark.parametrize(
    ("more_rules", "options", "message"),
    [
        ('.output path(filename="edge.facts")', ("-D", "facts"), "would overwrite the input facts/edge.facts"),
        ('.output path(filename="paths.dl")', ("-D", "."), "would overwrite the input paths.dl"),
        ('.output path(filename="../path.csv")', ("-D", "out"), "not inside --output-dir"),
        ("", ("-o", "facts/edge.facts"), "would overwrite the input"),
        ("", ("-o", "paths.dl"), "would overwrite an input"),
        ("", ("-D", "out", "-o", "out/path.csv"), "would both write"),
        ("", ("-D", "admin.c"), "is no folder"),
        ('.decl late(a: symbol) .output late late("a\\tb").', ("-D", "out"), "holds the delimiter"),
        ("", ("more.dl",), "The rules go first"),
        ("", ("-j4",), "--help lists the options"),
        ("", ("--library",), "for a program"),
        ("", ("-D", "-", "--format", "json"), "both write to stdout"),
        ("", ("--memory-budget", "2G"), "whole number of MiB"),
    ],
)
def test_refused_run_changes_no_file(more_rules, options, message):
    write({"paths.dl": PATHS + more_rules})
    before, result = files(), run(*ON_FACTS, *options)
    assert (result.exit_code, files()) == (2, before)
    assert message in result.stderr


def test_interrupted_output_leaves_the_earlier_file(monkeypatch):
    def blocks(self):
        yield b"half a "
        raise KeyboardInterrupt

    write({"out/path.csv": "earlier\n"})
    monkeypatch.setattr(FactFile, "blocks", blocks)
    before = files()
    assert (run(*ON_FACTS, "-D", "out").exit_code, files()) == (130, before)


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        (NO_SHELL.replace("finding(i, ", "finding(j, "), "no-shell.dl:3"),
        (PATHS, "`.input edge`"),
        (".decl finding(a: symbol) .output finding", "cannot be reported"),
    ],
)
def test_rules_are_checked_before_the_program_is_read(rules, message):
    write({"no-shell.dl": rules})
    result = run("query", "no-shell.dl", "missing.c")
    assert (result.exit_code, message in result.stderr) == (2, True)


def test_rules_that_read_facts_need_an_input():
    for rules in ("paths.dl", "no-shell.dl"):
        assert "no input is named" in run("query", rules).stderr
    assert "Write `--facts facts`" in run("query", "paths.dl", "facts").stderr


def test_findings_show_their_source_line():
    result = run(*ON_PROGRAM)
    assert result.exit_code == 1
    assert (
        "error[no-shell]: runs a shell\n  --> admin.c:15:12 in ping_host\n"
        "      return system(line);\n"
        "             ^^^^^^\n"
        "\n2 findings in 6 functions; "
    ) in result.stdout


def test_findings_in_json_and_sarif_agree():
    status, document = as_json(*ON_PROGRAM)
    places = [(each["rule"], each["function"], each["file"], each["line"]) for each in document["findings"]]
    assert (status, places) == (
        1,
        [("no-shell", "show_uptime", "admin.c", 9), ("no-shell", "ping_host", "admin.c", 15)],
    )
    assert run(*ON_PROGRAM, "-o", "found.sarif").exit_code == 1
    results = json.loads(Path("found.sarif").read_text())["runs"][0]["results"]
    marks = [each["partialFingerprints"]["primaryLocationLineHash"] for each in results]
    assert marks == [each["fingerprint"] for each in document["findings"]]
    region = results[1]["locations"][0]["physicalLocation"]["region"]
    assert (results[1]["ruleId"], region["startLine"], region["startColumn"]) == ("no-shell", 15, 12)


def test_comment_suppresses_a_finding_and_may_name_other_rules():
    source = example.source().replace("system(line);", "system(line); // headrace: ignore[no-shell, command-injection]")
    write({"admin.c": source})
    _, document = as_json(*ON_PROGRAM)
    assert [[each["line"] for each in document[key]] for key in ("findings", "suppressed")] == [[9], [15]]
    assert document["warnings"] == []


@pytest.mark.parametrize("baseline", ["known.json", "known.sarif"])
def test_baseline_hides_only_old_findings(baseline):
    run(*ON_PROGRAM, "-o", baseline)
    assert run(*ON_PROGRAM, "--baseline", baseline).exit_code == 0
    write({"no-shell.dl": NO_SHELL + 'finding(i, "removes") :- call_target(i, f), function(f, "remove", _, _).'})
    status, document = as_json(*ON_PROGRAM, "--baseline", baseline)
    assert (status, [each["message"] for each in document["findings"]]) == (1, ["removes"])


def test_baseline_tells_messages_of_one_line_apart_but_not_by_their_line_numbers():
    rule = 'finding(i, "{}") :- call_target(i, f), function(f, "remove", _, _).'.format
    write({"no-shell.dl": NO_SHELL + rule("argument 2, from line 3 and a.c:4:1")})
    run(*ON_PROGRAM, "-o", "known.json")
    write({"no-shell.dl": NO_SHELL + "".join(rule(f"argument {n}, from line 5 and a.c:6:2") for n in (1, 2))})
    _, document = as_json(*ON_PROGRAM, "--baseline", "known.json")
    assert [each["message"] for each in document["findings"]] == ["argument 1, from line 5 and a.c:6:2"]


def test_bare_declaration_of_a_fact_gets_the_rows_of_the_program():
    write({"no-shell.dl": NO_SHELL + ".decl call_target(call: number, callee: number)"})
    status, document = as_json(*ON_PROGRAM)
    assert (status, len(document["findings"]), document["warnings"]) == (1, 2, [])
    write({"no-shell.dl": NO_SHELL + ".decl defined(f: symbol) .output defined"})
    assert "`defined(f: symbol)` does not match" in run(*ON_PROGRAM).stderr


def test_fact_files_give_the_inputs_that_a_program_lacks():
    rules = NO_SHELL.replace('"system", _, _)', "name, _, _), banned(name)") + ".decl banned(n: symbol) .input banned"
    write({"no-shell.dl": rules, "facts/banned.facts": "remove\n"})
    status, document = as_json(*ON_PROGRAM, "-F", "facts")
    assert (status, [each["function"] for each in document["findings"]]) == (1, ["factory_reset"])
    assert "--facts" in run(*ON_PROGRAM).stderr


@pytest.mark.parametrize(
    ("body", "warnings"),
    [
        ("load(i, _address)", []),
        ("load(i, mid),\nload(mdi, _)", ["4: the variable `mid` occurs only once", "5: the variable `mdi` occurs"]),
        ("empty(i)", ["1: `empty` has no input, fact or rule"]),
        ('instruction(i, _, "stroe", _, _)', ["4: no opcode is `stroe`. Fix: did you mean `store`?"]),
        ('load(i, _), count : { !comparison(i, "lt", _, _) } = 1', ["4: no predicate is `lt`"]),
    ],
)
def test_likely_mistake_gets_a_warning_with_its_place(body, warnings):
    write({"no-shell.dl": f'.decl empty, unused(i: number){NO_SHELL}finding(i, "") :- {body}.'})
    found = as_json(*ON_PROGRAM)[1]["warnings"]
    assert all(each.startswith(f"no-shell.dl:{start}") for each, start in zip(found, warnings, strict=True))


@pytest.mark.parametrize("name", C_EXAMPLES)
def test_example_gets_no_warning(name):
    assert as_json("query", name, "admin.bc")[1]["warnings"] == []


@pytest.mark.parametrize(
    ("arguments", "cure"),
    [
        (("admin.c", "no-shell.dl"), "The rules go first"),
        (("recursion", "-F", "facts"), "these rules need a program"),
        (("bare.dl", "admin.bc"), "`.decl finding(i: number, message: symbol)` and `.output finding`"),
    ],
)
def test_slip_gets_its_cure(arguments, cure):
    write({"bare.dl": 'finding(i, "loads") :- load(i, _).'})
    result = run("query", *arguments)
    assert (result.exit_code, cure in result.stderr) == (2, True)


def test_line_of_spaces_counts_as_empty_where_it_is_no_row():
    write({"n.dl": ".decl n(a: number) .input n .output n", "facts/n.facts": "1\n \r\n2\n  "})
    assert as_json("query", "n.dl", "-F", "facts")[1]["relations"] == {"n": [[1], [2]]}


def test_facts_of_a_program_are_exported():
    write({"names.dl": ".decl name(a: symbol) .output name name(a) :- function(_, a, _, 25)."})
    assert run("query", "names.dl", "admin.bc", "-D", "out").exit_code == 0
    assert Path("out/name.csv").read_text() == "dispatch\n"


def test_findings_in_a_folder_of_facts_have_no_place_and_still_gate():
    write(
        {"paths.dl": PATHS + '.decl finding(to: symbol, m: symbol) .output finding finding(b, "far") :- path("a", b).'}
    )
    result = run(*ON_FACTS)
    assert (result.exit_code, "\nerror[paths]: far (to = é)\n\n2 findings; " in result.stdout) == (1, True)
    run(*ON_FACTS, "-o", "known.sarif")
    write({"facts/edge.facts": "a\tA\na\té\n"})
    status, document = as_json(*ON_FACTS, "--baseline", "known.sarif")
    assert (status, [(each["message"], each["file"]) for each in document["findings"]]) == (1, [("far (to = A)", None)])


def test_finding_that_is_no_output_gets_a_warning():
    write({"paths.dl": PATHS + ".decl finding(a: symbol) finding(a) :- edge(a, _)."})
    assert "Add `.output finding`" in run(*ON_FACTS).stderr


def test_examples_are_listed_copied_and_run_by_name_unless_a_file_has_that_name():
    assert [line.split()[0] for line in run("query", "--example").stdout.splitlines()] == list(EXAMPLES)
    run("query", "--example", "recursion", "-o", "mine.dl")
    assert Path("mine.dl").read_text() == EXAMPLES["recursion"].read_text()
    assert run("query", "recursion", "admin.bc").stdout.startswith("0 findings in 6 functions")
    write({"recursion": NO_SHELL})
    assert run("query", "recursion", "admin.bc").exit_code == 1
    for arguments in (["recursoin", "admin.bc"], ["--example", "recursoin"]):
        assert "recursion" in run("query", *arguments).stderr


def test_help_imports_no_slow_library():
    assert imported_packages("query", "--help") & {"argparse", "numpy", "llvmlite", "rich"} == {"argparse"}


def test_demo_shows_an_example_and_its_findings():
    before, _, after = run("demo").stdout.partition(EXAMPLES["member-writers"].read_text())
    assert "`headrace query member-writers`" in before
    assert after.startswith("\nerror[member-writers]: ")
    assert "      struct request request = {query, equals + 1};\n" in after
