"""Questions about one body. Nothing is solved until it is asked for, and then only for that body."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from headrace import lang as hr
from headrace.analysis.borrows.tables import Tables
from headrace.errors import InputError
from headrace.graphs.rows import BitRows
from headrace.ops.arrays import Words
from headrace.ops.relations import distinct_values, join
from headrace.rust.facts.crate import Crate, Excerpt, Names
from headrace.rust.history import Dump
from headrace.rust.rules.loans import Loans
from headrace.rust.rules.points import Points


class Batch:
    """Bodies whose tables are solved together, which for small ones takes hardly longer than for one."""

    def __init__(self, owner: Crate, bodies: Sequence[int], device: hr.DeviceLike) -> None:
        self.crate = crate = Excerpt(owner, np.array(sorted(bodies), np.uint32)).crate
        self.tables = Tables(crate.facts, Loans(crate, Points(crate)).issue_points(), hr.device(device))
        self.graphs = {name: graph for graph, name in enumerate(crate.body_names)}


class BodyFacts:
    """One body as a crate of its own, for this package's use. Atoms are numbers, which the crate's `Names` spell."""

    def __init__(self, batch: Batch, name: str) -> None:
        self.name, self.tables, self._graph = name, batch.tables, batch.graphs[name]
        self.crate = Excerpt(batch.crate, np.array([self._graph], np.uint32)).crate
        self.facts = self.crate.facts
        self.points = Points(self.crate)
        self.loans = Loans(self.crate, self.points)

    def row(self, table: BitRows, point: int) -> Words:
        """The atoms that one of `tables` has at a point of this body."""
        return table.bits_at(point, graph=self._graph)

    @cached_property
    def point_numbers(self) -> dict[str, int]:
        """By spelling, in the order of the blocks and statements if that is rustc's."""
        crate = self.crate
        order = np.lexsort((crate.point_is_mid, crate.point_statement, crate.point_block)).tolist()
        return {crate.point_names.listed[point]: point for point in order}


class Body:
    """What holds on entry to each point of one body, by the NLL rules. Atoms are spelled as in the facts.

    Every answer over-approximates what can happen at run time. An unknown point raises `InputError`.
    """

    def __init__(self, body: BodyFacts) -> None:
        self._body = body
        self.name = body.name

    @property
    def points(self) -> list[str]:
        return list(self._body.point_numbers)

    @property
    def loans(self) -> dict[str, str]:
        """The point that issues each loan."""
        crate = self._body.crate
        return _by_key(crate.loan_names, crate.point_names, *crate.facts.issues)

    @property
    def paths(self) -> dict[str, str]:
        """The variable that each move path is, or is a part of."""
        crate = self._body.crate
        return _by_key(crate.path_names, crate.variable_names, *join(crate.facts.descendants, *crate.facts.path_is_var))

    def live_loans(self, point: str) -> list[str]:
        """The loans in scope, which it would be an error to invalidate here."""
        return _spelled(self._body.crate.loan_names, self._row(self._body.tables.loans_in_scope, point))

    def live_origins(self, point: str) -> list[str]:
        """The universal origins, and those that a later use or drop of a variable may dereference."""
        return _spelled(self._body.crate.origin_names, self._row(self._body.tables.live_origins, point))

    def live_variables(self, point: str) -> list[str]:
        """The variables whose present value may yet be used or dropped."""
        tables = self._body.tables
        live = np.concatenate([self._row(tables.used_later, point), self._row(tables.dropped_later, point)])
        return _spelled(self._body.crate.variable_names, distinct_values(live))

    def maybe_uninitialized(self, point: str) -> list[str]:
        """The move paths that are moved, or not yet assigned, on some way here."""
        return _spelled(self._body.crate.path_names, self._row(self._body.tables.maybe_uninitialized, point))

    def _row(self, table: BitRows, point: str) -> Words:
        numbers = self._body.point_numbers
        if not isinstance(point, str) or point not in numbers:
            raise InputError(
                f"{self.name} has no point {point!r}. Give one of `Body.points`, such as {next(iter(numbers))!r}."
            )
        return self._body.row(table, numbers[point])

    def __repr__(self) -> str:
        return f"Body({self.name!r}, {self._body.facts.cfgs.node_count} points)"


class Sizes(NamedTuple):
    bodies: int
    spelled_by_rustc: int
    points: int
    loans: int


class Bodies:
    """The crates that a check read, kept for questions."""

    def __init__(self, device: hr.DeviceLike = None) -> None:
        self._device = device
        self._crates: list[tuple[str, Mapping[str, Dump]]] = []

    def add(self, name: str, facts: Mapping[str, Dump]) -> None:
        self._crates.append((name, facts))

    def sizes(self) -> Sizes:
        sizes = [(1, *dump.sizes[name]) for _, facts in self._crates for name, dump in facts.items()]
        return Sizes(*map(sum, zip((0, 0, 0, 0), *sizes, strict=True)))

    def names(self, crate: str | None = None) -> list[str]:
        return sorted({name for _, facts in self._named(crate) for name in facts})

    def facts_of(self, name: str, crate: str | None = None) -> BodyFacts:
        """A crate that was compiled twice, as it is with its tests, answers from the first time."""
        owners = {owner: facts[name] for owner, facts in reversed(self._named(crate)) if name in facts}
        if len(owners) > 1:
            raise InputError(
                f"The crates {_listed(sorted(owners), 'and')} each have a {name!r}. Pick one with `crate=`."
            )
        for dump in owners.values():
            return BodyFacts(Batch(dump.crate(), [dump.crate().body_names.index(name)], self._device), name)
        from difflib import get_close_matches

        names = self.names(crate)
        alike = [each for each in names if each.endswith(f"-{name}")][:3] or get_close_matches(str(name), names)
        advice = f", such as {_listed(alike, 'or')}" if alike else ""
        raise InputError(f"No body is named {name!r}. Give the name of one that was checked{advice}.")

    def _named(self, crate: str | None) -> list[tuple[str, Mapping[str, Dump]]]:
        crates = [(name, each) for name, each in self._crates if crate in (None, name)]
        if crate is not None and not crates:
            known = _listed(sorted({name for name, _ in self._crates}), "or")
            raise InputError(f"No crate named {crate!r} was checked. Give {known or 'none'}.")
        return crates


def _listed(names: list[str], conjunction: str) -> str:
    return f" {conjunction} ".join(map(repr, names))


def natural(name: str) -> tuple[int, str]:
    """Puts `_9` before `_10`."""
    return len(name), name


def _spelled(names: Names, atoms: Words) -> list[str]:
    return sorted(map(names.__getitem__, atoms.tolist()), key=natural)


def _by_key(key_names: Names, value_names: Names, keys: Words, values: Words) -> dict[str, str]:
    spelled = {key_names[key]: value_names[value] for key, value in zip(keys.tolist(), values.tolist(), strict=True)}
    return {key: spelled[key] for key in sorted(spelled, key=natural)}
