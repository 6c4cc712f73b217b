"""`headrace demo`."""

from argparse import ArgumentParser, Namespace

from headrace.cli.options import add_device_option
from headrace.cli.streams import Status, write_result
from headrace.report import borrows

SUMMARY = "Borrow-check a small example crate. Needs no compiler."


def configure(parser: ArgumentParser) -> None:
    add_device_option(parser)


def run(options: Namespace) -> Status:
    from headrace.rust import example

    write_result(f"{example.source()}\nHeadrace's verdict, from the facts that rustc dumped for this crate:\n\n", None)
    write_result(borrows.as_text(example.check_example(device=options.device)), None)
    return Status.CLEAN
