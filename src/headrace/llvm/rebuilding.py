"""Makes a program of some of another's functions, any of them several times."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from headrace.llvm.code import Code, Op
from headrace.llvm.columns import filtered
from headrace.ops.arrays import NONE, Mask, Words, lookup, mask_of, owners, ranges, starts_of, where
from headrace.ops.relations import Multimap, group, join

Redirection = Callable[[Words, Words, Words], Words]
"""From new functions, old rows in them and the old functions that those name, to new ones. `NONE` is the first."""


def body_owners(code: Code) -> Words:
    """For each row, the function whose body has it, or `NONE`. A body has constants of its own too."""
    rows, function = ranges(code.functions.body_starts, code.functions.body_ends)
    owner = np.full(len(code.values), NONE, np.uint32)
    owner[rows] = function
    return owner


def first_instances(source: Words, count: int) -> Words:
    """For each old function, the first new one that is made of it, or `NONE`."""
    first = np.full(count, NONE, np.uint32)
    first[source[::-1]] = np.arange(len(source))[::-1]
    return first


def rebuild(code: Code, source: Words, has_body: Mask, is_kept: Mask, redirect: Redirection) -> tuple[Code, Words]:
    """`source` has the old function for each new one. No kept row may use one that is not. Also gives the old rows."""
    values, functions, owner = code.values, code.functions, body_owners(code)
    shared, before = where(is_kept & (owner == NONE) & (values.op != Op.FUNCTION)), starts_of(is_kept)
    begin, end = before[functions.body_starts[source]], before[functions.body_ends[source]]
    positions, instance = ranges(begin, np.where(has_body, end, begin), "values")
    old = np.concatenate([shared, functions.value[source], where(is_kept)[positions]])
    value = len(shared) + np.arange(len(source), dtype=np.uint32)
    bodies = starts_of((end - begin) * has_body) + np.uint32(len(shared) + len(source))
    holder = np.concatenate([np.full(bodies[0], NONE, np.uint32), instance])

    first, new_row = first_instances(source, len(functions)), np.full(len(values), NONE, np.uint32)
    new_row[shared], new_row[functions.value] = np.arange(len(shared)), lookup(value, first, NONE)
    shift = bodies[:-1] - begin

    def renamed(rows: Words, users: Words) -> Words:
        return np.where(owner[rows] == NONE, new_row[rows], before[rows] + lookup(shift, holder[users], 0))

    starts = starts_of(values.operands.counts[old], "operands")
    used, users = join(values.operands, old)
    operands = renamed(used, users)
    slots = where((values.op[used] == Op.FUNCTION) & (holder[users] != NONE))
    callees = redirect(holder[users[slots]], old[users[slots]], values.detail[used[slots]])
    operands[slots[callees != NONE]] = value[callees[callees != NONE]]

    block_starts = starts_of(np.diff(functions.block_starts)[source] * has_body, "blocks")
    block_shift, with_body = block_starts[:-1] - functions.block_starts[source], where(has_body)

    def edges_of(edges: Words) -> tuple[Words, Words]:
        by_function = group(len(functions), owners(functions.block_starts)[edges[0]])
        edge, function = join(by_function, source[with_body], with_body)
        return edges[:, edge] + block_shift[function], edge

    detail, block = values.detail[old], values.block[old]
    detail[value] = np.arange(len(source))
    new_values = filtered(
        values,
        old,
        detail=detail,
        operands=Multimap(starts, operands),
        function=np.where(values.function[old] == NONE, np.uint32(NONE), holder),
        block=np.where(block == NONE, block, block + lookup(block_shift, holder, 0)),
    )
    new_functions = filtered(
        functions,
        source,
        symbols=[functions.symbols[each] for each in source.tolist()],
        value=value,
        is_defined=has_body,
        is_exported=functions.is_exported[source] & mask_of(first[first != NONE], len(source)),
        body_starts=bodies[:-1],
        body_ends=bodies[1:],
        block_starts=block_starts,
    )
    part, whole = join(group(len(values), code.initializers.owner), old)
    case_edges, cases = edges_of(code.case_edges)
    rebuilt = replace(
        code,
        values=new_values,
        functions=new_functions,
        initializers=filtered(
            code.initializers, part, owner=whole, value=renamed(code.initializers.value[part], whole)
        ),
        block_edges=edges_of(code.block_edges)[0],
        case_edges=case_edges,
        case_values=code.case_values[cases],
        constructors=first[code.constructors],
        texts={new_row.item(row): text for row, text in code.texts.items() if is_kept[row]},
        sections={new_row.item(row): name for row, name in code.sections.items() if is_kept[row]},
        typing=replace(code.typing, evidence=filtered(code.typing.evidence, old)),
    )
    return rebuilt, old
