import pytest

from headrace.c.example import load_example
from headrace.c.program import unwrap
from headrace.checks.facts import SCHEMA
from headrace.checks.queries import C_EXAMPLES, EXAMPLES
from headrace.checks.query import run_query
from headrace.errors import InputError
from headrace.memory import program as program_module
from headrace.relations.reading import parse_rules
from tests.checks.facts.samples import PROGRAMS, load_source

FINDING = ".decl finding(i: number, message: symbol) .output finding\n"


def findings(program, text):
    return run_query(unwrap(program), parse_rules(text, SCHEMA)).findings


@pytest.mark.parametrize("compiler", ["clang-19", "zig"])
@pytest.mark.parametrize("name", C_EXAMPLES)
def test_an_example_finds_just_the_marked_lines(name, compiler):
    source, rules = (PROGRAMS / f"{name}.c").read_text(), EXAMPLES[name].read_text()
    if name == "member-writers":
        rules += 'watched("account", "balance").'
    lines = enumerate(source.splitlines(), 1)
    marked = {number: line.partition("// FINDING")[2].strip() for number, line in lines if "// FINDING" in line}
    found = findings(load_source(source, compiler=compiler), rules)
    assert [each.line for each in found] == list(marked)
    assert [each.message for each in found if marked[each.line] not in each.message] == []


def test_the_member_query_unedited_shows_who_writes_the_demo_s_request():
    found = findings(load_example(), EXAMPLES["member-writers"].read_text())
    assert [(each.function, each.line, each.message.split("`")[1]) for each in found] == [
        ("main", 38, "request.action"),
        ("main", 38, "request.argument"),
    ]


def test_the_member_query_reports_a_name_that_no_code_uses():
    (found,) = findings(load_example(), EXAMPLES["member-writers"].read_text() + 'watched("reqest", "action").')
    assert found.message.startswith("no code uses `reqest.action`")


def test_a_query_gives_rows_as_solve_does():
    rows = load_example().query("""
        .decl runs(callee: symbol, line: number) .output runs
        runs(name, line) :-
            member_read(v, "command", "run"), operand(i, 0, v), call_target(i, f), function(f, name, _, line).
    """)
    assert {name: each.tolist() for name, each in rows.items()} == {
        "runs": [["ping_host", 12], ["show_uptime", 9], ["show_version", 10]]
    }


def test_only_the_relations_that_follow_pointers_run_the_points_to_analysis(monkeypatch):
    monkeypatch.setattr(program_module, "lower", lambda *arguments, **options: pytest.fail("points-to ran"))
    following = {"call_target", "callback", "writer", "points_to", "pointer_set", "set_object", "memory_object"}
    others = [name for name in SCHEMA if name not in following]
    assert set(load_example().query(f".output {', '.join(others)}")) == set(others)


def test_findings_are_at_instructions_functions_and_variables_in_the_order_of_their_places():
    found = findings(
        load_example(),
        FINDING
        + """
        finding(v, "local") :- local_variable(v, _, "equals").
        finding(v, "global") :- global_variable(v, "commands").
        finding(f, "function") :- function(f, "dispatch", _, _) ; function(f, "getenv", _, _).
        finding(i, "call") :- direct_call(i, f), function(f, "remove", _, _).
        finding(v, "parameter") :- parameter(v, f, 0), function(f, "ping_host", _, _).
        """,
    )
    assert [(each.message, each.function, each.line) for each in found] == [
        ("parameter", "ping_host", 12),
        ("call", "factory_reset", 19),
        ("global", None, 21),
        ("function", "dispatch", 25),
        ("local", "main", 34),
        ("function", "getenv", None),
    ]


def test_a_query_may_declare_a_fact_itself_or_take_its_name():
    program, output = load_example(), ".decl count_of(n: number) .output count_of  count_of(count : defined(_))."
    assert program.query(f".decl defined(function: number) .input defined {output}")["count_of"].tolist() == [[6]]
    assert program.query(f'.decl defined(x: symbol) defined("a"). {output}')["count_of"].tolist() == [[1]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (".decl defined(f: symbol) .input defined .output defined", r"`defined\(f: symbol\)` does not match .*number"),
        (".decl edge(a: number) .input edge .output edge", r"`.input edge` .* does not have.*call_target"),
        (".decl finding(message: symbol) .output finding", r"Declare it as `finding\(i: number, message: symbol\)`"),
        (FINDING + 'finding(-1, "odd").', "'odd' is at -1, which is no instruction"),
        (FINDING + 'finding(99999, "odd").', "'odd' is at 99999, which is no instruction"),
        (FINDING + 'finding(v, "odd") :- integer(v, 1).', "which is no instruction"),
    ],
)
def test_a_mistake_gets_its_cure(text, message):
    with pytest.raises(InputError, match=message):
        load_example().query(text)
