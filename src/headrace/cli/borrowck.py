"""`headrace borrowck`."""

import os
from argparse import ArgumentParser, Namespace
from pathlib import Path

from headrace.cli.options import add_device_option, add_output_options, add_selection_options, selection_of
from headrace.cli.profiling import add_profile_options
from headrace.cli.streams import Status, progress_bar, tell, write_result
from headrace.report import borrows

failure_as_json = borrows.failure_as_json


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "path", type=Path, metavar="PATH", help="a Cargo project, a .rs file, or a folder of rustc's facts"
    )
    add_output_options(parser, "sarif", "html")
    add_device_option(parser)
    add_profile_options(parser)
    parser.add_argument(
        "--rules",
        choices=("nll", "polonius"),
        default="nll",
        help="rustc's own (the default), or location-sensitive ones that set apart what only rustc's reject",
    )
    parser.add_argument(
        "--explain", metavar="FUNCTION", help="draw where each loan of this function is live, and what keeps it alive"
    )
    parser.add_argument(
        "--allow-missing", action="store_true", help="accept a clean result although relation files are missing"
    )
    parser.add_argument(
        "--show-undecided", action="store_true", help="list what the facts cannot decide, not only count it"
    )

    add_selection_options(parser)


def run(options: Namespace) -> Status:
    with progress_bar() as progress:
        from headrace import rust

        report = rust.check(
            options.path,
            rules=options.rules,
            explain=options.explain,
            device=options.device,
            allow_missing=options.allow_missing,
            progress=progress,
            **selection_of(options),
        )
    tell("warning", report.warnings)
    tell("error", report.errors)
    if options.format == "json":
        write_result(borrows.as_json(report), options.output)
    elif options.format == "sarif":
        from headrace.report import borrows_sarif

        default_file = os.path.relpath(options.path)
        write_result(borrows_sarif.render(report, default_file, show_undecided=options.show_undecided), options.output)
    else:
        render = borrows.as_html if options.format == "html" else borrows.as_text
        write_result(render(report, show_undecided=options.show_undecided), options.output)
    return Status.INCOMPLETE if report.errors else Status.FINDINGS if report.findings else Status.CLEAN
