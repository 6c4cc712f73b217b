"""The idioms of C strings that a plain reading of the instructions gets wrong."""

import numpy as np

from headrace.checks.taint.decoding import Decoding
from headrace.llvm.code import Kind, Op
from headrace.llvm.uses import Uses
from headrace.memory.calls import Calls
from headrace.memory.dependence.accesses import Access, AccessLog, Phase
from headrace.memory.dependence.externals import sites_of
from headrace.memory.dependence.graph import GraphBuilder
from headrace.memory.dependence.regions import Regions
from headrace.ops.arrays import NONE, Mask, mask_of, where

_CASE_TABLES = ("__ctype_toupper_loc", "__ctype_tolower_loc")


def data_operands(uses: Uses, decoding: Decoding) -> Mask:
    """An index or a condition only chooses, and a tainted pointer says nothing of what is stored through it."""
    op, is_first = uses.user_op, uses.is_first
    is_index = (op == Op.ADDRESS) & ~is_first & ~(_changes_case(uses) | decoding.is_table)[uses.user]
    chooses = is_index | np.isin(op, (Op.COMPARE, Op.BRANCH, Op.LOCAL))
    is_data: Mask = ~chooses & ~(is_first & np.isin(op, (Op.SELECT, Op.STORE, Op.EXCHANGE, Op.COMPARE_EXCHANGE)))
    return is_data


def _changes_case(uses: Uses) -> Mask:
    """In optimised code, glibc's `toupper` is a look-up in a table."""
    values = uses.values
    gives_table = np.array([*(each in _CASE_TABLES for each in uses.code.functions.symbols), False])
    found = values.having(Op.CALL)
    found = found[gives_table.take(uses.values.callee(found), mode="clip")]
    for op in (Op.LOAD, Op.ADDRESS):
        found = uses.user[mask_of(found, len(values))[uses.used] & uses.is_first & (uses.user_op == op)]
    return mask_of(found, len(values))


def end_strings(graph: GraphBuilder, accesses: AccessLog, regions: Regions, calls: Calls) -> None:
    """`text[0] = 0` empties a string, and a `memcpy` of a literal with its terminator replaces one."""
    values, uses = regions.uses.values, regions.uses
    rows = values.having(Op.STORE)
    stored, addresses = values.operand(rows, 1), values.operand(rows, 0)
    is_end = (values.op[stored] == Op.INTEGER) & (values.number[stored] == 0) & (values.size[stored] == 1)
    is_end &= ~uses.is_variable[addresses] & (values.kind[stored] == Kind.INTEGER)
    accesses.add(Access.STRING_KILL, rows[is_end], regions.addresses(addresses[is_end]), 1, Phase.AFTER)

    copies = [each == "memcpy" or each.startswith("llvm.memcpy") for each in uses.code.functions.symbols]
    rows = sites_of(graph, accesses, regions, calls, where(np.array(copies, np.bool_))).only_certain().rows
    rows = rows[uses.argument(rows, 2) != NONE]
    texts = map(uses.code.texts.of, uses.argument(rows, 1).tolist())
    lengths = np.array([NONE if text is None else len(text) for text in texts], np.int64)
    rows = rows[(lengths < uses.constant(uses.argument(rows, 2))) & (values.name[uses.argument(rows, 1)] == NONE)]
    accesses.add(
        Access.STRING_KILL, graph.statement_nodes(rows), regions.addresses(uses.argument(rows, 0)), 1, Phase.AFTER
    )
