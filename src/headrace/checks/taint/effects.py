"""The nodes, edges and memory accesses by which a call reads, writes and cleans tainted data.

A tainted pointer means that all it leads to is tainted, as with the result of `getenv`. So an argument is tainted if
its value is, or if the string that it points to is.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from headrace.checks.taint.arguments import Arguments, pick, sizes_of
from headrace.checks.taint.binding import Binding
from headrace.checks.taint.buffers import Buffers
from headrace.checks.taint.formats import Carries, Dialect
from headrace.checks.taint.rules import Selector
from headrace.checks.taint.validation import Validated
from headrace.llvm.code import Numbers, Op
from headrace.llvm.mangling import Language
from headrace.memory.dependence.accesses import Access, AccessLog, Phase
from headrace.memory.dependence.addresses import AddressSets
from headrace.memory.dependence.externals import reach
from headrace.memory.dependence.graph import GraphBuilder
from headrace.memory.dependence.regions import Regions
from headrace.memory.effects import Move, Read, Write
from headrace.memory.models import Models
from headrace.ops.arrays import NONE, Mask, Words, lookup, mask_of
from headrace.ops.tables import rows_at

TEXT_SINKS = ""
"""Stands among the ids of rules for every sink that a number cannot harm."""
_POINTERS_DEEP = 2
"""Where no model says how far: from a `va_list` to the arguments, and on to their strings."""


class Barrier(NamedTuple):
    """Nodes that taint does not pass, for the sinks of these rules. `None` stands for all rules."""

    rules: frozenset[str] | None
    nodes: Words


def read_arguments(
    graph: GraphBuilder,
    accesses: AccessLog,
    regions: Regions,
    given: Arguments,
    nodes: Words,
    depths: Numbers | None = None,
) -> None:
    """Each argument and the string that it points to flow into its node, and what lies so many pointers further."""
    graph.add_operands(nodes, given.slot)
    pointers, nodes = given.value[given.is_pointer], nodes[given.is_pointer]
    addresses, readers = regions.addresses(pointers), graph.auxiliary_nodes(given.row[given.is_pointer])
    graph.local.add(readers, nodes)
    accesses.add(Access.READ, readers, addresses, 1 if depths is None else reach(regions.uses.values, pointers))
    if depths is not None:
        for behind, which in _behind(regions, addresses, depths[given.is_pointer]):
            accesses.add(Access.READ, nodes[which], behind, 1)


def _behind(regions: Regions, addresses: AddressSets, depths: Numbers) -> Iterator[tuple[AddressSets, Words]]:
    """What each further pointer leads to, and the index of the address that it lies behind."""
    origins = np.arange(len(depths), dtype=np.uint32)
    for level in range(depths.max(initial=0)):
        goes_on = depths[origins] > level
        addresses, which = regions.dereference(addresses[goes_on])
        origins = origins[goes_on][which]
        yield addresses, origins


class Effects:
    def __init__(
        self,
        graph: GraphBuilder,
        accesses: AccessLog,
        regions: Regions,
        models: Models,
        buffers: Buffers,
        becomes_text: Mask,
        validated: Validated,
    ) -> None:
        self._graph, self._accesses, self._regions, self._uses = graph, accesses, regions, regions.uses
        self._models = models
        self._buffers, self._becomes_text, self._validated = buffers, becomes_text, validated
        self.barriers: list[Barrier] = []

    def read(self, given: Arguments, selector: Selector, nodes: Words) -> None:
        """The text of the arguments flows into the node of their call."""
        given = rows_at(given, (given.carries >= Carries.ESCAPED) & ~self._validated.is_constant[given.slot])
        if not len(given.slot):
            return
        targets, is_escaped = nodes[given.call], given.carries == Carries.ESCAPED
        harmless = [(rules, slots[given.slot]) for rules, slots in self._validated.harmless.items()]
        for rules, is_harmless in [(frozenset(["sql-injection"]), is_escaped), *harmless]:
            if is_harmless.any():
                barriers = self._barriers(given.row[is_harmless], rules)
                self._graph.local.add(barriers, targets[is_harmless])
                targets[is_harmless] = barriers
        depths = self._depths(given.row, Read) if selector.is_behind else None
        read_arguments(self._graph, self._accesses, self._regions, given, targets, depths)

    def _depths(self, calls: Words, kind: type[Read | Write]) -> Numbers:
        """How many pointers each call follows. A model knows that `readv` fills buffers, and goes no further."""

        def depth_of(callee: int) -> int:
            model = None if callee == NONE else self._models.find(self._uses.code.functions.symbols[callee])
            paths = (effect.pointer for effect in model or () if isinstance(effect, kind))
            deepest = max((sum(step.move is Move.CONTENTS for step in path.steps) for path in paths), default=0)
            return deepest or _POINTERS_DEEP

        return np.array(list(map(depth_of, self._uses.values.callee(calls).tolist())), np.int64)

    def read_distances(self, rows: Words, ends: Words) -> None:
        """Each of these numbers is computed from the string that its end points into."""
        readers = self._graph.statement_nodes(rows)
        self._accesses.add(Access.READ, readers, self._regions.addresses(ends), 1)
        self._graph.local.add(self._as_numbers(rows, readers, np.ones(len(rows), np.bool_)), rows)

    def count(self, characters: Words, rows: Words) -> None:
        """Each of these numbers counts up to a character."""
        counters = self._barriers(rows, frozenset([TEXT_SINKS]))
        self._graph.local.add(characters, counters)
        self._graph.local.add(counters, rows)

    def write(self, binding: Binding, nodes: Words) -> None:
        """The node of each call flows into the entry's outputs."""
        entry, rows = binding.entry, binding.rows
        nodes = self._as_numbers(rows, nodes, entry.is_number & ~self._becomes_text[rows])
        for selector in entry.outputs:
            if selector.kind == "result":
                self._graph.local.add(nodes, rows)
                self._graph.local.add(nodes, self._graph.upper[rows])
            elif selector.kind == "arg":
                targets = pick(self._uses, rows, selector, entry if entry.dialect is Dialect.SCANF else None)
                targets = rows_at(targets, targets.is_pointer & (targets.carries != Carries.NOTHING))
                pointee = self._regions.lowered.addressing.conversions.pointee[targets.value]
                is_byte = lookup(self._uses.code.typing.types.size, pointee, 0) == 1
                is_number = (targets.carries == Carries.NUMBER) & ~self._becomes_text[targets.value] & ~is_byte
                self._store(binding, selector, targets, self._as_numbers(targets.row, nodes[targets.call], is_number))

    def _store(self, binding: Binding, selector: Selector, targets: Arguments, writers: Words) -> None:
        entry, values, addresses = binding.entry, self._uses.values, self._regions.addresses(targets.value)
        replaces = entry.replaces & binding.is_certain[targets.call]
        if selector.is_behind:
            for behind, which in _behind(self._regions, addresses, self._depths(targets.row, Write)):
                self._accesses.add(Access.WEAK_WRITE, writers[which], behind.as_strings(), 1, Phase.AFTER)
        elif selector.is_result:
            self._accesses.add(Access.WEAK_WRITE, writers, addresses, reach(values, targets.value), Phase.AFTER)
        elif entry.size:
            sizes = sizes_of(values, targets.row, entry)
            kinds = np.where(replaces & (sizes > 0), Access.WRITE, Access.WEAK_WRITE)
            # `strncpy(name, text, sizeof name - 1)` leaves only the terminator, so it replaces the string.
            sizes += (sizes > 0) & (sizes + 1 == self._buffers.room(targets.value))
            sizes = np.where(sizes > 0, sizes, reach(values, targets.value))
            self._accesses.add(kinds, writers, addresses, sizes, Phase.AFTER)
        else:
            kinds = np.where(replaces, Access.STRING_WRITE, Access.WEAK_WRITE)
            room = values.room[targets.value]
            self._accesses.add(kinds, writers, replace(addresses, is_string=room == 0), 1, Phase.AFTER)
            # Rust's `String` and `Vec` are three words. Another view of a member may cut it in several parts.
            functions = self._uses.code.functions
            is_rust = functions.language[binding.callees[targets.call]] == Language.RUST
            room = np.where(is_rust, 3 * self._uses.code.pointer_size, room)
            self._accesses.add(Access.WEAK_WRITE, writers[room > 1], addresses[room > 1], room[room > 1], Phase.AFTER)

    def clean(self, binding: Binding) -> None:
        """After each call of a sanitiser, its outputs hold what they did before, but behind a barrier."""
        rows, rules = binding.rows[binding.is_certain], binding.entry.rules or None
        for selector in binding.entry.outputs:
            if selector.kind == "result":
                self.barriers += [Barrier(rules, rows), Barrier(rules, self._graph.upper[rows])]
                self._clean_strings(rows, rows, rules)
            else:
                given = pick(self._uses, rows, selector)
                self._clean_variables(given, rules)
                self._clean_strings(given.row, given.value, rules)

    def _clean_strings(self, rows: Words, pointers: Words, rules: frozenset[str] | None) -> None:
        regions = self._regions
        addresses, barriers = regions.addresses(pointers), self._barriers(rows, rules)
        owner, which = regions.objects(addresses.sets)
        # If the only target is a heap object of one region, every block of it is taken to be the cleaned string.
        region_counts = np.bincount(regions.object_of, minlength=len(regions.is_variable))[owner]
        is_string = ~regions.is_variable[owner] & (region_counts == 1)
        is_alone = mask_of(which[is_string], len(rows)) & (np.bincount(which, region_counts, len(rows)) == 1)
        self._accesses.add(Access.READ, barriers, addresses, 1, Phase.CHECK)
        self._accesses.add(np.where(is_alone, Access.KILL, Access.STRING_CLEAN), barriers, addresses, 1, Phase.LAST)

    def _clean_variables(self, given: Arguments, rules: frozenset[str] | None) -> None:
        values = self._uses.values
        loads = rows_at(given, values.op[given.value] == Op.LOAD)
        loads = rows_at(loads, self._uses.is_variable[values.address(loads.value)])
        self._graph.local.add(loads.value, barriers := self._barriers(loads.row, rules))
        self._accesses.add_variable(Phase.LAST, loads.row, values.address(loads.value), barriers, True)

    def _as_numbers(self, rows: Words, nodes: Words, is_number: Mask) -> Words:
        """The nodes, with each number moved behind a barrier for the sinks of text."""
        if is_number.any():
            barriers, nodes = self._barriers(rows[is_number], frozenset([TEXT_SINKS])), nodes.copy()
            self._graph.local.add(nodes[is_number], barriers)
            nodes[is_number] = barriers
        return nodes

    def _barriers(self, rows: Words, rules: frozenset[str] | None) -> Words:
        self.barriers.append(Barrier(rules, nodes := self._graph.auxiliary_nodes(rows)))
        return nodes
