"""The command line. Only the chosen command is imported, and its analysis only when it runs, as start-up counts."""

import argparse
import atexit
import gc
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from types import ModuleType
from typing import NoReturn

from headrace.cli import c_inputs
from headrace.cli.interruption import exit_on_interrupt
from headrace.cli.options import settle_format
from headrace.cli.profiling import profiled, settle_profile
from headrace.cli.streams import OutputError, ReaderLeftError, Status, describe, standard_streams, tell, write_result
from headrace.report import sarif
from headrace.report.document import failure_as_json

COMMANDS = {
    "borrowck": "Find loan, move and lifetime errors in a Rust crate.",
    "callgraph": "Show who can call whom in a C, C++ or Rust program, also through function pointers.",
    "slice": "Show the lines of a program that can influence a line, or that depend on it.",
    "taint": "Show how outside input can reach dangerous calls in a program.",
    "query": "Run rules in Datalog on a folder of facts, or on the facts of a program.",
    "scan": "Analyse many projects, here or on a Dask cluster, and print one line of JSON for each.",
    "demo": "Borrow-check a small crate, and show calls, a query and a taint path in C. Needs no compiler.",
    "cache": "Show where the cache is and what it holds, or clear it.",
    "devices": "List the devices, and say why any is unavailable.",
    "ops": "List the op library, show an op, or check ops on a device.",
}


def main_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="headrace",
        description="Program analyses as compute kernels.",
        epilog="Exit status: 0 done and clean, 1 findings, 2 could not finish, 130 interrupted.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="store_true", help="print the version and exit")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for name, summary in COMMANDS.items():
        commands.add_parser(name, help=summary)
    return parser


def _command(name: str) -> ModuleType:
    command: ModuleType
    match name:
        case "borrowck":
            import headrace.cli.borrowck as command
        case "callgraph":
            import headrace.cli.callgraph as command
        case "slice":
            import headrace.cli.slice as command
        case "taint":
            import headrace.cli.taint as command
        case "query":
            import headrace.cli.query as command
        case "scan":
            import headrace.cli.scan as command
        case "demo":
            import headrace.cli.demo as command
        case "cache":
            import headrace.cli.cache as command
        case "devices":
            import headrace.cli.devices as command
        case "ops":
            import headrace.cli.ops as command
    return command


def command_parser(name: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog=f"headrace {name}", description=COMMANDS[name], allow_abbrev=False)
    command = _command(name)
    command.configure(parser)
    parser.set_defaults(command=command)
    return parser


def parse(arguments: Sequence[str]) -> argparse.Namespace:
    if not arguments or arguments[0] not in COMMANDS:
        return main_parser().parse_args(arguments)
    parser, rest = command_parser(arguments[0]), arguments[1:]
    options = c_inputs.parse(parser, rest) if c_inputs.is_taken_by(parser) else parser.parse_args(rest)
    settle_format(options)
    settle_profile(parser, options)
    return options


def run(arguments: Sequence[str]) -> Status:
    options = parse(arguments)
    # Python's own status for an exception is 1, which here would claim findings.
    try:
        if "command" in options:
            return _run_command(options)
        if options.version:
            from importlib.metadata import version

            write_result(f"headrace {version('headrace')}\n", None)
            return Status.CLEAN
        main_parser().print_help(sys.stderr)
        return Status.INCOMPLETE
    except KeyboardInterrupt:
        return Status.INTERRUPTED
    except ReaderLeftError:
        return Status.INCOMPLETE
    except Exception as error:
        tell("error", [describe(error)])
        return Status.INCOMPLETE


def _run_command(options: argparse.Namespace) -> Status:
    command = options.command
    try:
        with profiled(options):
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
