"""`headrace devices`."""

from argparse import ArgumentParser, Namespace

from headrace.cli.options import add_output_options
from headrace.cli.streams import Status, write_result


def configure(parser: ArgumentParser) -> None:
    add_output_options(parser)


def run(options: Namespace) -> Status:
    from headrace.backends.survey import survey
    from headrace.report import devices

    write_result((devices.as_json if options.format == "json" else devices.as_text)(list(survey())), options.output)
    return Status.CLEAN
