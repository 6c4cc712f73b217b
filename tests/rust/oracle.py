"""The borrow rules over plain sets, each evaluated as it is written. Shares no code with the product."""

from collections import Counter
from collections.abc import Callable, Iterable
from functools import cached_property

ENTRY = "Start(bb0[0])"
STATIC = "'?0"


def least(seeds: Iterable, step: Callable[..., Iterable]) -> set:
    """The least set of tuples that holds the seeds and all that `step` derives from a member."""
    found, frontier = set(), set(seeds)
    while frontier:
        found |= frontier
        frontier = {derived for member in frontier for derived in step(*member)} - found
    return found


def image(pairs: Iterable[tuple], key: object) -> set:
    return {right for left, right in pairs if left == key}


def preimage(pairs: Iterable[tuple], key: object) -> set:
    return {left for left, right in pairs if right == key}


def star(pairs: Iterable[tuple], start: str) -> set[str]:
    return {node for (node,) in least({(start,)}, lambda node: {(after,) for after in image(pairs, node)})}


class PlainRules:
    """`facts` maps a relation to its rows. Errors are sets of points, or for lifetimes of pairs of origins."""

    def __init__(self, name: str, facts: dict[str, list[tuple[str, ...]]]) -> None:
        self.name = name
        self.facts = facts
        self.universal = {origin for (origin,) in facts["universal_region"]}
        self.outlives = {(longer, shorter) for longer, shorter, _ in facts["subset_base"]}
        self.assigned = self.with_descendants(facts["path_assigned_at_base"])
        self.moved = self.with_descendants(facts["path_moved_at_base"])

    def successors(self, point):
        return image(self.facts["cfg_edge"], point)

    def predecessors(self, point):
        return preimage(self.facts["cfg_edge"], point)

    def family(self, path):
        return star({(parent, child) for child, parent in self.facts["child_path"]}, path)

    def with_descendants(self, events):
        return {(member, point) for path, point in events for member in self.family(path)}

    def forward(self, seeds, stops):
        return least(seeds, lambda path, point: {(path, after) for after in self.successors(point)} - stops)

    @cached_property
    def uninitialised_on_entry(self):
        on_exit = self.forward(self.moved - self.assigned, self.assigned)
        return {(path, after) for path, point in on_exit for after in self.successors(point)}

    @cached_property
    def live_variables(self):
        """By a later use, and by a later drop."""
        facts = self.facts
        defined = set(facts["var_defined_at"])
        held = self.forward(self.assigned, self.moved)
        initialised = {
            (variable, point)
            for root, variable in facts["path_is_var"]
            for path in self.family(root)
            for point in image(held, path)
        }

        def before(variable, point):
            return {(variable, earlier) for earlier in self.predecessors(point)}

        used = least(facts["var_used_at"], lambda *use: before(*use) - defined)
        dropped = least(
            (drop for drop in facts["var_dropped_at"] if before(*drop) & initialised),
            lambda *drop: (before(*drop) - defined) & initialised,
        )
        return used, dropped

    @cached_property
    def live_origins(self):
        used, dropped = self.live_variables
        return {
            (origin, point)
            for live, relation in ((used, "use_of_var_derefs_origin"), (dropped, "drop_of_var_derefs_origin"))
            for variable, origin in self.facts[relation]
            for point in image(live, variable)
        }

    def issue_points(self, point):
        return {point}

    def scope(self, loan):
        issues = [(origin, point) for origin, issued, point in self.facts["loan_issued_at"] if issued == loan]
        holders = {holder for origin, _ in issues for holder in star(self.outlives, origin)}
        region = {point for origin, point in self.live_origins if origin in holders}
        region.update(*(self.issue_points(point) for _, point in issues))

        def onward(point):
            if (loan, point) in self.facts["loan_killed_at"]:
                return set()
            return {(after,) for after in self.successors(point) if after in region or holders & self.universal}

        return {point for (point,) in least({first for _, point in issues for first in onward(point)}, onward)}

    def violations(self, loan):
        return self.scope(loan) & preimage(self.facts["loan_invalidated_at"], loan)

    def loan_errors(self):
        return {point for _, loan, _ in self.facts["loan_issued_at"] for point in self.violations(loan)}

    def reads_uninitialised(self, path, point):
        needed = self.family(path) if (path, point) in self.facts["path_moved_at_base"] else {path}
        return any((part, point) in self.uninitialised_on_entry for part in needed)

    def move_errors(self):
        return {point for path, point in self.facts["path_accessed_at_base"] if self.reads_uninitialised(path, point)}

    def known(self, origin):
        return star(self.facts["known_placeholder_subset"], origin)

    def lifetime_errors(self):
        return {
            (longer, shorter)
            for longer in self.universal
            for shorter in (star(self.outlives, longer) & self.universal) - self.known(longer)
            if STATIC not in self.known(longer)
        }

    def undecided_moves(self):
        return set()

    def undecided_lifetimes(self):
        return set()


def start_of(point):
    return "Start" + point[point.index("(") :]


def mid_of(point):
    return "Mid" + point[point.index("(") :]


def number_of(origin):
    return int(origin.removeprefix("'?"))


class CorrectedRules(PlainRules):
    """The rules for facts that rustc dumped."""

    def at(self, relation, point):
        return preimage(self.facts[relation], point)

    def is_exit(self, point):
        return not self.successors(mid_of(point))

    def is_terminator(self, point):
        return all(after.endswith("[0])") for after in self.successors(mid_of(point)))

    def issue_points(self, point):
        return {point, start_of(point)}

    @cached_property
    def invalidations(self):
        rows = Counter(self.facts["loan_invalidated_at"])
        dying_at_exit = {loan for point, loan in rows if self.is_exit(point)}
        for point in {point for _, point in self.facts["path_assigned_at_base"]}:
            if point == mid_of(point) and len(self.successors(point)) == 2:
                resumed = next(after for before, after in self.facts["cfg_edge"] if before == point)
                rows -= Counter((resumed, loan) for loan in dying_at_exit)

        mutable = {(loan, point) for _, loan, point in self.facts["loan_issued_at"] if (start_of(point), loan) in rows}
        reservations = set()
        shared = {(loan, point) for _, loan, point in self.facts["loan_issued_at"]} - mutable
        for reserved, point in mutable:
            temporaries = self.at("var_defined_at", point)
            uses = {use for variable, use in self.facts["var_used_at"] if variable in temporaries}
            if len(uses) == 1:
                disturbed = image(rows, start_of(*uses)) - {loan for loan, _ in mutable}
                reservations |= {(start_of(point), loan) for loan in disturbed}
            if any(not image(self.facts["var_used_at"], temporary) for temporary in temporaries):
                spared = {loan for loan, issue in shared if (start_of(issue), reserved) not in rows}
                reservations |= {(start_of(point), loan) for loan in spared}
        return set(rows) - reservations

    def violations(self, loan):
        scope = self.scope(loan)
        points = scope & preimage(self.invalidations, loan)
        exits = {point for point in points if self.is_exit(point)}
        is_static_borrow = (
            not self.at("path_assigned_at_base", ENTRY)
            and any("_0" in self.at("var_used_at", mid_of(point)) for point in exits)
            and scope.isdisjoint(image(self.facts["loan_killed_at"], loan))
        )
        return points - exits if is_static_borrow else points

    def is_mention(self, point):
        return (
            len(self.at("var_used_at", point)) == 1
            and not self.at("var_defined_at", point)
            and not self.at("path_moved_at_base", point)
            and not self.is_terminator(point)
        )

    @cached_property
    def writes_through_uninitialised(self):
        return {
            point
            for root, variable in self.facts["path_is_var"]
            for point in image(self.facts["var_used_at"], variable)
            if variable != "_0"
            and (root, point) in self.uninitialised_on_entry
            and (root, point) not in self.facts["path_assigned_at_base"]
            and self.family(root).isdisjoint(self.at("path_accessed_at_base", point))
            and not self.is_terminator(point)
        }

    def move_errors(self):
        reads = {point for point in super().move_errors() if not self.is_mention(point)}
        writes = {point for point in self.writes_through_uninitialised if len(self.at("var_used_at", point)) > 1}
        field_writes = {
            point
            for child, parent in self.facts["child_path"]
            for point in image(self.facts["path_assigned_at_base"], child)
            if point == mid_of(point) and (parent, point) in self.uninitialised_on_entry
        }
        return reads | writes | field_writes

    def undecided_moves(self):
        partial_reads = self.with_descendants(self.facts["path_accessed_at_base"]) & self.uninitialised_on_entry
        return ({point for _, point in partial_reads} | self.writes_through_uninitialised) - self.move_errors()

    def own_origins(self):
        """Those of a closure that its parent cannot name."""
        at_entry = {
            (longer, shorter)
            for longer, shorter, point in self.facts["subset_base"]
            if point == ENTRY and longer not in self.universal
        }
        arguments = {
            variable for path, variable in self.facts["path_is_var"] if path in self.at("path_assigned_at_base", ENTRY)
        }
        mentioned = [
            (variable, star(at_entry, origin) & self.universal)
            for variable, origin in self.facts["use_of_var_derefs_origin"]
            if variable in arguments
        ]
        captured = [origins for variable, origins in mentioned if variable == "_1" and origins]
        # An annotation equates an argument's origin with one of the type's and with the lifetime that it names.
        own = set().union(*(origins for _, origins in mentioned if origins.isdisjoint(set().union(*captured))))
        own.add(max(self.universal, key=number_of))
        if captured:
            newest = max(set().union(*captured), key=number_of)
            if newest in captured[0] and number_of(newest) > 1:
                own.add(newest)
        return own - {STATIC}

    def undecided_lifetimes(self):
        kind = self.name.rpartition("-")[2].partition("#")[0]
        if kind not in ("{closure", "{constant", "{synthetic"):
            return set()
        own = self.own_origins() if kind == "{closure" else set()
        return {(longer, shorter) for longer, shorter in super().lifetime_errors() if not self.known(longer) <= own}

    def lifetime_errors(self):
        return super().lifetime_errors() - self.undecided_lifetimes()
