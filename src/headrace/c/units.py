"""From a user's paths to the bitcode of each translation unit."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from operator import attrgetter
from pathlib import Path

from headrace.c.compilation import compile_all
from headrace.c.compiler import find_compiler
from headrace.c.flags import anchored, search_folders, with_responses
from headrace.c.folders import parts_of_others
from headrace.c.inputs import find_inputs, nothing_to_read
from headrace.c.sources import IR_SUFFIXES, SOURCE_SUFFIXES, Compiled, Failure, Source, shown
from headrace.c.unit_cache import Outcome
from headrace.errors import LimitError
from headrace.files import read_at_most
from headrace.llvm.bitcode.bitstream import MOST_BYTES

MOST_TEXT_BYTES = 1 << 30
_ERROR_LINES = 12


@dataclass(frozen=True)
class Gathered:
    """Each list is sorted by path."""

    units: list[Compiled]
    failed: list[Failure]
    skipped: list[Path]
    """Units in other languages."""
    included: list[Path] = field(default_factory=list)
    """The source files of a folder that are no units, because their code comes with a unit that includes them."""


def gather(
    paths: Sequence[Path],
    *,
    flags: Sequence[str] = (),
    exclude: Sequence[str] = (),
    progress: Callable[[str, int, int], None] | None = None,
    may_be_empty: bool = False,
) -> Gathered:
    """Compile or read the units of source files, IR files, folders and compilation databases.

    A unit that cannot be had goes into `failed`, even if none is left. `flags` go to every compile. `progress` is
    called with a stage, the steps done and the steps in all.
    """
    flags = anchored(with_responses(flags, Path.cwd()), Path.cwd())
    inputs = find_inputs(paths, exclude, search_folders(flags))
    if not (inputs.sources or inputs.failed or may_be_empty):
        raise nothing_to_read(paths, exclude, inputs)
    results = [_read(source.path) for source in inputs.sources if source.path.suffix in IR_SUFFIXES]
    included: set[Path] = set()
    if sources := [source for source in inputs.sources if source.path.suffix not in IR_SUFFIXES]:
        report = partial(progress, "Compiling") if progress else lambda done, total: None
        outcomes = dict(zip(sources, compile_all(find_compiler(), sources, flags, report), strict=True))
        included = _included(outcomes)
        results += [
            _result(source, outcome, inputs.databases)
            for source, outcome in outcomes.items()
            if source.path not in included
        ]
    results = sorted(results + inputs.failed, key=attrgetter("path"))
    return Gathered(
        [result for result in results if isinstance(result, Compiled)],
        [result for result in results if isinstance(result, Failure)],
        sorted(inputs.skipped),
        sorted(included),
    )


def _read(path: Path) -> Compiled | Failure:
    try:
        most = MOST_TEXT_BYTES if path.suffix == ".ll" else MOST_BYTES
        content = read_at_most(path, most, "Give its units one by one.")
    except LimitError as error:
        return Failure(path, str(error))
    except OSError as error:
        return Failure(path, f"Cannot read {shown(path)}: {error.strerror}. Check it, or leave it out with --exclude.")
    return Compiled(path, content.removeprefix(b"\xef\xbb\xbf"))


def _included(outcomes: dict[Source, Outcome]) -> set[Path]:
    guesses = {source.path for source in outcomes if source.is_guess}
    if not guesses:
        return set()
    reads = {
        source.path: {Path(os.path.realpath(name)) for name in outcome.reads if name.endswith(SOURCE_SUFFIXES)}
        for source, outcome in outcomes.items()
    }
    return parts_of_others(guesses, reads, {source.path for source, outcome in outcomes.items() if outcome.errors})


def _result(source: Source, outcome: Outcome, databases: Sequence[Path]) -> Compiled | Failure:
    path = source.path
    if not outcome.errors:
        return Compiled(path, outcome.bitcode)
    lines = [line for line in outcome.errors.splitlines() if "too many errors emitted" not in line]
    here = re.compile(rf"^(In file included from )?{re.escape(os.path.join(os.getcwd(), ''))}")
    lines = [here.sub(r"\1", line) for line in lines]
    # A long chain of includes must not crowd out the error at its end.
    first_error = next((number for number, line in enumerate(lines) if "error: " in line), 0)
    quoted = [f"  {line[:400]}" for line in lines[max(first_error - 3, 0) :][:_ERROR_LINES]]
    if source.is_guess and databases:
        cure = f"Its flags were guessed. For those of the build, give {shown(databases[0])} instead of the folder"
    elif "file not found" in outcome.errors:
        cure = "Install or generate the header, name its folder after `--` (as in `-- -Iinclude`)"
    else:
        cure = "Mend the file, give the flags that it needs after `--` or through a compile_commands.json"
    return Failure(
        path, "\n".join([f"{shown(path)} does not compile:", *quoted, f"{cure}, or leave the file out with --exclude."])
    )
