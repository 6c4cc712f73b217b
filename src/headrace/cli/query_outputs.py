"""Where `headrace query` puts the files of its outputs."""

import os
import sys
from argparse import Namespace
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path

from headrace.cli import c_inputs
from headrace.cli.streams import OutputError, write_blocks
from headrace.errors import InputError
from headrace.relations.columns import Column, Symbols, Tuples
from headrace.relations.fact_files import FactFile
from headrace.relations.rules import RuleProgram
from headrace.report.terminal import on_one_line

_STDOUT = Path("-")
_ABOVE_NAME, _AROUND_ROWS = b"-" * 15 + b"\n", b"=" * 15 + b"\n"


def check_destinations(rules: RuleProgram, rule_file: Path, options: Namespace) -> None:
    """Refuses to write over a file that the query reads, or to write two things to one file."""
    folder = options.output_dir
    if folder == _STDOUT and options.format != "text" and not options.output:
        raise InputError(f"`-D -` and --format {options.format} would both write to stdout. Add --output FILE.")
    destinations = [(options.output, "--output")] if options.output else []
    if folder and folder != _STDOUT:
        if folder.exists() and not folder.is_dir():
            raise InputError(f"--output-dir {folder} is no folder. Name a folder, which need not exist yet.")
        for each in rules.outputs:
            # Rules are passed around, so only the command line says where files may be written.
            if not Path(os.path.abspath(folder / each.file)).parent.is_relative_to(os.path.abspath(folder)):
                raise InputError(
                    f"`.output {each.relation}` names {each.file}, which is not inside --output-dir {folder}. "
                    "Give it a `filename` inside, or name a folder above it."
                )
            destinations.append((folder / each.file, f"`.output {each.relation}`"))

    read = [rule_file, *(Path(rule.clause.file) for stratum in rules.strata for rule in stratum.rules)]
    read += [options.facts / each.file for each in rules.inputs if options.facts]
    read_paths = set(map(os.path.realpath, set(read)))
    writers: dict[str, str] = {}
    for path, writer in destinations:
        real_path = os.path.realpath(path)
        # An included file with only declarations is in no rule's place, so any file of rules counts.
        is_read = real_path in read_paths or path.suffix == ".dl"
        if (is_read and path.is_file()) or c_inputs.is_input(path, options):
            raise InputError(f"{writer} would overwrite the input {path}. Name another file or folder.")
        if real_path in writers:
            raise InputError(f"{writers[real_path]} and {writer} would both write {path}. Name another file for one.")
        writers[real_path] = writer


def write_outputs(rules: RuleProgram, relations: Mapping[str, Tuples], folder: Path) -> None:
    if folder == _STDOUT and sys.stdout.isatty():
        relations = {name: Tuples(each.count, list(map(_printable, each.columns))) for name, each in relations.items()}
    # Making these checks every symbol, so that no file is written unless all can be.
    files = [
        (each, FactFile(each, rules.declarations[each.relation], relations[each.relation])) for each in rules.outputs
    ]
    for transfer, file in files:
        if folder == _STDOUT:
            write_blocks(partial(_framed, transfer.relation, file), None)
        else:
            _write_file(folder / transfer.file, file)


def _write_file(path: Path, file: FactFile) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_blocks(file.blocks, path)
    except OSError as error:
        raise InputError(f"{path.parent}: cannot be made: {error.strerror}. Name another --output-dir.") from None
    except OutputError as error:
        # The report has a stream of its own, and can still tell of this.
        raise InputError(str(error)) from None


def _framed(name: str, file: FactFile) -> Iterator[bytes | memoryview]:
    yield _ABOVE_NAME + f"{name}\n".encode() + file.header + _AROUND_ROWS
    yield from file.rows
    yield _AROUND_ROWS


def _printable(column: Column) -> Column:
    return Symbols(column.codes, list(map(on_one_line, column.texts))) if isinstance(column, Symbols) else column
