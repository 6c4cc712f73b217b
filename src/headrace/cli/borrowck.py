"""`headrace borrowck`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from headrace.cli.options import add_device_option, add_output_options
from headrace.cli.streams import Status, progress_bar, tell, write_result
from headrace.report import borrows

SUMMARY = "Find loan, move and lifetime errors in a Rust crate."
failure_as_json = borrows.failure_as_json


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("path", type=Path, metavar="PATH", help="a Cargo package, or a folder of rustc's facts")
    add_output_options(parser)
    add_device_option(parser)
    parser.add_argument(
        "--allow-missing", action="store_true", help="accept a clean result although relation files are missing"
    )
    parser.add_argument(
        "--show-undecided", action="store_true", help="list what the facts cannot decide, not only count it"
    )


def run(options: Namespace) -> Status:
    with progress_bar() as progress:
        from headrace import rust

        report = rust.check(options.path, device=options.device, allow_missing=options.allow_missing, progress=progress)
    tell("warning", report.warnings)
    tell("error", report.errors)
    if options.format == "json":
        write_result(borrows.as_json(report), options.output)
    else:
        write_result(borrows.as_text(report, show_undecided=options.show_undecided), options.output)
    return Status.INCOMPLETE if report.errors else Status.FINDINGS if report.findings else Status.CLEAN
