"""The options that say which program a command reads."""

from __future__ import annotations

import os
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from headrace.cli.options import add_device_option, add_selection_options, selection_of
from headrace.cli.profiling import add_profile_options
from headrace.errors import InputError

if TYPE_CHECKING:
    from headrace.memory.program import AnalysedProgram

_SOURCES = (".c", ".h", ".cc", ".cpp", ".cxx", ".hh", ".hpp", ".hxx", ".rs")


def configure(parser: ArgumentParser, *, is_optional: bool = False) -> None:
    parser.usage = "%(prog)s INPUT... [options] [-- COMPILER_FLAG...]"
    parser.set_defaults(compiler_flags=[])
    group = parser.add_argument_group("the program", "Compiler flags go last, after --, as in: -- -Iinclude -DNDEBUG")
    add = group.add_argument
    count = "*" if is_optional else "+"
    add(
        "inputs",
        nargs=count,
        type=Path,
        metavar="INPUT",
        help="source or IR files, folders, Cargo projects or compile_commands.json",
    )
    add("--main", type=Path, metavar="FILE", help="take the program whose main is in FILE, and the units that it needs")
    add("--entry", action="append", default=[], metavar="F", help="F runs although nothing calls it; repeatable")
    add("--library", action="store_true", help="make every exported function an entry; the default without a main")
    add("--exclude", action="append", default=[], metavar="GLOB", help="leave out the files that match; repeatable")
    add(
        "--map-path",
        action="append",
        default=[],
        type=_move,
        metavar="OLD=NEW",
        help="the folder OLD of a compile_commands.json is NEW here, as outside a container; repeatable",
    )
    add("--keep-going", action="store_true", help="skip units that do not compile, print the result, and exit with 2")
    add(
        "--models",
        action="append",
        default=[],
        type=Path,
        metavar="FILE",
        help="a TOML file that says what external functions do with pointers; repeatable",
    )
    add(
        "--no-type-filter",
        action="store_false",
        dest="type_filter",
        help="use no types at all, for code that reads memory as another type with no cast; gives far more targets",
    )
    add_selection_options(parser)
    add_device_option(parser)
    add_profile_options(parser)


def _move(text: str) -> tuple[str, str]:
    old, _, new = text.partition("=")
    if not (old and new):
        raise ArgumentTypeError(f"`{text}` is not OLD=NEW. Give two folders, as in /src=.")
    # A shell expands no `~` in the middle of a word.
    return old, os.path.expanduser(new)


def is_taken_by(parser: ArgumentParser) -> bool:
    return parser.get_default("compiler_flags") is not None


def has_options(options: Namespace) -> bool:
    """Whether any option is given that means nothing without a program."""
    chosen = options.main, options.entry, options.library, options.exclude, options.keep_going, options.models
    more = options.map_path, options.compiler_flags, not options.type_filter
    return any((*chosen, *more, *selection_of(options).values()))


def parse(parser: ArgumentParser, arguments: Sequence[str]) -> Namespace:
    """Inputs and options in any order, then the compiler's flags, which argparse would take for more inputs."""
    end = arguments.index("--") if "--" in arguments else len(arguments)
    options, unknown = parser.parse_known_intermixed_args(arguments[:end])
    if unknown:
        cure = "Flags for the compiler go last, after --" if options.inputs else "--help lists the options"
        parser.error(f"unrecognized arguments: {' '.join(unknown)}. {cure}")
    if options.output and is_input(options.output, options):
        parser.error(f"--output {options.output} would overwrite an input. Name another file")
    options.compiler_flags = list(arguments[end + 1 :])
    return options


def is_input(output: Path, options: Namespace) -> bool:
    """Any source counts: `-o *.c` takes the first file out of the inputs, and a folder's files are not yet known."""
    if not os.path.isfile(output):
        return False
    given = [value if isinstance(value, list) else [value] for key, value in vars(options).items() if key != "output"]
    paths = [each for values in given for each in values if isinstance(each, Path)]
    is_named = os.path.realpath(output) in map(os.path.realpath, paths)
    return is_named or output.suffix in _SOURCES or output.name in ("compile_commands.json", "Cargo.toml")


def no_function_error(options: Namespace) -> InputError:
    place = ", ".join(map(str, options.inputs))
    return InputError(f"No function is defined in {place}. If the code is under an #if, define its macro after `--`.")


def load(options: Namespace, progress: Callable[[str, int, int], None] | None) -> AnalysedProgram:
    from headrace import projects
    from headrace.c.program import unwrap

    program = projects.load(
        options.inputs,
        flags=options.compiler_flags,
        main=options.main,
        entries=options.entry,
        exclude=options.exclude,
        map_paths=dict(options.map_path),
        keep_going=options.keep_going,
        library=options.library,
        models=options.models,
        type_filter=options.type_filter,
        device=options.device,
        progress=progress,
        **selection_of(options),
    )
    return unwrap(program)
