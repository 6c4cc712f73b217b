"""`headrace borrowck`."""

import os
from argparse import ArgumentParser, Namespace
from dataclasses import fields
from pathlib import Path

from headrace.cli.options import add_device_option, add_output_options
from headrace.cli.streams import Status, progress_bar, tell, write_result
from headrace.report import borrows

failure_as_json = borrows.failure_as_json


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "path", type=Path, metavar="PATH", help="a Cargo project, a .rs file, or a folder of rustc's facts"
    )
    add_output_options(parser, "sarif", "html")
    add_device_option(parser)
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

    _add_compile_options(parser)


def _add_compile_options(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("what to compile", "All but --edition are as for `cargo check`.")
    add = group.add_argument
    add("--edition", metavar="YEAR", help="of a .rs file; the default is 2021")
    add("--workspace", action="store_true", help="every member, not only the default ones")
    add("--package", "-p", action="append", default=[], metavar="NAME", help="this member; may be repeated")
    add("--features", "-F", action="append", default=[], metavar="LIST", help="turn on these, separated by commas")
    add("--all-features", action="store_true", help="turn on every feature")
    add("--no-default-features", action="store_true", help="leave the default features off")
    add("--lib", action="store_true", help="the library")
    add("--bins", action="store_true", help="every binary")
    add("--bin", action="append", default=[], metavar="NAME", help="this binary; may be repeated")
    add("--tests", action="store_true", help="unit and integration tests")
    add("--examples", action="store_true", help="every example")
    add("--all-targets", action="store_true", help="the library, binaries, tests, examples and benchmarks")
    add("--target", metavar="TRIPLE", help="compile for this platform")


def run(options: Namespace) -> Status:
    with progress_bar() as progress:
        from headrace import rust
        from headrace.rust.selection import Selection

        selection = {field.name: getattr(options, field.name) for field in fields(Selection)}
        report = rust.check(
            options.path,
            rules=options.rules,
            explain=options.explain,
            device=options.device,
            allow_missing=options.allow_missing,
            progress=progress,
            **selection,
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
