"""`headrace slice`."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from headrace.checks.slices.diffs import FilePatch, decode_diff, parse_diff
from headrace.checks.slices.line import parse_span
from headrace.cli import c_inputs
from headrace.cli.options import add_output_options
from headrace.cli.streams import Status, progress_bar, tell, write_result
from headrace.errors import InputError
from headrace.files import read_at_most
from headrace.report import slices
from headrace.report.outcome import Outcome

failure_as_json = slices.failure_as_json
_MOST_DIFF_BYTES = 64 << 20


def configure(parser: ArgumentParser) -> None:
    c_inputs.configure(parser)
    parser.usage = "%(prog)s INPUT... (--at FILE:LINE | --diff FILE) [options] [-- COMPILER_FLAG...]"
    group = parser.add_argument_group("the slice", "The FILE of a line is any unique suffix of its file's path.")
    add, direct = group.add_argument, group.add_mutually_exclusive_group().add_argument
    add("--at", action="append", default=[], metavar="FILE:LINE", help="a line, or FILE:FIRST-LAST; repeatable")
    add("--diff", type=Path, metavar="FILE", help="the lines that a unified diff adds or changes; - is stdin")
    direct("--forward", action="store_true", default=None, help="what depends on them; the default with --diff")
    direct(
        "--backward",
        action="store_false",
        default=None,
        dest="forward",
        help="what influences them; the default without",
    )
    add("--thin", action="store_true", help="follow only values: no conditions, and no pointers that lead to them")
    add("--depth", type=int, metavar="N", help="keep the lines that are at most N dependences away")
    add("--to", metavar="FILE:LINE", help="keep the lines on a way to this one, forward if there is one, else backward")
    add("--context", type=int, default=1, metavar="N", help="lines of text around each kept one; the default is 1")
    add_output_options(parser)


def run(options: Namespace) -> Status:
    from headrace.checks.slices.changes import changed_lines
    from headrace.checks.slices.slicer import slice_lines

    if not options.at and options.diff is None:
        raise InputError("Say where the slice starts, with --at FILE:LINE or --diff FILE.")
    at = [parse_span(each, "--at") for each in options.at]
    to = None if options.to is None else parse_span(options.to, "--to")
    for name in ("context", "depth"):
        if (getattr(options, name) or 0) < 0:
            raise InputError(f"--{name} {getattr(options, name)} is negative. Give 0 or more.")
    patches = None if options.diff is None else _read_diff(options.diff)
    forward = True if options.forward is None and patches is not None else options.forward
    program = None
    try:
        with progress_bar() as progress:
            program = c_inputs.load(options, progress)
            if patches is not None:
                changed, warnings = changed_lines(program, patches)
                at += changed
                program.warnings += warnings
            found = slice_lines(program, at, forward=forward, thin=options.thin, depth=options.depth, to=to)
    finally:
        # A skipped unit may be why the file is unknown.
        if program:
            tell("warning", program.warnings)
            tell("error", program.errors)
    outcome, is_json = Outcome.of(program), options.format == "json"
    text = slices.as_json(found, outcome) if is_json else slices.as_text(found, outcome, context=options.context)
    write_result(text, options.output)
    return Status.INCOMPLETE if program.errors else Status.CLEAN


def _read_diff(path: Path) -> list[FilePatch]:
    name = "stdin" if str(path) == "-" else str(path)
    try:
        if str(path) != "-":
            content = read_at_most(path, _MOST_DIFF_BYTES, "Give a diff of the C sources alone.")
        else:
            content = sys.stdin.buffer.read() if sys.stdin else b""
    except OSError as error:
        raise InputError(f"--diff {name} cannot be read: {error.strerror}. Name a diff, or - for stdin.") from error
    return parse_diff(decode_diff(content), name)
