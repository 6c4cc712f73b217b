"""Builds the graph that tainted data flows along: the program's data dependences, and what the rules add at calls."""

from dataclasses import dataclass

import numpy as np

from headrace.checks.taint.arguments import pick, sizes_of
from headrace.checks.taint.binding import Binding, Bindings, Endpoint
from headrace.checks.taint.buffers import Buffers
from headrace.checks.taint.commands import without_plain_arguments
from headrace.checks.taint.control_flow import ControlFlow
from headrace.checks.taint.counters import find_counts
from headrace.checks.taint.decoding import find_decoding
from headrace.checks.taint.dispatch import Dispatch
from headrace.checks.taint.effects import TEXT_SINKS, Barrier, Effects
from headrace.checks.taint.expressions import Expressions
from headrace.checks.taint.library import add_library
from headrace.checks.taint.limits import NumberLimits, find_limits
from headrace.checks.taint.links import without_own_executable
from headrace.checks.taint.numbers import plain_numbers, printed_pointers
from headrace.checks.taint.overflows import Overflows
from headrace.checks.taint.pointers import clean_pointers
from headrace.checks.taint.ranges import SOME_LIMIT
from headrace.checks.taint.relations.analysis import Relations
from headrace.checks.taint.rules import INPUT, RESULT, Role
from headrace.checks.taint.sources import Source, SourceKinds
from headrace.checks.taint.streams import MemoryStreams
from headrace.checks.taint.strings import data_operands, end_strings, string_regions
from headrace.checks.taint.validation import find_validated
from headrace.llvm.code import Numbers, Op
from headrace.llvm.mangling import Language
from headrace.memory.dependence.accesses import Access, AccessLog, Phase
from headrace.memory.dependence.carriers.routing import Router, Routing
from headrace.memory.dependence.graph import GraphBuilder
from headrace.memory.dependence.sdg import DependenceGraph, build_graph
from headrace.memory.dependence.statements import add_calls, add_loads_and_stores, add_operations
from headrace.memory.program import AnalysedProgram
from headrace.ops.arrays import NONE, Words, lookup, mask_of, where
from headrace.ops.relations import group, join
from headrace.ops.tables import concatenated

_SEARCHES = ("strchr", "strrchr", "strchrnul", "strstr", "strcasestr", "strpbrk", "memchr", "memrchr", "memmem")


@dataclass(frozen=True)
class TaintGraph:
    sdg: DependenceGraph
    routing: Routing
    sources: list[Source]
    doubtful: Words
    """The nodes at which input may also be of a less dangerous kind."""
    sinks: list[Endpoint]
    barriers: list[Barrier]
    limits: NumberLimits
    """A number is a barrier for the sinks that have at least that much room."""
    dispatch: Dispatch


def build_taint_graph(program: AnalysedProgram, bindings: Bindings) -> TaintGraph:
    return _Builder(program, bindings).build()


class _Builder:
    def __init__(self, program: AnalysedProgram, bindings: Bindings) -> None:
        self._program, self._bindings, self._regions = program, bindings, string_regions(program)
        self._uses = uses = self._regions.uses
        self._graph, self._accesses = GraphBuilder(uses), AccessLog()
        self._expressions, self._decoding = Expressions(uses), find_decoding(uses)
        self._streams = MemoryStreams(self._regions, program.calls)
        self._buffers = Buffers(self._regions, self._expressions)

        self._flow = flow = ControlFlow(program.code, program.device)
        sinks, propagators = bindings.calls[Role.SINK], bindings.calls[Role.PROPAGATOR]
        copies = np.concatenate([uses.used[:0], *(each.rows for each in sinks if each.entry.into)])
        relations = Relations(program, flow, self._expressions, self._buffers, copies, bindings.matches.is_wrapper)
        validated = find_validated(relations, self._expressions, self._buffers, flow, [*sinks, *propagators])
        self._limits = [find_limits(program, self._expressions, flow)]
        self._overflows = Overflows(uses, relations, len(copies))
        self._effects = Effects(
            self._graph,
            self._accesses,
            self._regions,
            program.models,
            self._buffers,
            self._decoding.becomes_text,
            validated,
        )

    def build(self) -> TaintGraph:
        """The order of the edges decides which of several shortest paths is shown."""
        program, bound, effects = self._program, self._bindings.calls, self._effects
        graph, accesses, regions = self._graph, self._accesses, self._regions
        of_values = list(map(self._add_value_source, self._bindings.values))
        add_operations(graph, self._uses, data_operands(self._uses, self._decoding))
        add_loads_and_stores(graph, accesses, regions)
        add_calls(graph, accesses, regions, program.calls)
        add_library(graph, accesses, regions, program.calls, program.models, self._bindings.matches.has_result_rule)
        end_strings(graph, accesses, regions, program.calls)
        self._add_distances()
        graph.add_operands(*self._decoding.digit_searches)
        effects.count(*find_counts(self._expressions, self._flow))

        for binding in bound[Role.PROPAGATOR]:
            self._add_propagator(self._streams.without_file_writes(binding))
        for binding in bound[Role.SANITIZER]:
            effects.clean(binding)
        sources = [source for binding in bound[Role.SOURCE] for source in self._add_source(binding)]
        sinks = [sink for binding in bound[Role.SINK] for sink in self._add_sink(binding, sources)]
        sources = [*self._streams.inputs(sources), *of_values]

        effects.barriers.append(Barrier(None, clean_pointers(program, regions, self._bindings)))
        effects.barriers.append(Barrier(frozenset([TEXT_SINKS]), plain_numbers(regions, self._decoding.becomes_text)))
        kinds = SourceKinds(program, self._expressions, graph)
        starts = [each for source in sources for each in kinds.sources(source)]

        router = Router(program.calls, printed_pointers(self._uses), program.device)
        sdg = build_graph(graph, accesses, regions, program.calls, program.device, router.join)
        limits, doubtful = concatenated([*self._limits, self._overflows.limits()]), np.array(kinds.doubtful, np.uint32)
        dispatch = Dispatch(program, self._expressions, self._flow)
        return TaintGraph(sdg, router.routing, starts, doubtful, sinks, effects.barriers, limits, dispatch)

    def _add_distances(self) -> None:
        """`strchr(text, ' ') - text` depends on the text, as `strlen(text)` does."""
        expressions, values = self._expressions, self._uses.values
        is_search, assignments = expressions.calls_of(*_SEARCHES), expressions.assignments
        holds_search = mask_of(assignments.variable[is_search[assignments.value]], len(values))
        rows = where(expressions.is_distance & (values.block != NONE))
        ends = expressions.base[rows]
        if len(rows := rows[is_search[ends] | lookup(holds_search, expressions.variable[ends], False)]):
            self._effects.read_distances(rows, expressions.base[rows])
            self._limits.append(NumberLimits(rows, self._buffers.longest(expressions.index[rows])))

    def _add_propagator(self, binding: Binding) -> None:
        entry, nodes = binding.entry, self._graph.statement_nodes(binding.rows)
        self._effects.barriers.append(Barrier(entry.cleans, nodes))
        for selector in entry.inputs:
            self._effects.read(pick(self._uses, binding.rows, selector, entry), selector, nodes)
        self._effects.write(binding, nodes)

    def _add_source(self, binding: Binding) -> list[Endpoint]:
        binding = without_own_executable(self._uses, binding)
        entry, rows = binding.entry, binding.rows
        if all(each.kind == "parameter" for each in entry.outputs):
            return []
        self._effects.write(binding, nodes := self._graph.statement_nodes(rows))
        self._streams.add_reads(self._graph, self._accesses, rows, nodes)
        if entry.is_number and entry.size and RESULT in entry.outputs:
            sizes = sizes_of(self._uses.values, rows, entry)
            self._limits.append(NumberLimits(rows, np.where(sizes > 0, sizes, SOME_LIMIT)))
        return self._endpoints(binding, nodes, np.zeros(len(rows), np.int64))

    def _add_value_source(self, source: Endpoint) -> Endpoint:
        """A call that is given the address of a source variable finds that memory tainted."""
        if self._uses.values.op[source.row] != Op.CALL:
            return source
        node = self._graph.statement_nodes(np.array([source.row], np.uint32))
        values = self._uses.values
        if self._uses.code.functions.language[values.function[source.row]] == Language.CXX and "::" in source.name:
            # In memory, the input of `std::cin` would seem to be passed from each of its uses to the next.
            slot = values.operands.starts[source.row] + values.operands.of(source.row).tolist().index(source.node)
            self._graph.replace_operand(slot, node.item())
        else:
            addresses = self._regions.addresses(np.array([source.node], np.uint32))
            self._accesses.add(Access.WEAK_WRITE, node, addresses, 1, Phase.ENTRY)
        return source._replace(node=int(node[0]))

    def _add_sink(self, binding: Binding, sources: list[Endpoint]) -> list[Endpoint]:
        binding = without_plain_arguments(self._regions, binding)
        entry, rows = binding.entry, binding.rows
        nodes, risks = self._graph.statement_nodes(rows), self._overflows.risks(rows, entry)
        for selector in entry.inputs:
            if selector == INPUT:
                at, entering = np.array([(each.row, each.node) for each in sources], np.uint32).reshape(-1, 2).T.copy()
                sources_at = group(len(self._uses.values), at, entering)
                self._graph.local.add(*join(sources_at, rows[risks.may_overflow], nodes[risks.may_overflow]))
            else:
                self._effects.read(risks.among(pick(self._uses, rows, selector, entry)), selector, nodes)
        return self._endpoints(binding, nodes, risks.room)

    def _endpoints(self, binding: Binding, nodes: Words, rooms: Numbers) -> list[Endpoint]:
        names = self._bindings.matches.names
        columns = zip(nodes.tolist(), binding.rows.tolist(), binding.callees.tolist(), rooms.tolist(), strict=True)
        return [Endpoint(binding.entry, names[callee], node, row, callee, room) for node, row, callee, room in columns]
