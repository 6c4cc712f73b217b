"""Options that commands share."""

from argparse import ArgumentParser, Namespace, _ArgumentGroup
from dataclasses import fields
from pathlib import Path
from typing import Any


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


def add_selection_options(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("what to compile of Rust", "All but --edition are as for `cargo check`.")
    add = group.add_argument
    add("--edition", metavar="YEAR", help="of a .rs file; the default is 2021")
    add("--workspace", action="store_true", help="every member, not only the default ones")
    add("--package", "-p", action="append", default=[], metavar="NAME", help="this member; may be repeated")
    # As in Soufflé, `query` has `-F` for its facts.
    features = ["--features"] if parser.prog.endswith("query") else ["--features", "-F"]
    add(*features, action="append", default=[], metavar="LIST", help="turn on these, separated by commas")
    add("--all-features", action="store_true", help="turn on every feature")
    add("--no-default-features", action="store_true", help="leave the default features off")
    add("--lib", action="store_true", help="the library")
    add("--bins", action="store_true", help="every binary")
    add("--bin", action="append", default=[], metavar="NAME", help="this binary; may be repeated")
    add("--tests", action="store_true", help="unit and integration tests")
    add("--examples", action="store_true", help="every example")
    add("--all-targets", action="store_true", help="the library, binaries, tests, examples and benchmarks")
    add("--target", metavar="TRIPLE", help="compile for this platform")


def selection_of(options: Namespace) -> dict[str, Any]:
    """Those options, as keywords."""
    from headrace.rust.selection import Selection

    return {field.name: getattr(options, field.name) for field in fields(Selection)}
