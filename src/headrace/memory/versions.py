"""Links each read of a variable to the writes that reach it, through the phis of SSA form."""

import numpy as np

from headrace import lang as hr
from headrace.analysis.flow.accesses import Accesses
from headrace.analysis.flow.ssa import static_single_assignment
from headrace.graphs.graph import GraphBatch
from headrace.llvm.code import Op
from headrace.llvm.uses import Uses
from headrace.ops.arrays import Mask, Words, mask_of, owners, where
from headrace.ops.relations import Multimap, join, number_rows

_RETURNS_TWICE = ("setjmp", "getcontext", "vfork")


def calls_that_return_twice(uses: Uses) -> Words:
    values, functions = uses.values, uses.code.functions
    is_named = np.array([symbol.endswith(_RETURNS_TWICE) for symbol in functions.symbols], np.bool_)
    calls = values.having(Op.CALL)
    return calls.compress(mask_of(functions.value[is_named], len(values))[values.called(calls)])


def link_versions(uses: Uses, rows: Words, variables: Words, is_write: Mask, device: hr.Device) -> tuple[Words, Words]:
    """The edges from writes and phis to reads and phis, as sources and targets, and the function of each phi.

    The accesses are at these instructions, in order. An edge names an access by its index, and phis are numbered after
    the accesses. Any number names a variable within its function.
    """
    code, values = uses.code, uses.values
    function, block_starts = values.function[rows], code.functions.block_starts
    numbers, (declarer, _) = number_rows(np.stack([function, variables]))
    local = numbers - np.searchsorted(declarer, np.arange(len(block_starts)))[function]

    # `setjmp` may return again from anywhere in its function, and with any value that a variable has had. So each block
    # gets an edge to it, and each write there reads the variable first.
    resumed = calls_that_return_twice(uses)
    blocks = Multimap(block_starts, np.arange(block_starts[-1], dtype=np.uint32))
    edges = np.hstack([code.block_edges, join(blocks, values.function[resumed], values.block[resumed])])
    reads_first = is_write & mask_of(values.function[resumed], len(block_starts))[function]
    access = np.repeat(np.arange(len(rows), dtype=np.uint32), 1 + reads_first)
    writes = is_write[access]
    writes[:-1] &= access[:-1] != access[1:]

    graphs = GraphBatch.from_edges(np.diff(block_starts), edges.T)
    ssa = static_single_assignment(graphs, Accesses(values.block[rows[access]], local[access], writes), device=device)
    reads, (phi, _, incoming) = where(~writes), ssa.operands.T
    source, target = np.concatenate([ssa.value[reads], incoming]), np.concatenate([reads, len(access) + phi])
    is_defined = source >= 0
    numbered = np.concatenate([access, len(rows) + np.arange(len(ssa.phi_node), dtype=np.uint32)])
    return numbered[np.stack([source[is_defined], target[is_defined]])], owners(block_starts)[ssa.phi_node]
