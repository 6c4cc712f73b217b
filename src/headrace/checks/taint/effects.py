"""What the entries of the rules make a call do to tainted data.

A pointer is tainted if all that it leads to is, as with the result of `getenv`. So an argument is tainted if its value
is, or the string that it points to.
"""

from dataclasses import dataclass

import numpy as np

from headrace.checks.taint.buffers import Buffers
from headrace.checks.taint.checks import Checks
from headrace.checks.taint.decoding import Decoding
from headrace.checks.taint.expressions import Expressions
from headrace.checks.taint.formats import UNKNOWN, UNUSED, Carries, Dialect, conversions, fixed_length
from headrace.checks.taint.guards import CONSTANT, SOME
from headrace.checks.taint.lengths import Lengths
from headrace.checks.taint.rules import Entry, Rule, Selector
from headrace.llvm.code import OPEN_ENDED, Kind, Op
from headrace.llvm.uses import Uses
from headrace.memory.dependence.accesses import Access, AccessLog, Phase
from headrace.memory.dependence.externals import Sites
from headrace.memory.dependence.graph import GraphBuilder
from headrace.memory.dependence.regions import Numbers, Regions
from headrace.memory.pointers.builder import Copies
from headrace.ops.arrays import NONE, Mask, Words, where
from headrace.ops.tables import Table

_POINTERS_DEEP = 2
"""From a `va_list` to the arguments, and on to their strings."""
_SEARCHES = ("strchr", "strrchr", "strchrnul", "strstr", "strcasestr", "strpbrk", "memchr", "memrchr", "memmem")
_SQL = "sql-injection"
_TEXT = ""
"""In place of a rule: every sink that only text can harm."""


@dataclass(frozen=True)
class Arguments:
    """The arguments that a selector picks at some calls, and what the format does with each."""

    slots: Words
    call: Words
    carries: Numbers
    width: Numbers
    is_behind: bool

    @classmethod
    def of(cls, sites: Sites, selector: Selector, entry: Entry | None = None) -> "Arguments":
        slots, call = sites.arguments(selector.position, onward=selector.is_onward)
        found = [UNKNOWN] * len(slots)
        if entry and entry.format and selector.is_onward:
            uses = sites.uses
            formats = [None if text is None else conversions(text, entry.dialect) for text in _formats(sites, entry)]
            positions = (
                slots.astype(np.int64) - uses.values.operands.starts[sites.rows[call]] - entry.format.position - 2
            )
            found = [
                UNKNOWN if (known := formats[index]) is None or position < 0 else known.get(position, UNUSED)
                for index, position in zip(call.tolist(), positions.tolist(), strict=True)
            ]
        carries, width = np.array([(each.carries, each.width) for each in found], np.int64).reshape(-1, 2).T
        return cls(slots, call, carries, width, selector.is_behind)

    def __getitem__(self, chosen: Mask | Words) -> "Arguments":
        return Arguments(
            self.slots[chosen], self.call[chosen], self.carries[chosen], self.width[chosen], self.is_behind
        )

    def values(self, uses: Uses) -> Words:
        return uses.used[self.slots]

    def are_pointers(self, uses: Uses) -> Mask:
        is_pointer: Mask = uses.values.kind[self.values(uses)] == Kind.POINTER
        return is_pointer


def _formats(sites: Sites, entry: Entry) -> list[str | None]:
    """The format of each call, if it is a constant."""
    if not entry.format:
        return [None] * len(sites.rows)
    uses = sites.uses
    given = uses.argument(sites.rows, entry.format.position)
    places = uses.places(np.where(given == NONE, sites.rows, given))
    return list(map(uses.code.texts.of, np.where(places.steps.any(axis=0), NONE, places.base).tolist()))


def read(sites: Sites, arguments: Arguments, nodes: Words) -> Words:
    """Each argument flows into its node. Gives the nodes that read what pointers point to, and those pointers."""
    sites.graph.add_operands(nodes, arguments.slots)
    is_pointer = arguments.are_pointers(sites.uses)
    pointers, nodes = arguments.values(sites.uses)[is_pointer], nodes[is_pointer]
    addresses, rows = sites.regions.addresses(pointers), sites.rows[arguments.call[is_pointer]]
    readers = sites.graph.auxiliary_nodes(rows)
    sites.graph.local.add(readers, nodes)
    sites.accesses.add(Access.READ, readers, addresses, sites.reach(pointers) if arguments.is_behind else 1)
    for _ in range(_POINTERS_DEEP if arguments.is_behind else 0):
        addresses, which = sites.regions.dereference(addresses)
        nodes = nodes[which]
        sites.accesses.add(Access.READ, nodes, addresses, 1)
    return np.stack([readers, pointers])


def _size(sites: Sites, entry: Entry, calls: Words) -> Numbers:
    """0 where it is no constant."""
    sizes: Numbers = np.prod([sites.constant(each.position, calls) for each in entry.size], axis=0).clip(0, OPEN_ENDED)
    return sizes


class Effects:
    """Adds entries to a graph, and notes the nodes at which each rule's taint stops."""

    def __init__(
        self,
        graph: GraphBuilder,
        accesses: AccessLog,
        regions: Regions,
        rules: list[Rule],
        checks: Checks,
        expressions: Expressions,
        decoding: Decoding,
    ) -> None:
        self._graph, self._accesses, self._regions, self._uses = graph, accesses, regions, regions.uses
        self._buffers, self._checks = Buffers(regions, expressions), checks
        self._lengths, self._becomes_text = Lengths(self._uses, expressions, self._buffers), decoding.becomes_text
        self._rules = frozenset(rule.id for rule in rules)
        self.readers = Table(Copies)
        """The nodes that read a string, and its pointer."""
        self._stops: list[tuple[frozenset[str], Words]] = []

    def stops(self, rule: str, *, numbers: bool) -> Words:
        """`numbers` tells whether they are dangerous."""
        keys = {rule} if numbers else {rule, _TEXT}
        return np.concatenate([np.empty(0, np.uint32), *(nodes for rules, nodes in self._stops if keys & rules)])

    def _gates(self, rows: Words, closed_to: frozenset[str]) -> Words:
        nodes = self._graph.auxiliary_nodes(rows)
        self._stops.append((closed_to, nodes))
        return nodes

    def add_source(self, sites: Sites, entry: Entry) -> Words:
        self._write(sites, entry, nodes := self._graph.statement_nodes(sites.rows))
        if entry.is_number and entry.size and Selector("result") in entry.outputs:
            # A count that is limited by a size computed at run time is taken to fit wherever it goes.
            every = np.arange(len(sites.rows), dtype=np.uint32)
            self._checks.add_limits(sites.rows, _size(sites, entry, every))
        return nodes

    def fill(self, nodes: Words, pointers: Words) -> None:
        """Each node taints the memory that its instruction is about to be given."""
        self._accesses.add(Access.WEAK_WRITE, nodes, self._regions.addresses(pointers), 1, Phase.ENTRY)

    def add_distances(self, expressions: Expressions) -> None:
        """The text decides how far into it `strchr` finds something, as it decides what `strlen` gives."""
        values = self._uses.values
        is_found = expressions.calls_of(*_SEARCHES)
        holds_found = values.operand(expressions.stores[is_found[values.operand(expressions.stores, 1)]], 0)
        rows = where(expressions.is_distance & (values.block != NONE))
        ends = expressions.inner(rows)
        is_chosen = is_found[ends] | np.isin(expressions.variables(ends), holds_found)
        rows, ends = rows[is_chosen], ends[is_chosen]
        self._accesses.add(Access.READ, readers := self._graph.statement_nodes(rows), self._regions.addresses(ends), 1)
        self.readers.add(readers, ends)
        self._graph.local.add(self._as_numbers(rows, readers, np.ones(len(rows), np.bool_)), rows)
        self._checks.add_limits(rows, self._buffers.longest(expressions.index(rows)))

    def add_propagator(self, sites: Sites, entry: Entry) -> None:
        nodes = self._graph.statement_nodes(sites.rows)
        self._stops.append((entry.cleans, nodes))
        for selector in entry.inputs:
            self._read(sites, Arguments.of(sites, selector, entry), nodes)
        self._write(sites, entry, nodes)

    def add_sink(self, sites: Sites, entry: Entry, sources: dict[int, list[int]]) -> tuple[Words, Numbers]:
        """`sources` has the nodes at which input enters, by instruction. Gives each call's node and room."""
        nodes = self._graph.statement_nodes(sites.rows)
        room = self._room(sites, entry)
        for selector in entry.inputs:
            if selector.kind == "input":
                for call in where(room != NONE).tolist():
                    self._graph.local.add(np.array(sources.get(int(sites.rows[call]), []), np.uint32), nodes[call])
                continue
            given = Arguments.of(sites, selector, entry)
            if entry.into:
                given = given[self._overflows(sites, entry, given, room[given.call])]
                if entry.is_number and len(entry.inputs) == 1:
                    given = given[~self._fits(sites, entry.into, given, room[given.call])]
            self._read(sites, given, nodes)
        return nodes, room

    def _overflows(self, sites: Sites, entry: Entry, given: Arguments, room: Numbers) -> Mask:
        """Whether each argument may be too long for its room."""
        is_text = given.are_pointers(self._uses) & (not given.is_behind)
        longest = np.where(is_text, self._buffers.longest(given.values(self._uses)), given.width)
        tested = np.where(is_text, self._checks.longest[given.slots], UNKNOWN.width)
        longest = np.minimum.reduce([longest, given.width, tested])
        fixed = np.array([fixed_length(text or "", entry.dialect) for text in _formats(sites, entry)], np.int64)
        # A test of one string's length may have counted the others already, so only arrays add up.
        is_array = is_text & (tested > SOME) & (longest < SOME) & (given.carries >= Carries.ESCAPED)
        is_array &= given.slots != self._format_slots(sites, entry)[given.call]
        arrays = np.bincount(given.call, longest * is_array, len(sites.rows))
        written = np.where(is_array, arrays[given.call], longest) + fixed[given.call]
        is_unlimited = (tested > SOME) & (given.width == UNKNOWN.width)
        overflows: Mask = (room != NONE) & (longest > 0) & np.where(room > 0, written >= room, is_unlimited)
        return overflows

    def _format_slots(self, sites: Sites, entry: Entry) -> Words:
        if not entry.format:
            return np.full(len(sites.rows), NONE, np.uint32)
        return self._uses.values.operands.starts[sites.rows] + np.uint32(entry.format.position + 1)

    def _fits(self, sites: Sites, into: Selector, given: Arguments, room: Numbers) -> Mask:
        """Whether each length is one that its buffer holds."""
        lengths = given.values(self._uses)
        buffers = self._uses.argument(sites.rows[given.call], into.position)
        fits: Mask = (self._lengths.most(lengths) <= room) | self._lengths.are_room_left(lengths, buffers)
        return fits

    def _room(self, sites: Sites, entry: Entry) -> Numbers:
        """For each call, the room in its tightest buffer: 0 if that is unknown, and `NONE` if none can overflow."""
        if not entry.into:
            return np.zeros(len(sites.rows), np.int64)
        targets = Arguments.of(sites, entry.into, entry)
        pointers = targets.values(self._uses)
        room, tightest = self._buffers.room(pointers), np.full(len(sites.rows), NONE, np.int64)
        is_open = (targets.width == UNKNOWN.width) | (room > 0) & (targets.width >= room)
        # What input is read into was allocated before its length was known.
        if Selector("input") not in entry.inputs:
            is_open &= ~self._buffers.is_fitted(pointers)
        np.minimum.at(tightest, targets.call[is_open], room[is_open])
        return tightest

    def _read(self, sites: Sites, given: Arguments, nodes: Words) -> None:
        given = given[(given.carries >= Carries.ESCAPED) & (self._checks.longest[given.slots] != CONSTANT)]
        receivers, is_escaped = nodes[given.call], given.carries == Carries.ESCAPED
        gates = self._gates(sites.rows[given.call[is_escaped]], frozenset([_SQL]))
        self._graph.local.add(gates, receivers[is_escaped])
        receivers[is_escaped] = gates
        self.readers.add(*read(sites, given, receivers))

    def _as_numbers(self, rows: Words, nodes: Words, is_number: Mask) -> Words:
        gates, nodes = self._gates(rows[is_number], frozenset([_TEXT])), nodes.copy()
        self._graph.local.add(nodes[is_number], gates)
        nodes[is_number] = gates
        return nodes

    def _write(self, sites: Sites, entry: Entry, nodes: Words) -> None:
        """Each call's node flows into its outputs."""
        nodes = self._as_numbers(sites.rows, nodes, entry.is_number & ~self._becomes_text[sites.rows])
        for selector in entry.outputs:
            if selector.kind == "result":
                self._graph.local.add(nodes, sites.rows)
                self._graph.local.add(nodes, self._graph.upper[sites.rows])
            elif selector.kind == "arg":
                targets = Arguments.of(sites, selector, entry if entry.dialect is Dialect.SCANF else None)
                targets = targets[targets.are_pointers(self._uses) & (targets.carries != Carries.NOTHING)]
                call, pointers = targets.call, targets.values(self._uses)
                is_number = (targets.carries == Carries.NUMBER) & ~self._becomes_text[pointers]
                writers = self._as_numbers(sites.rows[call], nodes[call], is_number)
                self._store(sites, entry, selector, call, pointers, writers)

    def _store(self, sites: Sites, entry: Entry, to: Selector, call: Words, pointers: Words, writers: Words) -> None:
        addresses = self._regions.addresses(pointers)
        if to.is_behind:
            for _ in range(_POINTERS_DEEP):
                addresses, which = self._regions.dereference(addresses)
                writers = writers[which]
                self._accesses.add(Access.WEAK_WRITE, writers, addresses, 1, Phase.AFTER)
            return
        replaces, sizes = entry.replaces & sites.is_certain[call], np.ones(len(call), np.int64)
        how = np.where(replaces, Access.STRING_WRITE, Access.WEAK_WRITE)
        if entry.size:
            sizes = _size(sites, entry, call)
            how = np.where(replaces & (sizes > 0), Access.WRITE, Access.WEAK_WRITE)
            # `strncpy(name, text, sizeof name - 1)` leaves only the terminator.
            sizes += (sizes > 0) & (sizes + 1 == self._buffers.room(pointers))
            sizes = np.where(sizes > 0, sizes, sites.reach(pointers))
        self._accesses.add(how, writers, addresses, sizes, Phase.AFTER)

    def add_sanitizer(self, sites: Sites, entry: Entry) -> None:
        sites, closed_to = sites.only_certain(), entry.rules or self._rules
        regions = self._regions
        for selector in entry.outputs:
            pointers = rows = sites.rows
            if selector.kind == "result":
                self._stops += [(closed_to, rows), (closed_to, self._graph.upper[rows])]
            else:
                given = Arguments.of(sites, selector)
                pointers, rows = given.values(self._uses), sites.rows[given.call]
                self._clean_variables(pointers, rows, closed_to)
            addresses, gates = regions.addresses(pointers), self._gates(rows, closed_to)
            owner, which = regions.objects(addresses.sets)
            # A string that fills a block of the heap is taken to be the one that was cleaned.
            is_string = ~regions.is_variable[owner] & (np.bincount(regions.object_of).take(owner, mode="clip") == 1)
            is_alone = np.bincount(which, np.where(is_string, 1, 2) * regions.has_regions[owner], len(rows)) == 1
            self._accesses.add(Access.READ, gates, addresses, 1, Phase.CHECK)
            self._accesses.add(np.where(is_alone, Access.KILL, Access.STRING_KILL), gates, addresses, 1, Phase.LAST)

    def _clean_variables(self, given: Words, rows: Words, closed_to: frozenset[str]) -> None:
        """A variable that was checked is clean from here on."""
        values = self._uses.values
        loads, rows = given[values.op[given] == Op.LOAD], rows[values.op[given] == Op.LOAD]
        is_plain = self._uses.is_variable[values.operand(loads, 0)]
        loads, rows = loads[is_plain], rows[is_plain]
        self._graph.local.add(loads, gates := self._gates(rows, closed_to))
        self._accesses.add_variable(Phase.LAST, rows, values.operand(loads, 0), gates, True)
