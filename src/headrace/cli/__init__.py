"""The command line. Each command imports its analysis when it runs, so that `--help` starts at once."""

import atexit
import gc
import os
from typing import Annotated

import typer

from headrace.cli.borrowck import borrowck
from headrace.cli.demo import demo

app = typer.Typer(add_completion=False, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)
app.command()(borrowck)
app.command()(demo)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"headrace {version('headrace')}")
        raise typer.Exit


@app.callback()
def _headrace(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version and exit.")
    ] = False,
) -> None:
    """Program analyses as compute kernels.

    Exit status: 0 done and clean, 1 findings, 2 could not finish, 130 interrupted.
    """


def main() -> None:
    # Start-up is much of a run. Nothing uses the threads that NumPy's BLAS would start, the collector would only
    # walk the imported modules again and again, and at exit it need not walk them at all.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    app(prog_name="headrace")
