"""From a user's paths to one linked program."""

import os
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from headrace.backends.selection import DeviceLike, device_for
from headrace.c.program import Program
from headrace.c.sources import Compiled, shown
from headrace.c.units import Gathered, gather
from headrace.errors import InputError, LimitError
from headrace.files import ends_with
from headrace.llvm.bitcode import Unit, read_unit
from headrace.llvm.linking import link, pull
from headrace.llvm.listing import Listing
from headrace.memory.models import read_models
from headrace.memory.program import AnalysedProgram, find_entries

PathLike = str | os.PathLike[str]
_MOST_FAILURES_SHOWN = 5


def load(
    paths: PathLike | Iterable[PathLike],
    *,
    flags: Sequence[str] = (),
    main: PathLike | None = None,
    entries: Sequence[str] = (),
    exclude: Sequence[str] = (),
    keep_going: bool = False,
    library: bool = False,
    models: Sequence[PathLike] = (),
    type_filter: bool = True,
    device: DeviceLike = None,
    progress: Callable[[str, int, int], None] | None = None,
) -> Program:
    """Compiles and links `.c`, `.ll` and `.bc` files, folders and compilation databases.

    The keywords are the options of `headrace callgraph`. Each analysis runs when it is first asked for.
    """
    for name, given in (("flags", flags), ("entries", entries), ("exclude", exclude), ("models", models)):
        if isinstance(given, str | os.PathLike):
            raise InputError(f"`{name}` is one {type(given).__name__}. Give a list: {name}=[{given!r}].")
    target, known = device_for(device), read_models(map(Path, models))
    inputs = [Path(paths)] if isinstance(paths, str | os.PathLike) else list(map(Path, paths))

    start = time.perf_counter()
    gathered = gather(inputs, flags=flags, exclude=exclude, progress=progress)
    compiled = time.perf_counter()
    if progress:
        progress("Reading", 0, 1)
    units, unreadable = _read_all(gathered.units)
    errors = [each.message for each in gathered.failed] + unreadable
    if errors and not (keep_going and units):
        raise InputError(_summary(errors, offer_to_go_on=bool(units)))
    if main is not None:
        units = _program_of(units, _unit_named(units, Path(main), gathered), entries)
    programs = _programs_beside_library(units) if library and main is None else []
    listing = Listing(link([unit for unit in units if unit not in programs], first_wins=main is not None))
    seconds = {"compile": compiled - start, "load": time.perf_counter() - compiled, "solve": 0.0}
    warnings = _warnings(gathered, programs, listing)
    called = find_entries(listing, entries, library)
    return Program(AnalysedProgram(listing, called, known, type_filter, target, progress, errors, warnings, seconds))


def _read_all(compiled: list[Compiled]) -> tuple[list[Unit], list[str]]:
    """The units, and a message for each that cannot be read."""
    pool = ThreadPoolExecutor(os.cpu_count())
    try:
        results = list(pool.map(_read, compiled))
    finally:
        # Ctrl-C must not wait for a large unit.
        pool.shutdown(wait=False, cancel_futures=True)
    return [each for each in results if isinstance(each, Unit)], [each for each in results if isinstance(each, str)]


def _program_of(units: list[Unit], main: int, entries: Sequence[str]) -> list[Unit]:
    """The unit with `main`, those that define the other entries, and all that these need."""
    wanted = {name.rpartition(":")[2] for name in entries} - units[main].defines
    return pull(units, [main, *(index for index, unit in enumerate(units) if unit.defines & wanted)])


def _programs_beside_library(units: list[Unit]) -> list[Unit]:
    """The units with a `main`, if they are too many to link and there are others."""
    programs = [unit for unit in units if "main" in unit.defines]
    return programs if 1 < len(programs) < len(units) else []


def _read(unit: Compiled) -> Unit | str:
    try:
        return read_unit(shown(unit.path), unit.content)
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
    if len(found) == 1 and "main" in units[found[0]].defines:
        return found[0]
    if any(each.path.name == main.name for each in gathered.failed) and not found:
        raise InputError("\n".join(each.message for each in gathered.failed if each.path.name == main.name))
    cause = "matches several units" if len(found) > 1 else "defines no `main`" if found else "is not among the units"
    choices = [units[index].name for index in found if len(found) > 1]
    choices = choices or [unit.name for unit in units if "main" in unit.defines]
    cure = f"Pick one of: {', '.join(choices)}." if choices else "No unit has a `main`, so leave --main out."
    raise InputError(f"--main {main} {cause}. {cure}")


def _warnings(gathered: Gathered, programs: list[Unit], listing: Listing) -> list[str]:
    warnings = [
        f"{cause}: {', '.join(map(shown, paths))}"
        for cause, paths in (
            ("skipped, since they are not C", gathered.skipped),
            ("read only as part of the files that include them", gathered.included),
            ("left out of the library, since each has a `main`", [Path(unit.name) for unit in programs]),
        )
        if paths
    ]
    if not listing.code.files and listing.code.functions.is_defined.any():
        warnings.append("the IR has no debug information, so there are no files and lines. Compile it with -g")
    return warnings
