"""Why a call may go to each of its targets: the lines that the target's address passes on its way to the call."""

from collections import defaultdict
from itertools import groupby, product

import numpy as np

from headrace.analysis.paths.routes import Costs, Doubts, Network, Search
from headrace.analysis.paths.supergraph import Edges, InterproceduralGraph
from headrace.checks.slices.data import add_data
from headrace.checks.slices.line import Line, Span
from headrace.checks.slices.source_lines import SourceLines
from headrace.checks.slices.thin import access_addresses
from headrace.errors import InputError
from headrace.llvm.code import Kind, Op
from headrace.llvm.functions import Function
from headrace.memory.dependence.accesses import Access, AccessLog, adds_data
from headrace.memory.dependence.addresses import AddressSets
from headrace.memory.dependence.footprints import find_footprints
from headrace.memory.dependence.graph import GraphBuilder
from headrace.memory.dependence.non_returning import calls_to
from headrace.memory.dependence.regions import Regions
from headrace.memory.dependence.sdg import build_graph
from headrace.memory.pointers.builder import Origin
from headrace.memory.program import AnalysedProgram
from headrace.ops.arrays import NONE, Mask, Words, lookup, mask_of, owners, where
from headrace.ops.relations import Multimap, closure, distinct_values, group, join, number_rows
from headrace.ops.tables import Table, concatenated, rows_at


def why_called(program: AnalysedProgram, at: Span) -> dict[Function, list[Line]]:
    """For each target of the calls on these lines, the lines from where its address is taken to the call.

    The list is empty if only code outside the program takes that address.
    """
    source, listing, calls = program.cached(SourceLines), program.listing, program.calls
    here, line_of = source.between(*at), lookup(source.of_row, calls.row, NONE)
    is_here = (line_of >= here.start) & (line_of < here.stop)
    if not is_here.any():
        raise _no_call(program, at, line_of)
    site, callee = calls.edges(is_here, listing.function_ids != NONE)
    is_direct = ~calls.is_indirect[site]
    paths = dict(zip(callee[is_direct].tolist(), line_of[site[is_direct], None], strict=True))
    if (is_open := ~np.isin(callee, list(paths))).any():
        flow = program.cached(_AddressFlow)
        with program.stage("Tracing addresses"):
            paths |= flow.paths(site[is_open], callee[is_open])
    return {listing.functions[listing.function_ids[each]]: source.describe(paths[each]) for each in sorted(paths)}


def _no_call(program: AnalysedProgram, at: Span, line_of: Words) -> InputError:
    source, calls = program.cached(SourceLines), program.calls
    in_file = source.between(at.file)
    lines = source.line[line_of[calls.is_indirect & (line_of >= in_file.start) & (line_of < in_file.stop)]].tolist()
    if not lines:
        return InputError(f"{at} has no call, and its file has none through a pointer. Name a line that has one.")
    nearest = min(lines, key=lambda each: abs(each - at.first))
    return InputError(f"{at} has no call. The nearest one through a pointer is at {at.file}:{nearest}.")


_DETOUR = 1 << 16
"""How many steps a path may take to keep off a library call."""


class _AddressFlow:
    """The thin dependence graph, with a source at each use of a function's address and a sink at each call."""

    def __init__(self, program: AnalysedProgram) -> None:
        self._program, uses, values, calls = program, program.uses, program.values, program.calls
        with program.stage("Finding dependences"):
            self._holders = _constants_that_hold(program)
            is_holder = mask_of(self._holders.values, len(values))
            is_constant = is_holder & (values.op != Op.GLOBAL)
            is_named = uses.is_first & (uses.user_op == Op.CALL) & (values.op[uses.used] == Op.FUNCTION)
            graph = GraphBuilder(uses)
            graph.is_computed |= is_constant[uses.used] & (values.block[uses.user] != NONE) & ~is_named
            graph.is_computed &= ~access_addresses(uses)
            accesses, regions = add_data(graph, program)
            self._sets, self._solution = regions.set_of(np.arange(len(values), dtype=np.uint32)), regions.solution

            # A library function calls back with what it was given or keeps, all of which its own node depends on.
            self._sinks, own = calls.row.copy(), where(calls.is_indirect & (calls.via == NONE))
            self._sinks[own] = graph.statement_nodes(calls.row[own])
            graph.add_operands(self._sinks[own], values.operands.starts[calls.row[own]])
            _add_initial_values(graph, accesses, regions, is_holder & ~is_constant)
            self._unordered = _edges_in_any_order(graph, accesses, regions, program)
            sdg = build_graph(graph, accesses, regions, calls, program.device)

            # An edge from a constant belongs to no function. As a jump, it may lead into any.
            function, (local, call_edges, returns, jumps) = sdg.function.copy(), sdg.supergraph.tables
            function[where(is_holder)] = NONE
            is_use = mask_of(where(is_constant), len(function))[local.source]
            jumps = concatenated([jumps, rows_at(local, is_use)])
            self._graph = InterproceduralGraph(function, rows_at(local, ~is_use), call_edges, returns, jumps)

            is_shown = sdg.is_statement | mask_of(where(is_holder & ~is_constant), len(function))
            self._line_of = lookup(program.cached(SourceLines).of_row, sdg.row, NONE)
            self._line_of[~is_shown] = NONE
            self._is_library = mask_of(calls_to(calls, ~program.code.functions.is_defined), len(function))
            is_value = (values.function != NONE) & ~np.isin(values.kind, (Kind.VOID, Kind.AGGREGATE)) & ~is_holder
            self._is_value = mask_of(where(is_value), len(function)) & ~self._is_library

    def paths(self, sites: Words, callees: Words) -> dict[int, Words]:
        """The lines of a shortest path for each callee, through values whose points-to sets hold it.

        The best kind of path is one that a run could take. The points-to analysis knows no order and no callers, so the
        reason for a target may also be a path that no run takes.
        """
        found: dict[int, list[int]] = {}
        for is_ordered, site in product((True, False), distinct_values(sites)):
            if targets := [each for each in callees[sites == site].tolist() if each not in found]:
                graph = self._graph if is_ordered else _in_any_context(self._graph, self._unordered)
                found |= self._search(graph, self._sinks[[site]], targets, self._holders)
        # An address that the program never takes comes from a library call, such as `dlsym`.
        if targets := sorted(set(callees.tolist()) - set(found)):
            results = where(self._is_library)
            returned = self._holding(results, list(range(len(self._program.code.functions))))
            sources = Multimap(returned.starts, results[returned.values])
            found |= self._search(_in_any_context(self._graph, self._unordered), self._sinks[sites], targets, sources)
        return {each: self._lines(found.get(each, [])) for each in callees.tolist()}

    def _lines(self, path: list[int]) -> Words:
        lines = self._line_of[path]
        return np.array([line for line, _ in groupby(lines[lines != NONE])], np.uint32)

    def _search(
        self, graph: InterproceduralGraph, ends: Words, targets: list[int], sources: Multimap
    ) -> dict[int, list[int]]:
        """One search backward serves all targets, but for those whose path passes a value that holds only others."""
        values = where(self._is_value)
        holding, found = self._holding(values, targets), dict[int, list[int]]()
        lacks = self._is_value & ~mask_of(values[holding.values], graph.node_count)
        starts, target = join(sources, np.array(targets, np.uint32))
        # All that a library call writes depends on all that it reads, which makes for false short cuts.
        avoided = self._is_library & ~mask_of(ends, graph.node_count)
        avoided[graph.jumps.target[mask_of(starts, graph.node_count)[graph.jumps.source]]] = False
        backward, device, paths = graph.reversed(), self._program.device, defaultdict(list)
        doubts = Doubts(where(avoided), np.zeros(len(self._program.calls.row), np.bool_))
        network = Network(backward, backward.between(ends, starts, lacks), ends[:0], doubts, device, {})
        routes = Search(network, ends[:0]).cheapest(ends, np.zeros_like(ends), Costs(doubt=_DETOUR))
        for start in where(routes.costs(starts) != NONE).tolist():
            paths[target.item(start)].append([step.node for step in reversed(routes.witness(starts.item(start)))])
        for index, choices in paths.items():
            path, function = min(choices, key=lambda each: (avoided[each].any(), len(each))), targets[index]
            is_true = np.isin(np.compress(self._is_value[path], path), values[holding.of(index)]).all()
            found |= {function: path} if is_true else self._search(graph, ends, [function], sources)
        return found

    def _holding(self, rows: Words, functions: list[int]) -> Multimap:
        """For each of the functions, the places in `rows` of the values that may point to it."""
        lowered, index = self._program.lowered, np.full(len(self._program.values), NONE, np.uint32)
        index[self._program.code.functions.value[functions]] = np.arange(len(functions))
        which, (sets,) = number_rows(self._sets[rows][None])
        held = self._solution.images(sets, lookup(index, lowered.object_row, NONE))
        return group(len(functions), *join(held, which))


def _in_any_context(graph: InterproceduralGraph, more: Edges) -> InterproceduralGraph:
    """The same graph with more edges, in which a call may return to any caller."""
    local, calls, returns = (rows_at(edges, edges.source[:0]) for edges in graph.tables[:3])
    every = concatenated([more, *(Edges(edges.source, edges.target) for edges in graph.tables)])
    return InterproceduralGraph(graph.procedure, local, calls, returns, every)


def _constants_that_hold(program: AnalysedProgram) -> Multimap:
    """For each function, its address, the constants that are made of that, and the globals that start out with it."""
    uses, values, initializers = program.uses, program.values, program.code.initializers
    is_constant = values.block[uses.user] == NONE
    part = np.concatenate([uses.used[is_constant], initializers.value])
    whole = np.concatenate([uses.user[is_constant], initializers.owner])
    # A global's row is its address, which holds no function.
    is_value = values.op[part] != Op.GLOBAL
    return closure(group(len(values), part[is_value], whole[is_value]), program.code.functions.value)


def _add_initial_values(graph: GraphBuilder, accesses: AccessLog, regions: Regions, is_wanted: Mask) -> None:
    """Each of these globals flows into all that may read it, even one with no regions, as a local's initialiser is."""
    memory, rows = accesses.memory.rows, regions.lowered.object_row
    reads = where(memory.kind == Access.READ)
    which, (sets,) = number_rows(AddressSets.concatenated(accesses.addresses).sets[reads][None])
    read = regions.solution.images(sets, np.where(lookup(is_wanted, rows, False), rows, np.uint32(NONE)))
    set_nodes = graph.global_nodes(len(sets))
    graph.context_insensitive.add(read.values, set_nodes[owners(read.starts)])
    graph.context_insensitive.add(set_nodes[which], memory.node[reads])


def _edges_in_any_order(graph: GraphBuilder, accesses: AccessLog, regions: Regions, program: AnalysedProgram) -> Edges:
    """From each write to each read of its regions, and through the code outside the program."""
    values, calls, memory, edges = program.values, program.calls, accesses.memory.rows, Table(Edges)
    found = find_footprints(
        regions, AddressSets.concatenated(accesses.addresses), memory.size, memory.kind != Access.READ
    )
    written, read = graph.global_nodes(found.count), graph.global_nodes(found.count)
    region_nodes = graph.global_nodes(len(regions.object_of))
    kind, node = memory.kind[found.access], memory.node[found.access]
    edges.add(node[adds_data(kind)], written[found.footprint[adds_data(kind)]])
    edges.add(written[found.members.footprint], region_nodes[found.members.region])
    edges.add(region_nodes[found.members.region], read[found.members.footprint])
    edges.add(read[found.footprint[kind == Access.READ]], node[kind == Access.READ])

    is_entry = lookup(mask_of(calls.entry_points, len(program.code.functions)), values.function, False)
    unknown = np.concatenate([calls_to(calls, program.lowered.externals.is_unknown), calls.row[calls.may_be_external]])
    shared = np.concatenate([unknown, region_nodes[regions.lowered.object_origin[regions.object_of] == Origin.OUTSIDE]])
    outside = graph.global_nodes()
    edges.add(np.concatenate([shared, where(is_entry & (values.op == Op.RETURN))]), outside)
    edges.add(outside, np.concatenate([shared, where(is_entry & (values.op == Op.PARAMETER))]))
    return edges.rows
