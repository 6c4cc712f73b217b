"""`headrace slice`."""

import re
from argparse import ArgumentParser, Namespace

from headrace.cli import c_inputs
from headrace.cli.options import add_output_options
from headrace.cli.streams import Status, progress_bar, tell, write_result
from headrace.errors import InputError
from headrace.report import slices
from headrace.report.outcome import Outcome

failure_as_json = slices.failure_as_json
_PLACE = re.compile(r"(.+):([0-9]{1,9})", re.DOTALL)


def configure(parser: ArgumentParser) -> None:
    c_inputs.configure(parser)
    parser.usage = "%(prog)s INPUT... --at FILE:LINE [options] [-- COMPILER_FLAG...]"
    add = parser.add_argument_group("the slice").add_argument
    add("--at", required=True, metavar="FILE:LINE", help="the line; FILE is any unique suffix of its file's path")
    add("--forward", action="store_true", help="show what depends on the line, not what influences it")
    add("--context", type=int, default=1, metavar="N", help="lines of text around each kept one; the default is 1")
    add_output_options(parser)


def run(options: Namespace) -> Status:
    from headrace.checks.slices.slicer import slice_lines

    file, line = _place(options.at)
    if options.context < 0:
        raise InputError(f"--context {options.context} is negative. Give 0 or more.")
    program = None
    try:
        with progress_bar() as progress:
            program = c_inputs.load(options, progress)
            lines = slice_lines(program, file, line, forward=options.forward)
    finally:
        # A skipped unit may be why the file is unknown.
        if program:
            tell("warning", program.warnings)
            tell("error", program.errors)
    report = slices.SliceReport(lines, options.forward, Outcome.of(program))
    text = slices.as_json(report) if options.format == "json" else slices.as_text(report, context=options.context)
    write_result(text, options.output)
    return Status.INCOMPLETE if program.errors else Status.CLEAN


def _place(text: str) -> tuple[str, int]:
    if not (match := _PLACE.fullmatch(text)):
        raise InputError(f"--at {text} is not FILE:LINE. Give a file and one line number, such as main.c:42.")
    if _PLACE.fullmatch(match[1]):
        raise InputError(f"--at {text} has a column, and a slice is of a whole line. Give --at {match[1]}.")
    if not int(match[2]):
        raise InputError(f"--at {text} names line 0. Lines count from 1.")
    return match[1], int(match[2])
