"""`headrace demo`."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from headrace.cli.options import add_device_option
from headrace.cli.profiling import add_profile_options
from headrace.cli.streams import Status, write_blocks, write_result
from headrace.report import borrows
from headrace.report.calls import answers, as_text
from headrace.report.outcome import Outcome
from headrace.report.sources import Sources
from headrace.report.taint import as_text as taint_as_text
from headrace.report.taint.triage import taint_report

if TYPE_CHECKING:
    from headrace.memory.program import AnalysedProgram

_QUERY = "member-writers"


def configure(parser: ArgumentParser) -> None:
    add_device_option(parser)
    add_profile_options(parser)


def run(options: Namespace) -> Status:
    _show_borrow_check(options.device)
    _show_c_program(options.device)
    return Status.CLEAN


def _show_borrow_check(device: str | None) -> None:
    from headrace.rust import example

    write_result(f"{example.source()}\nHeadrace's verdict, from the facts that rustc dumped for this crate:\n\n", None)
    write_result(borrows.as_text(example.check_example(explain="raise_level", device=device)), None)


def _show_c_program(device: str | None) -> None:
    from headrace.c import example
    from headrace.c.program import unwrap
    from headrace.checks.call_graph import call_graph
    from headrace.checks.taint.check import check_taint
    from headrace.checks.taint.rules import read_rules

    lines = (f"{number:2}  {line}".rstrip() for number, line in enumerate(example.source().splitlines(), 1))
    write_result("\n".join(["", *lines, "", "Headrace's call graph, from the bitcode of this program:", "", ""]), None)
    program = unwrap(example.load_example(device=device))
    graph = call_graph(program)
    report = answers.CallReport(graph, answers.everything(graph), Outcome.of(program))
    write_result(as_text.render(report), None)

    sources = Sources({"admin.c": example.source()})
    _show_query(program, sources)

    write_result("\nAnd how outside input reaches a dangerous call in it:\n\n", None)
    write_result(taint_as_text.render(taint_report(program, check_taint(program, read_rules()), sources)), None)


def _show_query(program: AnalysedProgram, sources: Sources) -> None:
    from headrace.checks.facts import SCHEMA
    from headrace.checks.queries import EXAMPLES
    from headrace.checks.query import run_query
    from headrace.relations.reading import read_rules
    from headrace.report.query import as_text as query_as_text
    from headrace.report.query.results import query_report

    rule_file = EXAMPLES[_QUERY]
    text = rule_file.read_text(encoding="utf-8")
    write_result(
        f"\nA check is a page of rules. This is `headrace query {_QUERY}`, and what it finds:\n\n{text}\n", None
    )
    rules = read_rules(rule_file, SCHEMA)
    result = run_query(program, rules)
    report = query_report(rules, result.evaluation, result.findings, rule_file, Outcome.of(program), sources)
    write_blocks(lambda: query_as_text.render(report), None)
