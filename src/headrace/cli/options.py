"""Options that commands share."""

from argparse import ArgumentParser
from pathlib import Path


def add_output_options(parser: ArgumentParser, *more_formats: str) -> None:
    parser.add_argument(
        "--format", choices=("text", "json", *more_formats), default="text", help="how to print the result"
    )
    parser.add_argument("--output", "-o", type=Path, metavar="FILE", help="write the result here, not to stdout")


def add_device_option(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--device",
        metavar="NAME",
        help="auto, cpu, cuda, cuda:N, webgpu or reference; the default is $HEADRACE_DEVICE, or auto",
    )
