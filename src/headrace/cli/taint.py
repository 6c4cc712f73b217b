"""`headrace taint`."""

import os
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from functools import partial
from pathlib import Path

from headrace.cli import c_inputs
from headrace.cli.options import add_baseline_option, add_output_options
from headrace.cli.streams import Status, progress_bar, tell, write_result
from headrace.report.baseline import read_baseline
from headrace.report.sources import Sources
from headrace.report.taint import as_html, as_json, as_sarif, as_text
from headrace.report.taint.triage import TaintReport, taint_report

failure_as_json = as_json.render_failure


def configure(parser: ArgumentParser) -> None:
    c_inputs.configure(parser)
    add_output_options(parser, "sarif", "html")
    add_baseline_option(parser).add_argument(
        "--rule-file",
        action="append",
        default=[],
        dest="rule_files",
        type=Path,
        metavar="FILE",
        help="a TOML file of more sources, sinks, propagators and sanitisers; repeatable",
    )


def run(options: Namespace) -> Status:
    from headrace.checks.taint.check import check_taint
    from headrace.checks.taint.rules import read_rules

    # A typo in either should not cost a compile of the whole program.
    rules = read_rules(options.rule_files)
    baseline = options.baseline and read_baseline(options.baseline)
    with progress_bar() as progress:
        program = c_inputs.load(options, progress)
        report = taint_report(program, check_taint(program, rules), Sources(), baseline)
    tell("warning", report.outcome.warnings)
    tell("error", report.outcome.errors)
    if not report.outcome.functions:
        raise c_inputs.no_function_error(options)
    renderers: dict[str, Callable[[TaintReport], str]] = {
        "text": as_text.render,
        "json": as_json.render,
        "sarif": partial(as_sarif.render, default_file=os.path.relpath(options.inputs[0])),
        "html": as_html.render,
    }
    write_result(renderers[options.format](report), options.output)
    return Status.INCOMPLETE if report.outcome.errors else Status.FINDINGS if report.findings else Status.CLEAN
