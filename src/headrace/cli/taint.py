"""`headrace taint`."""

import os
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from dataclasses import replace
from pathlib import Path

from headrace.checks.taint.findings import Severity, SourceKind
from headrace.cli import c_inputs
from headrace.cli.options import add_baseline_option, add_output_options
from headrace.cli.streams import Status, progress_bar, tell, write_blocks, write_result
from headrace.errors import InputError
from headrace.report.baseline import read_baseline
from headrace.report.sources import Sources
from headrace.report.taint import as_html, as_json, as_sarif, as_text
from headrace.report.taint.triage import Selection, TaintReport, taint_report

failure_as_json = as_json.render_failure


def configure(parser: ArgumentParser) -> None:
    c_inputs.configure(parser)
    add_output_options(parser, "sarif", "html")
    group = add_baseline_option(parser)
    group.add_argument(
        "--rule-file",
        action="append",
        default=[],
        dest="rule_files",
        type=Path,
        metavar="FILE",
        help="a TOML file of more sources, sinks, propagators and sanitisers; repeatable",
    )
    group.add_argument(
        "--rule", action="append", default=[], dest="rules", metavar="NAME", help="check only this rule; repeatable"
    )
    group.add_argument(
        "--sources",
        action="extend",
        type=_source_kinds,
        metavar="A,B",
        help=f"follow only these kinds of input: {', '.join(SourceKind)}",
    )
    group.add_argument(
        "--min-severity",
        choices=[each.value for each in Severity],
        default=Severity.WARNING.value,
        help="milder findings are only counted; the default is %(default)s",
    )


def _source_kinds(text: str) -> list[SourceKind]:
    names = [name.strip() for name in text.split(",")]
    for name in (name for name in names if name not in list(SourceKind)):
        raise ArgumentTypeError(f"{name!r} is no kind of input. Use one or more of {','.join(SourceKind)}.")
    return list(map(SourceKind, names))


def run(options: Namespace) -> Status:
    report = _report(options)
    tell("warning", report.outcome.warnings)
    tell("error", report.outcome.errors)
    if not report.outcome.functions:
        raise c_inputs.no_function_error(options)
    match options.format:
        case "json":
            write_blocks(lambda: as_json.render(report), options.output)
        case "sarif":
            write_blocks(lambda: as_sarif.render(report, os.path.relpath(options.inputs[0])), options.output)
        case "html":
            write_result(as_html.render(report), options.output)
        case _:
            write_result(as_text.render(report), options.output)
    return Status.INCOMPLETE if report.outcome.errors else Status.FINDINGS if report.findings else Status.CLEAN


def _report(options: Namespace) -> TaintReport:
    from headrace.checks.taint.check import check_taint
    from headrace.checks.taint.rules import read_rules
    from headrace.memory.toml_tables import nearest

    # A typo in any of these should not cost a compile of the whole program.
    known = read_rules(options.rule_files)
    for name in (name for name in options.rules if name not in known.rules):
        raise InputError(f"--rule {name}: there is no such rule. Use {nearest(name, known.rules)}.")
    baseline = options.baseline and read_baseline(options.baseline)

    others = known.rules.keys() - (options.rules or known.rules)
    rules = replace(known, rules={name: rule for name, rule in known.rules.items() if name not in others})
    kinds = frozenset(options.sources or SourceKind)
    with progress_bar() as progress:
        program = c_inputs.load(options, progress)
        result = check_taint(program, rules, kinds)
        # Identical lines are told apart by a number, which must count those that only other input reaches.
        uses_fingerprints = baseline or options.format != "text"
        everything = check_taint(program, rules).findings if uses_fingerprints and kinds < set(SourceKind) else None
        selection = Selection(Severity(options.min_severity), others, everything)
        return taint_report(program, result, Sources(), baseline, selection)
