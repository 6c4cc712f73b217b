"""`--profile` and `--profile-trace`."""

import os
from argparse import ArgumentParser, Namespace
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path


def add_profile_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--profile", action="store_true", help="show on stderr where the time goes, by kernel and, in a query, by rule")
    add("--profile-trace", type=Path, metavar="FILE", help="as --profile, and write a .json trace for Perfetto")


def settle_profile(parser: ArgumentParser, options: Namespace) -> None:
    if not (trace := getattr(options, "profile_trace", None)):
        return
    # If the name is forgotten, the first input is taken for it.
    if trace.suffix != ".json" or trace.name == "compile_commands.json":
        parser.error(f"--profile-trace {trace} is no name for a trace. Give one such as trace.json")
    given = [each if isinstance(each, list) else [each] for each in vars(options).values()]
    paths = [os.path.realpath(each) for values in given for each in values if isinstance(each, Path)]
    if paths.count(os.path.realpath(trace)) > 1:
        parser.error(f"--profile-trace {trace} would overwrite an input or the output. Name another file")
    options.profile = True


def profiled(options: Namespace) -> AbstractContextManager[None]:
    if not getattr(options, "profile", False):
        return nullcontext()
    from headrace.backends.profiles import profile

    return profile(options.profile_trace)
