"""Builds the supergraph of a program's data flow. Node `v` is value `v`, and further nodes follow."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from headrace import lang as hr
from headrace.analysis.paths.supergraph import Supergraph
from headrace.llvm.code import Op
from headrace.memory.calls import Calls
from headrace.memory.dependence.accesses import Access, AccessLog, Phase
from headrace.memory.dependence.field_based import DATA, field_based_regions
from headrace.memory.dependence.graph import GraphBuilder
from headrace.memory.dependence.leaving import calls_to, dead_ends, leading_to, long_jumps
from headrace.memory.dependence.mod_ref import Passing, plan_passing
from headrace.memory.dependence.regions import AddressSets, Footprints, Regions
from headrace.memory.versions import calls_that_return_twice, link_versions
from headrace.ops.arrays import NONE, Mask, Words, mask_of, owners, where
from headrace.ops.relations import group, join, number_rows, select


@dataclass(frozen=True)
class DependenceGraph:
    supergraph: Supergraph
    function: Words
    row: Words
    """For each node, its instruction or variable, or `NONE`."""
    is_statement: Mask
    """Whether the node is work that its instruction does, rather than a value that only passes by."""
    is_actual: Mask
    """Whether it is memory going into or out of a call."""
    reads: Words
    """The local edges that end at a read of a followed region, and that region."""
    field_nodes: Words
    """The nodes that stand for the crowd of objects which most pointers may reach. A small program has none."""


def build_graph(
    graph: GraphBuilder,
    accesses: AccessLog,
    regions: Regions,
    calls: Calls,
    device: hr.Device,
    *,
    by_member: bool = False,
) -> DependenceGraph:
    return _Assembler(graph, accesses, regions, calls, device).build(by_member=by_member)


class _Assembler:
    def __init__(
        self, graph: GraphBuilder, accesses: AccessLog, regions: Regions, calls: Calls, device: hr.Device
    ) -> None:
        self.regions, self.calls, self.device, self.graph = regions, calls, device, graph
        self.uses, self.values, self.functions = regions.uses, regions.uses.values, regions.uses.code.functions
        self.nodes, self.local, self.jumps = graph.nodes, graph.local, graph.context_insensitive
        self.call_edges, self.return_edges = graph.call_edges, graph.return_edges
        self._touches = np.vstack([*accesses.memory.rows, np.hstack([each.rows for each in accesses.addresses])])
        self._events, self.assign = accesses.variables, accesses.add_variable
        self._passed: list[Words] = []

    def relays(self, functions: ArrayLike, rows: ArrayLike = NONE) -> Words:
        return self.nodes.add(functions, rows, False)

    def build(self, *, by_member: bool = False) -> DependenceGraph:
        """With `by_member`, memory that most pointers may reach is told apart by struct member."""
        how, _, node, size = self._touches[:4]
        footprints = self.regions.footprints(AddressSets.from_rows(self._touches[5:]), size)
        function = self.nodes.rows.function[node]
        passing = plan_passing(self.regions, footprints, function, how != Access.READ, self.calls)
        memory = self.relays(np.full(len(passing.is_shared), NONE))
        self._add_initial_values(memory)
        is_crowded = field_based_regions(self.regions, footprints, passing.is_shared) & by_member
        self._add_shared(footprints, passing.is_shared & ~is_crowded, memory)
        pools = self._add_crowd(footprints, is_crowded)
        self._add_followed(footprints, passing)
        self._add_passing(passing, memory)
        reads = self._link_variables()

        function, row, is_statement = self.nodes.rows
        edges = (np.stack(table.rows) for table in (self.local, self.call_edges, self.return_edges, self.jumps))
        is_passed = mask_of(np.concatenate(self._passed), len(row))
        return DependenceGraph(Supergraph(function, *edges), function, row, is_statement != 0, is_passed, reads, pools)

    def _add_initial_values(self, memory: Words) -> None:
        rows = self.regions.lowered.object_row[self.regions.object_of]
        is_global = (rows != NONE) & (self.values.op.take(rows, mode="clip") == Op.GLOBAL)
        self.jumps.add(self.nodes.add(NONE, rows[is_global], True), memory[is_global])

    def _add_shared(self, footprints: Footprints, is_shared: Mask, memory: Words) -> None:
        """Accesses with one footprint go through one node."""
        how, _, node = self._touches[:3]
        is_read, count = how == Access.READ, len(footprints.regions.counts)
        entries = np.stack([owners(footprints.regions.starts), footprints.regions.values])
        is_writable = is_shared & ~self.regions.is_constant[self.regions.object_of]
        for chosen, is_open, way in ((is_read, is_shared, 1), (~is_read & (how < Access.STRING_KILL), is_writable, -1)):
            used = footprints.of_access[:, chosen].ravel()
            footprint, region = select(entries, is_open[entries[1]] & mask_of(used, count)[entries[0]])
            hubs = self.relays(np.full(count, NONE))
            self.jumps.add(*(memory[region], hubs[footprint])[::way])
            ends = np.stack([hubs[used], np.tile(node[chosen], 2)])
            self.jumps.add(*select(ends, mask_of(footprint, count)[used])[::way])

    def _add_crowd(self, footprints: Footprints, is_crowded: Mask) -> Words:
        if not is_crowded.any():
            return np.empty(0, np.uint32)
        meets = mask_of(
            owners(footprints.regions.starts)[is_crowded[footprints.regions.values]], len(footprints.regions.counts)
        )
        how, _, node, _, channel = select(self._touches[:5], np.logical_or(*meets[footprints.of_access]))
        which, (channels,) = number_rows(np.append(channel, np.uint32(DATA))[None])
        pools, which = self.relays(np.full(len(channels), NONE)), which[:-1]
        is_read, is_write = how == Access.READ, (how != Access.READ) & (how < Access.STRING_KILL)
        self.jumps.add(pools[which[is_read]], node[is_read])
        self.jumps.add(node[is_write], pools[which[is_write]])
        # A member that nothing assigns is filled as bytes, like the header of a packet.
        self.jumps.add(pools[-1], pools[~mask_of(which[is_write], len(pools))])
        return pools

    def _add_followed(self, footprints: Footprints, passing: Passing) -> None:
        entries = where(~passing.is_shared[footprints.regions.values])
        followed = group(len(footprints.regions.counts), owners(footprints.regions.starts)[entries], entries)
        every = np.arange(self._touches.shape[1], dtype=np.uint32)
        entry, touch = join(followed, footprints.of_access.ravel(), np.tile(every, 2))
        how, moment, node = self._touches[:3, touch]
        function, row, _ = (column[node] for column in self.nodes.rows)
        region, is_read = footprints.regions.values[entry], how == Access.READ
        variable = region + len(self.values)
        self._events.add(*select(np.stack([row, moment, variable, node, ~is_read]), is_read))

        replaces = footprints.is_covered[entry] & (how != Access.WEAK_WRITE) | footprints.is_begun[entry] & (
            how >= Access.STRING_WRITE
        )
        replaces |= how == Access.KILL
        # In a recursion, one local stands for several.
        own = self.regions.lowered.object_row[self.regions.object_of[passing.formals[1]]]
        is_own = self.values.function.take(own, mode="clip") == passing.formals[0]
        is_passed_in = is_own & mask_of(passing.actuals[1], len(own))
        replaces &= ~mask_of(passing.formals[1, is_passed_in], len(passing.is_shared))[region]
        writes = where(~is_read & (replaces | (how < Access.STRING_KILL)))
        versions = self.relays(function[writes], row[writes])
        self.local.add(node[writes], versions)
        self._write(row[writes], moment[writes], variable[writes], versions, replaces[writes])

    def _write(self, rows: Words, moments: ArrayLike, variables: Words, nodes: Words, replaces: Mask) -> None:
        """A write that does not replace the variable reads it first."""
        events = np.array(np.broadcast_arrays(rows, moments, variables, nodes))
        event = np.repeat(np.arange(len(rows)), 2 - replaces)
        self._events.add(*events[:, event], np.diff(event, append=len(rows)) != 0)

    def _add_passing(self, passing: Passing, memory: Words) -> None:
        values, calls, count = self.values, self.calls, len(self.functions)
        function, region, writes = passing.formals
        variable, changes = region + len(values), where(writes != 0)
        instructions = where(values.block != NONE)
        first = instructions[np.searchsorted(instructions, self.functions.body_starts[function])]
        inner_in, inner_out = self.relays(function), self.relays(function)
        self.assign(Phase.ENTRY, first, variable, inner_in, True)
        ends = self._exits()
        exits, formal = join(group(count, values.function[ends], ends), function[changes], changes)
        self.assign(Phase.LAST, exits, variable[formal], inner_out[formal], False)
        is_root = ~mask_of(calls.callees.values, count) | mask_of(calls.entry_points, count)
        self.jumps.add(memory[region[is_root[function]]], inner_in[is_root[function]])

        site, formal = passing.actuals
        actual, (entry, passed) = number_rows(np.stack([site, variable[formal]]))
        rows, comes_out = calls.row[entry], writes[formal] != 0
        outer_in, outer_out = self.relays(calls.caller[entry], rows), self.relays(calls.caller[entry], rows)
        self._passed += [outer_in, outer_out]
        self.call_edges.add(outer_in[actual], inner_in[formal], site)
        self.return_edges.add(inner_out[formal[comes_out]], outer_out[actual[comes_out]], site[comes_out])
        self.assign(Phase.READ, rows, passed, outer_in, False)
        # A callee that leaves the region alone, or that gets a copy of a struct, keeps what was there.
        writers = np.bincount(actual[comes_out], minlength=len(entry))
        replaces = (writers == calls.callees.counts[entry]) & ~calls.may_be_external[entry] & (values.number[rows] == 0)
        changed = writers > 0
        self._write(rows[changed], int(Phase.WRITE), passed[changed], outer_out[changed], replaces[changed])

    def _exits(self) -> Words:
        """The returns and, in a program that uses `setjmp`, the other places where a function may be left."""
        ends = [self.values.having(Op.RETURN)]
        if len(calls_that_return_twice(self.uses)):
            ends += [dead_ends(self.uses), calls_to(self.calls, leading_to(self.calls, long_jumps(self.uses)))]
        return np.concatenate(ends)

    def _link_variables(self) -> Words:
        events = np.stack(self._events.rows)
        row, _, variable, node, is_write = events[:, np.lexsort(events[1::-1])]
        links, phi_function = link_versions(self.uses, row, variable, is_write != 0, self.device)
        edges = self.local.add(*np.concatenate([node, self.relays(phi_function)])[links])
        read = np.append(variable, np.uint32(0)).take(links[1], mode="clip")
        return select(np.stack([edges, read - len(self.values)]), read >= len(self.values))
