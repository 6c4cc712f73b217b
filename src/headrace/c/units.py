"""From a user's paths to the bitcode of each translation unit."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from pathlib import Path

from headrace.c.archives import ARCHIVE_MAGICS, members
from headrace.c.compilation import KILLED, compile_all
from headrace.c.compiler import find_compiler
from headrace.c.flags import anchored, search_folders, with_responses
from headrace.c.folders import likely_programs, parts_of_others
from headrace.c.inputs import find_inputs, nothing_to_read
from headrace.c.moves import Moves
from headrace.c.sources import IR_SUFFIXES, OBJECT_SUFFIXES, SOURCE_SUFFIXES, Compiled, Failure, Source, shown
from headrace.c.unit_cache import Outcome
from headrace.errors import InputError, LimitError
from headrace.files import read_at_most
from headrace.llvm.bitcode.bitstream import MAGIC, MOST_BYTES, WRAPPER_MAGIC

MOST_TEXT_BYTES = 1 << 30
_ERROR_LINES = 12
_BITCODE = (MAGIC, WRAPPER_MAGIC)
_MISSING_SYSTEM_HEADER = re.compile(
    r"'((bits|gnu|asm|sys)/[^']+|(assert|ctype|errno|inttypes|math|std(io|lib)|string|time|unistd|windows)\.h"
    r"|cstd(def|int|io|lib)|iostream|memory|string|vector)' file not found"
)
_OF_ANOTHER_TARGET = re.compile(
    r"in asm\b|unknown register name|not supported on this target|only meant to be used on|__builtin_(ia32|arm|neon)"
    r"|error: .*([Uu]nsupported|[Uu]nknown) (arch|platform|target|CPU|processor)|intrinsics not available"
)


@dataclass(frozen=True)
class Gathered:
    """Each list is sorted by path."""

    units: list[Compiled]
    failed: list[Failure]
    skipped: list[Path]
    """Units in other languages."""
    included: list[Path] = field(default_factory=list)
    """The source files of a folder that are no units, because their code comes with a unit that includes them."""
    warnings: list[str] = field(default_factory=list)


def gather(
    paths: Sequence[Path],
    *,
    flags: Sequence[str] = (),
    exclude: Sequence[str] = (),
    moves: Moves | None = None,
    progress: Callable[[str, int, int], None] | None = None,
    may_be_empty: bool = False,
    check_programs: Callable[[list[Compiled]], None] | None = None,
) -> Gathered:
    """Compile or read the units of source files, IR files, folders and compilation databases.

    A unit that cannot be had goes into `failed`, even if none is left. `flags` go to every compile. `progress` is
    called with a stage, the steps done and the steps in all. If several sources seem to have a `main`, they are
    compiled first and given to `check_programs`, which may spare the rest by raising.
    """
    flags = anchored(with_responses(flags, Path.cwd(), {}), Path.cwd())
    inputs = find_inputs(paths, exclude, search_folders(flags), moves or {})
    if not (inputs.sources or inputs.failed or may_be_empty):
        raise nothing_to_read(paths, exclude, inputs)
    read = [each for source in inputs.sources if source.path.suffix in IR_SUFFIXES for each in _read(source.path)]
    results = [each for each in read if not isinstance(each, Path)]
    included: set[Path] = set()
    if sources := [source for source in inputs.sources if source.path.suffix not in IR_SUFFIXES]:
        compiler, outcomes = find_compiler(), dict[Source, Outcome]()

        def report(done: int, total: int) -> None:
            if progress:
                progress("Compiling", len(outcomes) + done, len(sources))

        if check_programs and 1 < len(programs := likely_programs(sources)) < len(sources):
            outcomes |= zip(programs, compile_all(compiler, programs, flags, report), strict=True)
            check_programs([Compiled(source.path, each.bitcode) for source, each in outcomes.items() if each.bitcode])
        rest = [source for source in sources if source not in outcomes]
        outcomes |= zip(rest, compile_all(compiler, rest, flags, report), strict=True)
        included = _included(outcomes)
        results += [
            _result(source, outcomes[source], flags, inputs.databases)
            for source in sources
            if source.path not in included
        ]
    results = sorted(results + inputs.failed, key=attrgetter("path"))
    return Gathered(
        [result for result in results if isinstance(result, Compiled)],
        list(dict.fromkeys(result for result in results if isinstance(result, Failure))),
        sorted([*inputs.skipped, *(each for each in read if isinstance(each, Path))]),
        sorted(included),
        inputs.warnings,
    )


def _read(path: Path) -> Sequence[Compiled | Failure | Path]:
    """A bare path is a member of an archive that is machine code, as that of an assembly file is."""
    try:
        content = _content(path)
        if content.startswith(ARCHIVE_MAGICS):
            found = list(_members(path, content))
            if any(isinstance(each, Compiled) for each in found):
                return found
        elif path.suffix not in OBJECT_SUFFIXES or content.startswith(_BITCODE):
            return [Compiled(path, content.removeprefix(b"\xef\xbb\xbf"))]
        message = f"{shown(path)} holds no LLVM bitcode. Build it with `clang -g -flto`, or give its sources instead."
    except LimitError as error:
        message = str(error)
    except InputError as error:
        message = f"{shown(path)} cannot be read: {error}. Build it again."
    except OSError as error:
        name = shown(Path(error.filename or path))
        message = f"Cannot read {name}: {error.strerror}. Check it, or leave it out with --exclude."
    return [Failure(path, message)]


def _content(path: Path) -> bytes:
    most = MOST_TEXT_BYTES if path.suffix in (".ll", ".a", ".lib") else MOST_BYTES
    return read_at_most(path, most, "Give its units one by one.")


def _members(path: Path, archive: bytes) -> Iterator[Compiled | Path]:
    for name, held in members(archive):
        content = _content(path.parent / name) if held is None else held
        member = path.with_name(f"{path.name}({os.path.basename(name)})")
        yield Compiled(member, content, is_member=True) if content.startswith(_BITCODE) else member


def _included(outcomes: dict[Source, Outcome]) -> set[Path]:
    guesses = {source.path for source in outcomes if source.is_guess}
    if not guesses:
        return set()
    reads = {
        source.path: {Path(os.path.realpath(name)) for name in outcome.reads if name.endswith(SOURCE_SUFFIXES)}
        for source, outcome in outcomes.items()
    }
    return parts_of_others(guesses, reads, {source.path for source, outcome in outcomes.items() if outcome.errors})


def _result(source: Source, outcome: Outcome, flags: Sequence[str], databases: Sequence[Path]) -> Compiled | Failure:
    path = source.path
    if not outcome.errors:
        return Compiled(path, outcome.bitcode)
    if outcome.errors == KILLED:
        cure = "Free some memory or raise its limit, or run on fewer cores, as with `taskset`. Finished units are kept."
        return Failure(path, f"{KILLED} It was compiling {shown(path)}. {cure}")
    lines = [line for line in outcome.errors.splitlines() if "too many errors emitted" not in line]
    here = re.compile(rf"^(In file included from )?{re.escape(os.path.join(os.getcwd(), ''))}")
    lines = [here.sub(r"\1", line) for line in lines]
    # A long chain of includes must not crowd out the error at its end.
    first_error = next((number for number, line in enumerate(lines) if "error: " in line), 0)
    quoted = [f"  {line[:400]}" for line in lines[max(first_error - 3, 0) :][:_ERROR_LINES]]
    cure = _cure(source, outcome.errors, [*source.flags, *flags], databases)
    return Failure(
        path, "\n".join([f"{shown(path)} does not compile:", *quoted, f"{cure}, or leave the file out with --exclude."])
    )


def _cure(source: Source, errors: str, flags: Sequence[str], databases: Sequence[Path]) -> str:
    target, sysroot = (
        next(
            (flag.removeprefix(option) for flag in reversed(flags) for option in options if flag.startswith(option)), ""
        )
        for options in (["--target="], ["--sysroot=", "-isysroot"])
    )
    if source.is_guess and databases:
        return f"Its flags were guessed. For those of the build, give {shown(databases[0])} instead of the folder"
    if "unknown target triple" in errors:
        return "This clang lacks that target. Name a similar one after `--` (as in `-- --target=riscv32`)"
    if "file not found" in errors and sysroot and not os.path.isdir(sysroot):
        return f"The sysroot {sysroot} does not exist. Install it, name another with `-- --sysroot=DIR`"
    if _MISSING_SYSTEM_HEADER.search(errors):
        library = f"the standard library for {target}" if target else "the system"
        return f"That is a header of {library}. Install its headers, name their root with `-- --sysroot=DIR`"
    if "file not found" in errors:
        return "Install or generate the header, name its folder after `--` (as in `-- -Iinclude`)"
    if _OF_ANOTHER_TARGET.search(errors):
        return "It seems to be for another machine. Name that after `--` (as in `-- --target=aarch64-linux-gnu`)"
    return "Mend the file, give the flags that it needs after `--` or through a compile_commands.json"
