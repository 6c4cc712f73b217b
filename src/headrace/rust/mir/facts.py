"""Derives rustc's borrow facts from its MIR dumps, which stay small where its own facts grow quadratically.

A constraint that holds everywhere is written once, at `Start(bb0[0])`. A loan is killed and invalidated only where it
can be in scope. Where a dump says less than rustc knows, the facts lack an error rather than have a false one.
"""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from headrace.errors import InputError
from headrace.rust.mir.body import ORIGIN, Body, parse_body
from headrace.rust.mir.dump import read_text
from headrace.rust.mir.effects import Effect
from headrace.rust.mir.loans import Loans
from headrace.rust.mir.move_paths import MovePaths

_Relations = Iterator[tuple[str, Iterable[tuple[str, ...]]]]
"""The name and the rows of each."""

_ENTRY = "Start(bb0[0])"
_DEFINITIONS = {Effect.ASSIGN, Effect.RECEIVE_RESULT, Effect.RECEIVE_OUTPUT, Effect.ALLOCATE, Effect.FREE}


def write_facts(dumps: Mapping[str, Path], folder: Path) -> None:
    """One folder of facts for each body, from dumps made with `-Zverbose-internals -Zmir-include-spans=off`."""
    for name, dump in dumps.items():
        try:
            files = {relation: _text(rows) for relation, rows in _relations(parse_body(read_text(dump)))}
        except (ValueError, LookupError) as error:
            raise InputError(
                f"rustc's MIR dump of `{name}` is not in a form that Headrace knows: {str(error)[:200]}. "
                "Check the crate with Rust 1.95, or split its longest function so that the dump is not needed."
            ) from error
        try:
            (folder / name).mkdir(parents=True, exist_ok=True)
            for relation, text in files.items():
                (folder / name / f"{relation}.facts").write_bytes(text)
        except OSError as error:
            raise InputError(
                f"The facts of `{name}` cannot be written to {folder}: {error.strerror}. "
                "Set TMPDIR to a folder with more room."
            ) from error


def _text(rows: Iterable[tuple[str, ...]]) -> bytes:
    text = '"\n"'.join(map('"\t"'.join, rows))
    return f'"{text}"\n'.encode() if text else b""


def _relations(body: Body) -> _Relations:
    starts, mids = ([f"{half}({location})" for location in body.locations] for half in ("Start", "Mid"))
    yield "cfg_edge", _edges(body, starts, mids)
    yield from _origins(body)
    yield from _variables(body, mids)
    yield from _paths(body, starts, mids)
    loans = Loans(body)
    yield "loan_issued_at", ((loan.origin, loan.name, mids[loan.issue]) for loan in loans.loans)
    yield "loan_killed_at", ((loan.name, mids[at]) for loan, at in loans.killed)
    yield "loan_invalidated_at", ((starts[at], loan.name) for loan, at in loans.invalidated)


def _edges(body: Body, starts: list[str], mids: list[str]) -> Iterator[tuple[str, str]]:
    for at, mid in enumerate(mids):
        yield starts[at], mid
        for successor in body.successors(at):
            yield mid, starts[successor]


def _origins(body: Body) -> _Relations:
    known = body.known_outlives
    yield "universal_region", ((origin,) for origin in known)
    yield "placeholder", ((origin, f"bw{number}") for number, origin in enumerate(known, len(body.issues)))
    yield "known_placeholder_subset", ((each, other) for each in known for other in known[each] if each != other)
    yield (
        "subset_base",
        ((longer, shorter, f"Mid({at})" if at else _ENTRY) for longer, shorter, _, at in body.constraints),
    )


def _variables(body: Body, mids: list[str]) -> _Relations:
    used, defined = [], []
    drops: dict[str, set[int]] = {}
    drop = Effect.DROP
    for at, effects in enumerate(body.effects):
        for effect, place in effects:
            if effect in _DEFINITIONS and not place.projections:
                defined.append((place.local, mids[at]))
            elif effect is drop and not place.projections:
                drops.setdefault(place.local, set()).add(at)
            else:
                used.append((place.local, mids[at]))
    yield "var_used_at", used
    yield "var_defined_at", defined
    yield "var_dropped_at", ((local, mids[at]) for local in drops for at in sorted(drops[local]))

    # rustc lists a type's origins in the order in which it numbered them, which is not always that of printing.
    origins = {
        local: sorted(set(ORIGIN.findall(each)), key=_number) for local, each in body.types.items() if "'" in each
    }
    yield "use_of_var_derefs_origin", ((local, origin) for local in origins for origin in origins[local])
    # Each local has origins of its own, so one that is live where the local is dropped is one that the drop may use.
    yield (
        "drop_of_var_derefs_origin",
        (
            (local, origin)
            for local, statements in drops.items()
            for origin in origins.get(local, ())
            # Only a terminator drops, and a terminator can only be the last of a run.
            if any(run[-1] in statements for run in body.runs(body.live.get(origin, "")))
        ),
    )


def _number(origin: str) -> int:
    return int(origin.removeprefix("'?"))


def _paths(body: Body, starts: list[str], mids: list[str]) -> _Relations:
    paths = MovePaths(body)
    names = [f"mp{path}" for path in range(len(paths.of_local) + len(paths.children))]

    def rows(events: Iterable[tuple[int, int]], points: list[str]) -> list[tuple[str, str]]:
        return [(names[path], points[at]) for path, at in events]

    arguments = set(body.arguments)
    given = [(paths.of_local[local], 0) for local in body.arguments]
    empty = [(path, 0) for local, path in paths.of_local.items() if local not in arguments]
    yield "path_is_var", ((names[path], local) for local, path in paths.of_local.items())
    yield "child_path", ((names[child], names[parent]) for (parent, _), child in paths.children.items())
    yield "path_assigned_at_base", rows(given + paths.assigned_on_arrival, starts) + rows(paths.assigned, mids)
    yield "path_moved_at_base", rows(empty, starts) + rows(paths.moved, mids)
    yield "path_accessed_at_base", rows(paths.accessed(), mids)
