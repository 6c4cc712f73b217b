"""The command line. Each command imports its analysis when it runs, so that `--help` starts at once."""

import argparse
import atexit
import gc
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import NoReturn

from headrace.cli import borrowck, c_inputs, callgraph, demo, devices, ops, scan, taint
from headrace.cli import slice as slice_command
from headrace.cli.interruption import exit_on_interrupt
from headrace.cli.options import settle_format
from headrace.cli.streams import OutputError, ReaderLeftError, Status, describe, standard_streams, tell, write_result
from headrace.report import sarif
from headrace.report.document import failure_as_json

_COMMANDS = {
    "borrowck": borrowck,
    "callgraph": callgraph,
    "slice": slice_command,
    "taint": taint,
    "scan": scan,
    "demo": demo,
    "devices": devices,
    "ops": ops,
}


def _parsers() -> tuple[argparse.ArgumentParser, dict[str, argparse.ArgumentParser]]:
    """The parser of the whole command line, and that of each command."""
    parser = argparse.ArgumentParser(
        prog="headrace",
        description="Program analyses as compute kernels.",
        epilog="Exit status: 0 done and clean, 1 findings, 2 could not finish, 130 interrupted.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="store_true", help="print the version and exit")
    commands = parser.add_subparsers(title="commands", dest="command", metavar="COMMAND")
    for name, module in _COMMANDS.items():
        module.configure(commands.add_parser(name, help=module.SUMMARY, description=module.SUMMARY, allow_abbrev=False))
    return parser, commands.choices


def run(arguments: Sequence[str]) -> Status:
    parser, commands = _parsers()
    if arguments and arguments[0] in commands and c_inputs.is_taken_by(commands[arguments[0]]):
        options = c_inputs.parse(commands[arguments[0]], arguments[1:])
        options.command, options.version = arguments[0], False
    else:
        options = parser.parse_args(arguments)
    settle_format(options)
    # Python's own status for an exception is 1, which here would claim findings.
    try:
        if options.version:
            from importlib.metadata import version

            write_result(f"headrace {version('headrace')}\n", None)
            return Status.CLEAN
        if not options.command:
            parser.print_help(sys.stderr)
            return Status.INCOMPLETE
        return _run_command(options)
    except KeyboardInterrupt:
        return Status.INTERRUPTED
    except ReaderLeftError:
        return Status.INCOMPLETE
    except Exception as error:
        tell("error", [describe(error)])
        return Status.INCOMPLETE


def _run_command(options: argparse.Namespace) -> Status:
    command = _COMMANDS[options.command]
    try:
        status: Status = command.run(options)
    except OutputError:
        raise
    except Exception as error:
        renderers = {"json": getattr(command, "failure_as_json", failure_as_json), "sarif": sarif.render_failure}
        if render := renderers.get(getattr(options, "format", "")):
            # The first fault is the one to tell of.
            with suppress(OutputError):
                write_result(render(describe(error)), options.output)
        raise
    return status


def main() -> NoReturn:
    # Start-up is much of a run. Nothing uses the threads that NumPy's BLAS would start, the collector would only
    # walk the imported modules again and again, and at exit it need not walk them at all.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    with exit_on_interrupt(), standard_streams():
        sys.exit(run(sys.argv[1:]))
