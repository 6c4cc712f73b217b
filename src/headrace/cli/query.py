"""`headrace query`."""

from __future__ import annotations

import os
import sys
import time
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from contextlib import suppress
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING

from headrace.cli import c_inputs
from headrace.cli.options import add_baseline_option, add_output_options
from headrace.cli.streams import Status, progress_bar, tell, write_blocks, write_result
from headrace.errors import InputError
from headrace.report.baseline import read_baseline
from headrace.report.outcome import Outcome
from headrace.report.sources import Sources
from headrace.report.terminal import table

if TYPE_CHECKING:
    from headrace.checks.query import QueryFinding
    from headrace.relations.columns import Evaluation
    from headrace.relations.rules import RuleProgram
    from headrace.report.query.results import QueryReport

_MEBIBYTE = 1 << 20


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "rules", nargs="?", type=Path, metavar="RULES", help="a file of rules in Soufflé's syntax, or an example's name"
    )
    add("--facts", "-F", type=Path, metavar="DIR", help="read NAME.facts in DIR for each input that no program gives")
    add("--output-dir", "-D", type=Path, metavar="DIR", help="write each output to NAME.csv in DIR; - is stdout")
    add_output_options(parser, "sarif")
    add("--memory-budget", type=_mebibytes, metavar="MIB", help="stop if the relations would need more memory")
    add("--example", nargs="?", const="", metavar="NAME", help="list the example queries, or print the rules of one")
    c_inputs.configure(parser, is_optional=True)
    add_baseline_option(parser)
    parser.usage = (
        "%(prog)s RULES --facts DIR [options]\n"
        "       %(prog)s RULES INPUT... [--facts DIR] [options] [-- COMPILER_FLAG...]\n"
        "       %(prog)s --example [NAME]"
    )


def _mebibytes(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise ArgumentTypeError(f"{text!r} is no size. Give a whole number of MiB, such as 4096")
    return int(text) * _MEBIBYTE


def failure_as_json(error: str) -> str:
    from headrace.report.query import as_json

    return as_json.render_failure(error)


def run(options: Namespace) -> Status:
    from headrace.cli import query_outputs
    from headrace.report.query.results import query_report

    if options.example is not None:
        return _show_example(options)
    # A mistake in any of these should not cost a compile or an evaluation.
    _check_options(options)
    rule_file = _rule_file(options.rules)
    rules = _read_rules(rule_file, options)
    baseline = options.baseline and read_baseline(options.baseline)
    query_outputs.check_destinations(rules, rule_file, options)

    evaluation, placed, outcome = (_on_program if options.inputs else _on_facts)(rules, options)
    outcome = outcome.warned([*rules.warnings, *_unreported(rules)])
    report = query_report(rules, evaluation, placed, rule_file, outcome, Sources(), baseline)
    tell("warning", report.outcome.warnings)
    tell("error", outcome.errors)
    if options.inputs and not outcome.functions:
        raise c_inputs.no_function_error(options)
    if options.output_dir:
        query_outputs.write_outputs(rules, report.relations, options.output_dir)
    _write_report(report, options)
    return Status.INCOMPLETE if outcome.errors else Status.FINDINGS if report.findings else Status.CLEAN


def _check_options(options: Namespace) -> None:
    if options.rules is None:
        raise InputError("No rules are named. Give a .dl file, or a name that `headrace query --example` lists.")
    if options.rules.suffix in (".c", ".cc", ".cpp", ".rs", ".ll", ".bc", ".json"):
        raise InputError(f"{options.rules} is a program. The rules go first: `headrace query RULES {options.rules}`.")
    for misplaced in (each for each in options.inputs if each.suffix == ".dl" and not each.is_dir()):
        raise InputError(f"{misplaced} is given as a program. The rules go first, in one file that may include others.")
    if not options.inputs and c_inputs.has_options(options):
        raise InputError("Some options are for a program, and none is named. Name it after the rules, or drop them.")


def _rule_file(named: Path) -> Path:
    if named.exists() and not named.is_dir():
        return named
    from headrace.checks.queries import EXAMPLES

    if str(named) not in EXAMPLES:
        raise InputError(f"{named} is no file. Name a file of rules first, or an example: {', '.join(EXAMPLES)}.")
    return EXAMPLES[str(named)]


def _read_rules(rule_file: Path, options: Namespace) -> RuleProgram:
    from headrace.relations.reading import read_rules
    from headrace.relations.syntax.schema import UnknownRelationError

    try:
        return read_rules(rule_file) if options.facts and not options.inputs else _rules_on_program(rule_file, options)
    except UnknownRelationError as error:
        from headrace.checks.facts import SCHEMA

        if error.name == "finding":
            cure = "add `.decl finding(i: number, message: symbol)` and `.output finding`."
        elif error.name in SCHEMA:
            cure = f"these rules need a program: name one after them. Or declare `{error.name}`, with an `.input`."
        else:
            raise
        raise UnknownRelationError(error.name, error.place, cure) from None


def _rules_on_program(rule_file: Path, options: Namespace) -> RuleProgram:
    from headrace.checks.facts import SCHEMA
    from headrace.checks.query import check_declarations, unknown_constants
    from headrace.relations.reading import read_rules

    rules = read_rules(rule_file, SCHEMA)
    if rules.inputs and not options.inputs:
        raise InputError(
            f"{options.rules} reads `{rules.inputs[0].relation}`, and no input is named. "
            "Give a folder of .facts files with --facts, or a program after the rules."
        )
    for folder, transfer in product(options.inputs, rules.inputs):
        if not options.facts and transfer.relation not in SCHEMA and (folder / transfer.file).is_file():
            raise InputError(f"{folder} holds fact files, and was given as a program. Write `--facts {folder}`.")
    if options.inputs:
        check_declarations(rules, [each.relation for each in rules.inputs if options.facts])
    return replace(rules, warnings=(*rules.warnings, *dict.fromkeys(unknown_constants(rules))))


def _unreported(rules: RuleProgram) -> list[str]:
    """A check that can never fail must not pass in silence."""
    if "finding" not in rules.declarations or any(each.relation == "finding" for each in rules.outputs):
        return []
    return ["`finding` is no output, so its rows are not reported. Add `.output finding` to the rules"]


def _on_facts(rules: RuleProgram, options: Namespace) -> tuple[Evaluation, list[QueryFinding] | None, Outcome]:
    from headrace.relations.engine import evaluate
    from headrace.relations.fact_files import read_facts

    start = time.perf_counter()
    inputs = read_facts(rules, options.facts) if options.facts else {}
    loaded = time.perf_counter()
    evaluation = evaluate(
        rules, inputs, device=options.device, memory_budget=options.memory_budget, profile=options.profile
    )
    seconds = {"load": loaded - start, "solve": time.perf_counter() - loaded}
    return evaluation, None, Outcome(device=evaluation.device, seconds=seconds)


def _on_program(rules: RuleProgram, options: Namespace) -> tuple[Evaluation, list[QueryFinding] | None, Outcome]:
    from headrace.checks.facts import SCHEMA
    from headrace.checks.query import run_query
    from headrace.relations.fact_files import read_facts

    in_files = tuple(each for each in rules.inputs if each.relation not in SCHEMA)
    facts = read_facts(replace(rules, inputs=in_files), options.facts) if options.facts else {}
    with progress_bar() as progress:
        program = c_inputs.load(options, progress)
        result = run_query(program, rules, facts, memory_budget=options.memory_budget, profile=options.profile)
    return result.evaluation, result.findings, Outcome.of(program)


def _write_report(report: QueryReport, options: Namespace) -> None:
    from headrace.report.query import as_json, as_sarif, as_text

    if options.format == "json":
        write_blocks(lambda: as_json.render(report), options.output)
        return
    if options.format == "sarif":
        default_file = os.path.relpath(options.inputs[0] if options.inputs else report.rule_file)
        write_blocks(lambda: as_sarif.render(report, default_file), options.output)
    else:
        write_blocks(lambda: as_text.render(report, with_rows=not options.output_dir), options.output)
    if options.profile:
        # Nobody may be listening, and the status still counts.
        with suppress(OSError):
            sys.stderr.write(as_text.profile(report.costs))


def _show_example(options: Namespace) -> Status:
    from headrace.checks.queries import EXAMPLES, example_text

    if options.rules:
        raise InputError("--example only shows rules. To run one, put its name first: `headrace query NAME INPUT...`.")
    texts = {name: example_text(name) for name in EXAMPLES}
    if options.example and options.example not in texts:
        raise InputError(f"There is no example `{options.example}`. Name one of {', '.join(texts)}.")
    summaries = [(name, text.partition("\n")[0].lstrip("/ ")) for name, text in texts.items()]
    write_result(texts[options.example] if options.example else table(summaries), options.output)
    return Status.CLEAN
