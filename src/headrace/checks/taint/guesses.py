"""The nodes at which a path rests on a guess."""

import numpy as np

from headrace.checks.taint.binding import Matches
from headrace.checks.taint.graph import TaintGraph
from headrace.memory.dependence.non_returning import calls_to
from headrace.memory.program import AnalysedProgram
from headrace.ops.arrays import Mask, lookup, mask_of

_FEW = 8
"""A pointer to more objects than this, or a call with more targets, may well not lead to the one that a path takes."""


def find_guesses(program: AnalysedProgram, matches: Matches, graph: TaintGraph) -> list[Mask]:
    """All guesses, and then those that a path should keep off even if it cannot keep off all."""
    sdg, calls, count = graph.sdg, program.calls, len(graph.sdg.row)
    is_unknown = program.lowered.externals.is_unknown.copy()
    is_unknown[[function for _, functions in matches.entries for function in functions]] = False
    is_opaque = lookup(mask_of(calls_to(calls, is_unknown), len(program.values)), sdg.row, False) & sdg.is_statement
    entering = sdg.supergraph.calls
    is_one_of_many = mask_of(entering.source[calls.callees.counts[entering.site] > _FEW], count)

    is_vague = [
        mask_of(each.node[sdg.regions.count(each.addresses.sets, sdg.regions.has_regions) > _FEW], count)
        for each in sdg.routed or ()
    ]
    memory = sdg.regions.solution.memory
    views = np.append(memory.links.view, memory.transit_of(memory.links.view))
    is_shared_view = lookup(np.bincount(views, minlength=len(memory.flags)) > _FEW, sdg.object, False)
    # Text often goes through a pointer that may reach many buffers. Other data seldom does.
    is_unlikely = is_opaque | is_vague[1] | is_shared_view
    return [is_unlikely | is_one_of_many | is_vague[0], is_unlikely]
