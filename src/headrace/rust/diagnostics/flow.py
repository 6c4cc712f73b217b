"""One body's facts by their spellings, for the searches that explain a finding. Only bodies that are shown get here."""

from collections import defaultdict, deque
from collections.abc import Callable, Container, Hashable, Iterable, Iterator
from functools import cached_property
from typing import NamedTuple, TypeVar

from headrace.ops.arrays import Words
from headrace.ops.relations import group, join
from headrace.rust.facts.crate import Names
from headrace.rust.mir.dump import Location
from headrace.rust.queries import BodyFacts, natural

STATIC = "'?0"

_Node = TypeVar("_Node", bound=Hashable)


def breadth_first(starts: Iterable[_Node], following: Callable[[_Node], Iterable[_Node]]) -> dict[_Node, _Node | None]:
    """Each node that is reached, nearest first, with the one that it was reached from.

    The search of `ops.relations` needs every edge beforehand. Here an edge takes a look at MIR or a further search to
    decide, and most searches end after a few points, so `following` is asked only for the nodes that are reached.
    """
    parents: dict[_Node, _Node | None] = dict.fromkeys(starts)
    queue = deque(parents)
    while queue:
        node = queue.popleft()
        for other in following(node):
            if other not in parents:
                parents[other] = node
                queue.append(other)
    return parents


class Issue(NamedTuple):
    origin: str
    point: str


class Use(NamedTuple):
    variable: str
    point: str
    is_drop: bool


class Liveness(NamedTuple):
    """Why a loan is live at a point."""

    chain: list[str]
    """From the loan's origin, each outliving the next."""
    use: Use | None
    """A later use of a variable whose type has the last origin. Without one, that origin is universal."""


def _rows(relation: Iterable[Words], *names: Names) -> Iterator[tuple[str, ...]]:
    columns = zip(names, relation, strict=True)
    return zip(*(map(kind.listed.__getitem__, atoms.tolist()) for kind, atoms in columns), strict=True)


class Flow:
    def __init__(self, body: BodyFacts, cleanup_blocks: Container[int] = ()) -> None:
        """`cleanup_blocks` run only while a panic unwinds, so a use there is named only if there is no other."""
        self.body, self._cleanup_blocks = body, cleanup_blocks
        crate, facts = body.crate, body.facts
        point, origin, variable = crate.point_names, crate.origin_names, crate.variable_names
        places = list(zip(crate.point_block.tolist(), crate.point_statement.tolist(), strict=True))
        self.locations: dict[str, Location] = {name: places[number] for name, number in body.point_numbers.items()}
        """Of each point. They mean something only where rustc spelled the body."""
        self.successors = _grouped(_rows(facts.cfg_edge, point, point))
        self.outlives = _grouped(_rows(facts.outlives, origin, origin))
        self.universal = {name for (name,) in _rows(facts.universal_region, origin)}
        issues = _rows(facts.loan_issued_at, origin, crate.loan_names, point)
        self.issues = {loan: Issue(issued, at) for issued, loan, at in sorted(issues, key=lambda row: natural(row[1]))}
        self.origins_of = _grouped(_rows(facts.use_of_var_derefs_origin, variable, origin))
        self._outlived_by: dict[str, dict[str, str | None]] = {}

    @cached_property
    def moves(self) -> dict[str, list[str]]:
        """The points at which some part of each variable is moved."""
        facts, crate = self.body.facts, self.body.crate
        owners = join(facts.descendants, *facts.path_is_var)
        moved = join(group(int(facts.path_starts[-1]), *owners), *facts.path_moved_at_base)
        return _grouped(_rows(moved, crate.variable_names, crate.point_names))

    def chain(self, longer: str, shorter: str) -> list[str]:
        """A shortest chain of constraints. Every origin is outlived by `'static`, so a chain may end there."""
        parents = self._outlived(longer)
        return _path(parents, next((each for each in (shorter, STATIC) if each in parents), longer))

    def liveness(self, loan: str, point: str) -> Liveness | None:
        """The nearest origin that the loan flows into and that is live at the point."""
        holders: dict[str, tuple[str, bool]] = {}
        number, tables, names = self.body.point_numbers[point], self.body.tables, self.body.crate.variable_names
        for is_drop, table, held in (
            (True, tables.dropped_later, self._drop_origins),
            (False, tables.used_later, self.origins_of),
        ):
            for variable in map(names.__getitem__, self.body.row(table, number).tolist()):
                # If all its origins outlive the body, so does the loan, and that is the better reason.
                if not self._outliving_body.issuperset(self.origins_of[variable] or held[variable]):
                    holders.update(dict.fromkeys(held[variable], (variable, is_drop)))
        parents = self._outlived(self.issues[loan].origin)
        for origin in parents:
            if origin in self.universal:
                return Liveness(_path(parents, origin), None)
            if origin in holders and (use := self._next_use(*holders[origin], point)):
                return Liveness(_path(parents, origin), use)
        return None

    def universal_bound(self, origin: str) -> str | None:
        """The nearest universal origin that it must outlive, or `'static` if that is one of them."""
        bounds = [each for each in self._outlived(origin) if each in self.universal]
        return STATIC if STATIC in bounds else next(iter(bounds), None)

    def is_unwinding(self, point: str) -> bool:
        return self.locations[point][0] in self._cleanup_blocks

    def _outlived(self, origin: str) -> dict[str, str | None]:
        if origin not in self._outlived_by:
            self._outlived_by[origin] = breadth_first([origin], self.outlives.__getitem__)
        return self._outlived_by[origin]

    @cached_property
    def _outliving_body(self) -> set[str]:
        longer = _grouped((shorter, each) for each, all_shorter in self.outlives.items() for shorter in all_shorter)
        return set(breadth_first(self.universal, longer.__getitem__))

    @cached_property
    def _drop_origins(self) -> dict[str, list[str]]:
        crate = self.body.crate
        return _grouped(_rows(crate.facts.drop_of_var_derefs_origin, crate.variable_names, crate.origin_names))

    @cached_property
    def _events(self) -> list[set[tuple[str, ...]]]:
        crate, facts = self.body.crate, self.body.facts
        relations = facts.var_used_at, facts.var_dropped_at, facts.var_defined_at
        return [set(_rows(each, crate.variable_names, crate.point_names)) for each in relations]

    def _next_use(self, variable: str, is_drop: bool, point: str) -> Use | None:
        uses, definitions = self._events[is_drop], self._events[2]
        found: list[str] = []

        def following(at: str) -> list[str]:
            if found and not self.is_unwinding(found[-1]):
                return []
            if (variable, at) in uses:
                found.append(at)
            return [] if (variable, at) in uses or (variable, at) in definitions else self.successors[at]

        breadth_first([point], following)
        return Use(variable, min(found, key=self.is_unwinding), is_drop) if found else None

    @cached_property
    def order(self) -> dict[str, int]:
        """Reverse postorder: a point comes after all that lead to it, except around a loop."""
        finished: list[str] = []
        seen: set[str] = set()
        targets = {target for targets in self.successors.values() for target in targets}
        for root in sorted(self.locations, key=lambda point: (point in targets, self.locations[point])):
            if root in seen:
                continue
            seen.add(root)
            stack, part = [(root, reversed(self.successors[root]))], []
            while stack:
                unseen = next((each for each in stack[-1][1] if each not in seen), None)
                if unseen is None:
                    part.append(stack.pop()[0])
                else:
                    seen.add(unseen)
                    stack.append((unseen, reversed(self.successors[unseen])))
            finished += reversed(part)
        return {point: rank for rank, point in enumerate(finished)}

    @cached_property
    def predecessors(self) -> dict[str, list[str]]:
        return _grouped((target, source) for source, targets in self.successors.items() for target in targets)


def _grouped(pairs: Iterable[tuple[str, ...]]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for key, value in dict.fromkeys(pairs):
        groups[key].append(value)
    return groups


def _path(parents: dict[str, str | None], end: str) -> list[str]:
    path = [end]
    while (parent := parents[path[-1]]) is not None:
        path.append(parent)
    return path[::-1]
