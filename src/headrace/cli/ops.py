"""`headrace ops`, `ops show` and `ops check`."""

import runpy
import time
from argparse import ArgumentParser, Namespace
from pathlib import Path

from headrace.cli.options import add_device_option, add_output_options
from headrace.cli.profiling import add_profile_options
from headrace.cli.streams import Status, progress_bar, write_result
from headrace.errors import HeadraceError, InputError


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("action", nargs="?", choices=("list", "show", "check"), default="list")
    parser.add_argument(
        "ids", nargs="*", metavar="ID", help="ops or families, such as sort.keys or hash; by default all"
    )
    parser.add_argument(
        "--load",
        type=Path,
        action="append",
        default=[],
        metavar="FILE",
        help="run a Python file that registers more ops",
    )
    parser.add_argument("--language", choices=("ir", "llvm", "cuda", "wgsl"), default="ir", help="of the code to show")
    parser.add_argument("--type", help="what T stands for in the code to show")
    parser.add_argument(
        "--vectors", type=Path, action="append", default=[], metavar="FILE", help="more known answers to check, in TOML"
    )
    add_output_options(parser, "markdown")
    add_device_option(parser)
    add_profile_options(parser)


def run(options: Namespace) -> Status:
    from headrace.ops.declaration import select_ops
    from headrace.report import ops as report

    for path in options.load:
        _load(path)
    chosen, as_json = select_ops(options.ids or None), options.format == "json"
    if options.action == "check":
        return _check(options)
    if options.action == "list":
        write = {"text": report.list_as_text, "json": report.list_as_json, "markdown": report.reference_page}
        write_result(write[options.format](chosen), options.output)
        return Status.CLEAN
    if len(chosen) != 1:
        raise InputError(f"`ops show` takes the id of one op, such as {chosen[0].id}.")
    (op,) = chosen
    if not (kind := next((each for each in op.types if options.type in (None, each)), None)):
        raise InputError(f"{op.id} does not take {options.type}. Use {' or '.join(op.types)}.")
    write_result((report.show_as_json if as_json else report.show_as_text)(op, kind, options.language), options.output)
    return Status.CLEAN


def _load(path: Path) -> None:
    try:
        runpy.run_path(str(path))
    except HeadraceError:
        raise
    except Exception as error:
        raise InputError(f"{path} could not be run: {type(error).__name__}: {error}") from error


def _check(options: Namespace) -> Status:
    from headrace import lang as hr
    from headrace.ops.conformance import check_each
    from headrace.ops.declaration import select_ops
    from headrace.report import ops as report

    chosen, device, start = select_ops(options.ids or None), hr.device(options.device), time.perf_counter()
    outcomes = []
    with progress_bar() as progress:
        for outcome in check_each(chosen, options.vectors, device):
            outcomes.append(outcome)
            if progress:
                progress(outcome.op, len(outcomes), len(chosen))
    if options.format == "json":
        write_result(report.check_as_json(outcomes, device.name, time.perf_counter() - start), options.output)
    else:
        write_result(report.check_as_text(outcomes, device.name), options.output)
    return Status.FINDINGS if any(outcome.failures for outcome in outcomes) else Status.CLEAN
