"""Where a path rests on a guess, and so which of several paths a finding shows.

Shared memory forgets who wrote it and when. In a large program, nearly all input reaches nearly every call by some
long way through it. So the measure of a path is its *passes* through such memory, and a guess counts as several.
"""

from dataclasses import dataclass

import numpy as np

from headrace.analysis.paths.routes import Costs, Doubts
from headrace.checks.taint.binding import Matches
from headrace.checks.taint.findings import SourceKind
from headrace.checks.taint.graph import TaintGraph
from headrace.llvm.code import Op
from headrace.memory.dependence.carriers.pointer_flow import FEW, Role
from headrace.memory.dependence.non_returning import calls_to
from headrace.memory.program import AnalysedProgram
from headrace.ops.arrays import NONE, Mask, Words, lookup, mask_of

_PASSES_PER_GUESS = 3
"""One of `n` objects counts as `log2(n)` passes, and so as this many at least."""
_PASS_FOR_KINDS, _PASS_FOR_PATHS = 1 << 20, 32
"""What a pass costs, where a step costs 1. Length has no say in the kind of a finding, but some in its path."""
_SURE_DETOUR = 1 << 10
"""How many steps a path may take to keep off an unknown function."""


@dataclass(frozen=True)
class Guesses:
    is_guess: Mask
    is_vague: Mask
    """For each node, whether it is a guess itself, and whether its way into or out of shared memory is one."""
    doubts: Doubts
    of_kinds: Costs
    of_paths: Costs


def source_cost(kind: SourceKind) -> int:
    """A kind yields to the next milder one only if its path is worse by more than a guess."""
    return list(SourceKind).index(kind) * (_PASSES_PER_GUESS * _PASS_FOR_KINDS + _PASS_FOR_KINDS // 4)


def find_guesses(program: AnalysedProgram, matches: Matches, graph: TaintGraph) -> Guesses:
    sdg, calls, count, routing = graph.sdg, program.calls, len(graph.sdg.row), graph.routing
    is_unknown = program.lowered.externals.is_unknown.copy()
    is_unknown[[function for _, functions in matches.entries for function in functions]] = False
    is_opaque = lookup(mask_of(calls_to(calls, is_unknown), len(program.values)), sdg.row, False) & sdg.is_statement

    vagueness, memory = np.zeros(count, np.uint32), sdg.regions.solution.memory
    vagueness[routing.scratch] = _PASSES_PER_GUESS
    passes = _passes(sdg.regions.count(routing.sets, sdg.regions.has_regions))
    np.maximum.at(vagueness, routing.accessing, np.where(routing.is_member, np.minimum(passes, 1), passes))
    views = np.append(memory.links.view, memory.transit_of(memory.links.view))
    is_shared_view = lookup(np.bincount(views, minlength=len(memory.flags)) > FEW, sdg.object, False)
    detours = is_opaque * np.uint32(_SURE_DETOUR)
    called = [each.endpoint for each in graph.sources if each.endpoint.callee != NONE]
    nodes, rows = np.array([(each.node, each.row) for each in called], np.uint32).reshape(-1, 2).T
    is_one_of_several = mask_of(nodes[~calls.is_certain[calls.site_of(rows)]], count)
    is_unsure = is_shared_view | is_one_of_several | mask_of(graph.doubtful, count)

    carried = routing.carried
    is_alias = mask_of(
        carried.node[
            carried.is_written
            & (carried.role == Role.STORE)
            & (lookup(program.values.op, sdg.row[carried.node], Op.CALL) == Op.STORE)
        ],
        count,
    )

    def costs(one_pass: int, entering: Words | int) -> Costs:
        guess, ends = np.uint32(_PASSES_PER_GUESS * one_pass), (sdg.function != NONE) * np.uint32(one_pass // 2)
        return Costs(
            int(guess),
            (is_unsure * guess + is_alias * np.uint32(one_pass) + entering).astype(np.uint32),
            vagueness * np.uint32(one_pass) + ends,
        )

    is_guess = is_opaque | is_shared_view | mask_of(routing.borrowed, count)
    doubts = Doubts(routing.borrowed, calls.targets.counts > FEW)
    return Guesses(is_guess, vagueness > 0, doubts, costs(_PASS_FOR_KINDS, 0), costs(_PASS_FOR_PATHS, detours))


def _passes(counts: Words) -> Words:
    return np.log2(np.where(counts > FEW, counts, 1)).astype(np.uint32)
