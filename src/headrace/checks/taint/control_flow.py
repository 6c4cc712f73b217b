"""The control flow of every function, without the edges that follow a call which never returns."""

import numpy as np

from headrace import lang as hr
from headrace.analysis.flow.dominator_trees import dominator_tree
from headrace.analysis.flow.frontiers import dominance_frontiers
from headrace.analysis.flow.loops import natural_loops
from headrace.graphs.graph import GraphBatch
from headrace.llvm.code import Code, Op
from headrace.llvm.opcodes import Opcode
from headrace.ops.arrays import NONE, Mask, Words, lookup, mask_of, where
from headrace.ops.relations import group, reachable


class ControlFlow:
    """Each array has an element for each block of the program."""

    def __init__(self, code: Code, device: hr.Device) -> None:
        values, (sources, targets) = code.values, code.block_edges
        count = int(code.functions.block_starts[-1])
        self.last: Words = np.zeros(count, np.uint32)
        """The instruction that ends the block."""
        instructions = where(values.block != NONE)
        np.maximum.at(self.last, values.block[instructions], instructions)

        self.stops = _stopping_blocks(code, count)
        """Whether it calls a function that never returns, declared so or not."""
        edges = code.block_edges[:, ~self.stops[sources]]
        self.successors, self.predecessors = group(count, edges[0], edges[1]), group(count, edges[1], edges[0])
        is_test = (values.opcode[self.last] == Opcode.BR) & (np.bincount(sources, minlength=count) == 2)
        self.if_true: Words = np.full(count, NONE, np.uint32)
        """For a block that ends in a two-way branch, where it goes if the condition holds."""
        self.if_true[is_test] = targets[np.searchsorted(sources, where(is_test))]

        graphs = GraphBatch.from_edges(np.diff(code.functions.block_starts), edges.T)
        tree = dominator_tree(graphs, device=device)
        self.dominator: Words = tree.parent.view(np.uint32)
        """The immediate one. An entry has itself, and a block that never runs has `NONE`."""
        self.depth = tree.depth
        """In the tree of dominators."""
        self.frontiers = group(count, *np.ascontiguousarray(dominance_frontiers(graphs, device=device).pairs.T))
        loops = natural_loops(graphs, device=device)
        self.loop: Words = loops.innermost.view(np.uint32)
        """The header of the innermost loop that holds it, or `NONE`."""
        self.loop_depth = loops.depth


def _stopping_blocks(code: Code, count: int) -> Mask:
    # stops(block) :- call(block, f), defined(f), !returns(f).
    # returns(f) :- return(f, block), reached(block), !stops(block).
    values, functions, (sources, targets) = code.values, code.functions, code.block_edges
    (calls, callees), returns = values.direct_calls(), values.having(Op.RETURN)
    entries, stops = functions.block_starts[:-1][functions.is_defined], np.zeros(count, np.bool_)
    is_reached = np.ones(count, np.bool_)
    while True:
        may_return = mask_of(values.function[returns[(is_reached & ~stops)[values.block[returns]]]], len(functions))
        found = mask_of(values.block[calls[lookup(functions.is_defined & ~may_return, callees, False)]], count)
        if np.array_equal(found, stops):
            return stops
        stops, is_open = found, ~found[sources]
        is_reached = reachable(group(count, sources[is_open], targets[is_open]), entries)
