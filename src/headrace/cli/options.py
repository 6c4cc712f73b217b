"""Options that commands share."""

from argparse import ArgumentParser, Namespace, _ArgumentGroup
from pathlib import Path


def add_output_options(parser: ArgumentParser, *more_formats: str) -> None:
    formats = "text", "json", *more_formats
    parser.set_defaults(formats=formats)
    parser.add_argument("--format", choices=formats, help="the default is what the suffix of --output names, or text")
    parser.add_argument("--output", "-o", type=Path, metavar="FILE", help="write the result here, not to stdout")


def settle_format(options: Namespace) -> None:
    if "formats" in options and options.format is None:
        suffix = options.output.suffix[1:].lower() if options.output else ""
        options.format = suffix if suffix in options.formats else "text"


def add_baseline_option(parser: ArgumentParser) -> _ArgumentGroup:
    """Gives the group of options about findings."""
    group = parser.add_argument_group("findings", "A comment `headrace: ignore[RULE]` on its line suppresses one.")
    group.add_argument(
        "--baseline", type=Path, metavar="FILE", help="an earlier JSON or SARIF output; show only what is new since"
    )
    return group


def add_device_option(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--device",
        metavar="NAME",
        help="auto, cpu, cuda, cuda:N, webgpu or reference; the default is $HEADRACE_DEVICE, or auto",
    )
