"""Facts of functions and calls."""

from collections.abc import Collection

import numpy as np

from headrace.checks.facts.subject import Columns, Subject
from headrace.llvm.code import Op
from headrace.ops.arrays import NONE, Words, where
from headrace.ops.relations import select
from headrace.ops.tables import rows_at
from headrace.relations.columns import Symbols


def function(subject: Subject) -> Columns:
    functions, rows = _listed(subject)
    return rows, Symbols(functions, subject.function_names), subject.files(rows), subject.lines(rows)


def linker_name(subject: Subject) -> Columns:
    functions, rows = _listed(subject)
    return rows, Symbols(functions, subject.code.functions.symbols)


def defined(subject: Subject) -> Columns:
    return [subject.code.functions.value[subject.code.functions.is_defined]]


def entry(subject: Subject) -> Columns:
    return [subject.code.functions.value[np.concatenate([subject.entries.main, subject.entries.exported])]]


def argument(subject: Subject) -> Columns:
    uses = subject.uses
    slots = where((uses.user_op == Op.CALL) & ~uses.is_first)
    return uses.user[slots], slots - subject.values.operands.starts[uses.user[slots]] - 1, uses.used[slots]


def direct_call(subject: Subject) -> Columns:
    return _with_ids(subject, *named_calls(subject))


def intrinsic(subject: Subject) -> Columns:
    calls, callees = named_calls(subject)
    is_intrinsic = subject.listing.function_ids[callees] == NONE
    return calls[is_intrinsic], Symbols(callees[is_intrinsic], subject.code.functions.symbols)


def call_target(subject: Subject) -> Columns:
    calls = subject.analysed().calls
    site, callees = calls.edges
    return _with_ids(subject, calls.row[site], callees)


def callback(subject: Subject) -> Columns:
    calls = subject.analysed().calls
    site, callees = rows_at(calls.edges, calls.via[calls.edges.site] != NONE)
    return _with_ids(subject, calls.row[site], callees)


def named_calls(subject: Subject) -> Words:
    """The calls that name their callee, and those callees as numbered in `Code`."""
    calls = subject.values.having(Op.CALL)
    callees = subject.uses.values.callee(calls)
    return select(np.stack([calls, callees]), callees != NONE)


def calls_of(subject: Subject, names: Collection[str], least_arguments: int) -> Words:
    """The direct calls of the functions with these names."""
    calls, callees = named_calls(subject)
    is_named = np.array([name in names for name in subject.function_names], np.bool_)
    found: Words = calls[is_named[callees] & (subject.values.operands.counts[calls] > least_arguments)]
    return found


def _listed(subject: Subject) -> tuple[Words, Words]:
    """The functions that have an id of their own, and those ids."""
    functions = where(subject.function_ids == subject.code.functions.value)
    return functions, subject.function_ids[functions]


def _with_ids(subject: Subject, calls: Words, callees: Words) -> Columns:
    """A library function that is itself called through a pointer makes its callbacks at no instruction."""
    ids = subject.function_ids[callees]
    return list(select(np.stack([calls, ids]), (calls != NONE) & (ids != NONE)))
