"""`headrace borrowck`."""

from pathlib import Path
from typing import Annotated

import typer

from headrace.cli.options import DeviceOption, Format, FormatOption, OutputOption
from headrace.cli.streams import Status, describe, exit_on_failure, progress_bar, tell, write_result
from headrace.report import borrows


def borrowck(
    path: Annotated[Path, typer.Argument(readable=False, help="A Cargo package, or a folder of rustc's facts.")],
    output_format: FormatOption = Format.TEXT,
    output: OutputOption = None,
    device: DeviceOption = None,
    allow_missing: Annotated[
        bool, typer.Option("--allow-missing", help="Accept a clean result although relation files are missing.")
    ] = False,
    show_undecided: Annotated[
        bool, typer.Option("--show-undecided", help="List what the facts cannot decide, not only count it.")
    ] = False,
) -> None:
    """Find loan, move and lifetime errors in a Rust crate."""
    with exit_on_failure():
        try:
            with progress_bar() as progress:
                from headrace import rust

                report = rust.check(path, device=device, allow_missing=allow_missing, progress=progress)
        except Exception as error:
            if output_format is Format.JSON:
                write_result(borrows.failure_as_json(describe(error)), output)
            raise
        tell("warning", report.warnings)
        tell("error", report.errors)
        if output_format is Format.JSON:
            write_result(borrows.as_json(report), output)
        else:
            write_result(borrows.as_text(report, show_undecided=show_undecided), output)
    raise typer.Exit(Status.INCOMPLETE if report.errors else Status.FINDINGS if report.findings else Status.CLEAN)
