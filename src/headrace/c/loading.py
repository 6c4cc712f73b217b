"""From a user's paths to one linked program."""

import os
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from headrace.backends.selection import DeviceLike, device_for
from headrace.c.copies import distinct_copies
from headrace.c.crates import Crates, with_inline_exports
from headrace.c.program import Program
from headrace.c.sources import Compiled, shown
from headrace.c.units import Gathered, gather
from headrace.errors import InputError, LimitError
from headrace.files import ends_with
from headrace.llvm.bitcode import Unit, read_unit
from headrace.llvm.code import Code
from headrace.llvm.functions import meaning, split_file
from headrace.llvm.linking import check_one_main, link, pull, pull_program
from headrace.llvm.listing import Listing
from headrace.memory.models import Models, is_in_libc, read_models
from headrace.memory.program import AnalysedProgram, find_entries

PathLike = str | os.PathLike[str]
_MOST_FAILURES_SHOWN = 5
_NO_CRATES = Crates()


def load(
    paths: PathLike | Iterable[PathLike],
    *,
    flags: Sequence[str] = (),
    main: PathLike | None = None,
    entries: Sequence[str] = (),
    exclude: Sequence[str] = (),
    map_paths: Mapping[PathLike, PathLike] | None = None,
    keep_going: bool = False,
    library: bool = False,
    models: Sequence[PathLike] = (),
    type_filter: bool = True,
    device: DeviceLike = None,
    progress: Callable[[str, int, int], None] | None = None,
) -> Program:
    """Compiles and links C, C++, `.ll` and `.bc` files, folders and compilation databases.

    The keywords are the options of `headrace callgraph`. Each analysis runs when it is first asked for.
    """
    request = Request(
        flags, main, entries, exclude, keep_going, library, models, type_filter, device, progress, map_paths
    )
    return load_program(listed_paths(paths), request)


@dataclass(frozen=True)
class Request:
    """The keywords of `load`."""

    flags: Sequence[str] = ()
    main: PathLike | None = None
    entries: Sequence[str] = ()
    exclude: Sequence[str] = ()
    keep_going: bool = False
    library: bool = False
    models: Sequence[PathLike] = ()
    type_filter: bool = True
    device: DeviceLike = None
    progress: Callable[[str, int, int], None] | None = None
    map_paths: Mapping[PathLike, PathLike] | None = None

    def __post_init__(self) -> None:
        for name in ("flags", "entries", "exclude", "models"):
            if isinstance(given := getattr(self, name), str | os.PathLike):
                raise InputError(f"`{name}` is one {type(given).__name__}. Give a list: {name}=[{given!r}].")
        if not isinstance(self.map_paths or {}, Mapping):
            raise InputError("`map_paths` is no dictionary. Give one from old folders to new: {'/src': '.'}.")
        for old, new in (self.map_paths or {}).items():
            if not os.path.isabs(old) or not os.path.isdir(new):
                cure = "Give the absolute path of a folder in the database, and then the folder that it is here."
                raise InputError(f"--map-path {old}={new} maps nothing. {cure}")


def listed_paths(paths: PathLike | Iterable[PathLike]) -> list[Path]:
    return [Path(paths)] if isinstance(paths, str | os.PathLike) else list(map(Path, paths))


def load_program(inputs: list[Path], request: Request, crates: Crates = _NO_CRATES) -> Program:
    target, known, start = device_for(request.device), read_models(map(Path, request.models)), time.perf_counter()
    gather_from = partial(gather, flags=request.flags, progress=request.progress, may_be_empty=bool(crates.database))
    gathered = gather_from(
        inputs,
        exclude=request.exclude if crates.exclude is None else crates.exclude,
        moves={Path(os.path.normpath(old)): Path(new).resolve() for old, new in (request.map_paths or {}).items()},
        check_programs=None if request.main is not None or request.library or crates.bitcode else _check_programs,
    )
    archived = gather_from([crates.database], exclude=request.exclude) if crates.database else Gathered([], [], [])
    compiled = time.perf_counter()
    if request.progress:
        request.progress("Reading", 0, 1)
    errors = [*crates.errors, *(each.message for each in gathered.failed + archived.failed)]
    units, disputed = distinct_copies(_read_all(_named(gathered.units), errors))
    members, rust = _read_all(_named(archived.units), errors), _read_all(list(crates.bitcode.items()), errors)
    if errors and not (request.keep_going and (units or rust)):
        raise InputError(_summary(errors, offer_to_go_on=bool(units or rust)))
    if request.main is not None:
        units = _program_of(units, _unit_named(units, Path(request.main), gathered), request.entries)
    elif not request.library:
        units = _without_unused_members(units, gathered, request.entries)
    programs = _programs_beside_library(units) if request.library and request.main is None else []
    # Each binary of a workspace keeps its `main`, so that all are entries.
    units = [*(unit for unit in units if unit not in programs), *(each.hiding({"main"}) for each in rust)]
    if members:
        units = pull([*units, *members], range(len(units)))
    listing = _listing(link(units, first_wins=request.main is not None or bool(rust)), known, crates)

    seconds = {"compile": crates.seconds + compiled - start, "load": time.perf_counter() - compiled, "solve": 0.0}
    warnings = _warnings(replace(gathered, skipped=gathered.skipped + archived.skipped), programs, disputed, listing)
    called, known = find_entries(listing, request.entries, request.library), known.for_program(listing.code.functions)
    if called.is_library and (missing := crates.without_code(listing.code)):
        cause = "left out, since they are generic and never instantiated, or configured out"
        warnings.append(f"{cause}: {', '.join(missing)}")
    settings = request.type_filter, target, request.progress
    return Program(
        AnalysedProgram(
            listing, called, known, *settings, errors, [*warnings, *crates.warnings], seconds, crates.unsafe
        )
    )


def _listing(code: Code, models: Models, crates: Crates) -> Listing:
    if code.is_plain_c:
        return Listing(code, is_in_libc=is_in_libc)
    from headrace.memory.specialisation import specialise

    is_dependency = crates.dependencies(code)
    return Listing(*specialise(with_inline_exports(code, is_dependency), models, is_dependency), is_in_libc)


def _named(units: Sequence[Compiled]) -> list[tuple[str, bytes]]:
    return [(shown(each.path), each.content) for each in units]


def _check_programs(programs: list[Compiled]) -> None:
    check_one_main(distinct_copies(_read_all(_named(programs), []))[0])


def _read_all(contents: Sequence[tuple[str, bytes]], errors: list[str]) -> list[Unit]:
    """Adds a message to `errors` for each that cannot be read."""
    pool = ThreadPoolExecutor(os.cpu_count())
    try:
        results = list(pool.map(lambda each: _read(*each), contents))
    finally:
        # Ctrl-C must not wait for a large unit.
        pool.shutdown(wait=False, cancel_futures=True)
    errors += [each for each in results if isinstance(each, str)]
    return [each for each in results if isinstance(each, Unit)]


def _program_of(units: list[Unit], main: int, entries: Sequence[str]) -> list[Unit]:
    """The unit with `main`, those that define the other entries, and all that these need."""
    return pull_program(units, [main, *_with_entries(units, entries, units[main].defines)])


def _without_unused_members(units: list[Unit], gathered: Gathered, entries: Sequence[str]) -> list[Unit]:
    """An archive beside a program gives only what that needs, as to a linker. Any other is taken whole."""
    members = {shown(each.path) for each in gathered.units if each.is_member}
    roots = [index for index, unit in enumerate(units) if unit.name not in members]
    if not members or not any("main" in units[root].defines for root in roots):
        return units
    return pull(units, [*roots, *_with_entries(units, entries, units[roots[0]].defines)])


def _with_entries(units: list[Unit], entries: Sequence[str], defined: frozenset[str]) -> list[int]:
    wanted = {split_file(name)[1] for name in entries} - defined

    def has_entry(unit: Unit) -> bool:
        return any(symbol == name or meaning(symbol, name) for name in wanted for symbol in unit.defines)

    return [index for index, unit in enumerate(units) if has_entry(unit)]


def _programs_beside_library(units: list[Unit]) -> list[Unit]:
    """The units with a `main`, if they are too many to link and there are others."""
    programs = [unit for unit in units if "main" in unit.defines]
    return programs if 1 < len(programs) < len(units) else []


def _read(name: str, content: bytes) -> Unit | str:
    try:
        return read_unit(name, content)
    except (InputError, LimitError) as error:
        return str(error)


def _summary(errors: list[str], *, offer_to_go_on: bool) -> str:
    lines = errors[:_MOST_FAILURES_SHOWN]
    if len(errors) > len(lines):
        lines.append(f"{len(errors) - len(lines)} more units failed.")
    if offer_to_go_on:
        lines.append("To analyse the rest and list every unit that is left out, give --keep-going.")
    return "\n".join(lines)


def _unit_named(units: list[Unit], main: Path, gathered: Gathered) -> int:
    paths = [Path(unit.name).resolve() for unit in units]
    found = [index for index, path in enumerate(paths) if path == main.resolve()] or [
        index for index, path in enumerate(paths) if ends_with(path, main)
    ]
    # Of the copies of a file, the first has its `main`.
    found = sorted({paths.index(paths[index]) for index in found})
    if len(found) == 1 and "main" in units[found[0]].defines:
        return found[0]
    if any(each.path.name == main.name for each in gathered.failed) and not found:
        raise InputError("\n".join(each.message for each in gathered.failed if each.path.name == main.name))
    cause = "matches several units" if len(found) > 1 else "defines no `main`" if found else "is not among the units"
    choices = [units[index].name for index in found if len(found) > 1]
    choices = choices or [unit.name for unit in units if "main" in unit.defines]
    cure = f"Pick one of: {', '.join(choices)}." if choices else "No unit has a `main`, so leave --main out."
    raise InputError(f"--main {main} {cause}. {cure}")


def _warnings(gathered: Gathered, programs: list[Unit], disputed: list[str], listing: Listing) -> list[str]:
    warnings = gathered.warnings + [
        f"{cause}: {', '.join(map(shown, paths))}"
        for cause, paths in (
            ("skipped, since they are not C or C++", gathered.skipped),
            ("read only as part of the files that include them", gathered.included),
            ("left out of the library, since each has a `main`", [Path(unit.name) for unit in programs]),
            ("compiled more than once, into different code for one symbol; the first counts", [*map(Path, disputed)]),
        )
        if paths
    ]
    if not listing.code.files and listing.code.functions.is_defined.any():
        warnings.append("the IR has no debug information, so there are no files and lines. Compile it with -g")
    return warnings
