"""Chooses the functions that are analysed apart for each call: constructors, and helpers that types cannot tell apart.

A clone costs its constraints, so only small functions outside recursion get them, and only so many.
"""

import numpy as np

from headrace.analysis.pointers.constraints import Access, Callees
from headrace.graphs.components import components_of
from headrace.llvm.code import Kind, Op
from headrace.llvm.source_types import VOID, TypeKind
from headrace.memory.pointers.builder import Builder, Origin
from headrace.ops.arrays import NONE, Mask, Words, lookup, mask_of, where
from headrace.ops.relations import group, is_among, reachable
from headrace.ops.tables import rows_at

_MOST_CONSTRAINTS = 150
"""Of one function, with those of the clones that it calls."""
_MOST_CLONES = 16
"""Of a function with no `void *` to return or fill. The others must tell types apart, however many call them."""


def choose_clones(builder: Builder, callees: Callees, is_taken: Mask) -> Mask:
    values, conversions, count = builder.values, builder.addressing.conversions, len(is_taken)
    function, copies, accesses, sites = (
        builder.nodes.rows.function,
        builder.copies.rows,
        builder.accesses.rows,
        builder.sites.rows,
    )
    shifts = rows_at(accesses, accesses.kind == Access.SHIFT.value)
    source, target = np.append(copies.source, shifts.pointer), np.append(copies.target, shifts.other)
    local = where((function[source] == function[target]) & (function[source] != NONE))
    backward = group(builder.nodes.count, target[local], source[local])
    is_returned = reachable(backward, callees.result[:count])
    is_stored = reachable(backward, accesses.other[accesses.kind == Access.STORE.value])

    # What is new, and what a `void *` or a function pointer carries, belongs to the caller that it came from.
    addresses, declared = builder.addresses.rows, conversions.pointee
    is_hook = (sites.pointer != NONE) & is_among(
        sites.signature, callees.signature[:count][callees.allocates[:count] & is_taken]
    )
    allocating = sites.result[(is_hook | lookup(callees.allocates, sites.callee, False)) & (sites.result != NONE)]
    is_site = mask_of(sites.allocation[sites.allocation != NONE], builder.nodes.count)[addresses.node]
    fresh = np.append(
        addresses.node[(builder.objects.rows.origin[addresses.object] == Origin.HEAP) & ~is_site], allocating
    )
    parameters = where((values.op == Op.PARAMETER) & (values.kind == Kind.POINTER))
    kinds = lookup(builder.uses.code.typing.types.kind, declared[parameters], TypeKind.STRUCT)
    generic, text = (
        parameters[np.isin(kinds, (TypeKind.VOID, TypeKind.FUNCTION))],
        parameters[kinds == TypeKind.INTEGER],
    )
    is_text = lookup(builder.uses.code.typing.types.size, declared, 0) == 1
    loads = where((values.op == Op.LOAD) & ((declared == VOID) | is_text))
    loads = loads[~builder.uses.is_variable[values.address(loads)]]
    results = conversions.results(declared[builder.uses.code.functions.value])
    is_untyped = (results == VOID) | (results == NONE) | is_among(results, conversions.struct_casts[0])
    is_typed = lookup(
        conversions.is_struct,
        np.append(conversions.used_as, np.full(builder.nodes.count - len(values), NONE, np.uint32)),
        False,
    )
    kept = fresh[is_stored[fresh] & ~is_typed[fresh]]
    passed = np.concatenate([fresh, generic, text, loads])
    kept = kept[function[kept] != NONE]
    has_reason = mask_of(
        function[
            np.concatenate([passed[is_returned[passed]], generic[is_stored[generic]], text[is_stored[text]], kept])
        ],
        count,
    )

    # A caller that hands such a value on needs its own context too.
    direct = rows_at(sites, (sites.callee != NONE) & (sites.caller != NONE))
    site, _, node = builder.arguments.rows
    is_given = reachable(group(builder.nodes.count, source[local], target[local]), parameters)
    gives = mask_of(site[is_given[node]], builder.sites.count)[(sites.callee != NONE) & (sites.caller != NONE)]
    keeps = mask_of(function[np.append(generic[is_stored[generic]], kept)], count)
    keeps = reachable(group(count, direct.callee[gives], direct.caller[gives]), where(keeps))
    hands_on = lookup(is_returned, direct.result, False) | gives & keeps[direct.callee]

    owned = np.concatenate([np.minimum(function[accesses.pointer], function[accesses.other]), sites.caller])
    sizes = np.bincount(owned[owned != NONE], minlength=count)
    is_allowed = builder.uses.code.functions.is_defined & ~callees.allocates[:count] & (sizes <= _MOST_CONSTRAINTS)
    # The calls of a standard library already have their own copies.
    is_allowed &= ~builder.uses.code.functions.is_library
    is_unlimited = is_untyped & mask_of(
        values.function[is_returned[: len(values)] & (values.kind == Kind.POINTER) & (values.function != NONE)], count
    )
    is_unlimited |= mask_of(function[kept], count)
    # Types cannot tell two strings apart either.
    makes_text = mask_of(function[fresh[is_returned[fresh]]], count)
    is_unlimited |= makes_text & (lookup(builder.uses.code.typing.types.size, results, 0) == 1)
    return _within_limits(
        direct.caller, direct.callee, hands_on, has_reason & is_allowed, is_allowed, is_unlimited, sizes.tolist()
    )


def _within_limits(
    caller: Words,
    callee: Words,
    hands_on: Mask,
    has_reason: Mask,
    is_allowed: Mask,
    is_unlimited: Mask,
    sizes: list[int],
) -> Mask:
    count = len(sizes)
    call_counts = np.bincount(callee, minlength=count)
    is_allowed = is_allowed & (call_counts > 0) & (is_unlimited | (call_counts <= _MOST_CLONES))
    is_useful = hands_on & is_allowed[caller] & is_allowed[callee]
    is_candidate = reachable(group(count, callee[is_useful], caller[is_useful]), where(has_reason & is_allowed))
    between = is_candidate[caller] & is_candidate[callee]
    calls, handing = (
        group(count, caller[between], callee[between]),
        group(count, caller[between & hands_on], callee[between & hands_on]),
    )
    component, _ = components_of(calls)
    is_candidate &= ~mask_of(caller[between & (component[caller] == component[callee])], count)

    # The order of the components puts callees before their callers.
    order, is_cloned = where(is_candidate), np.zeros(count, np.bool_)
    order = order[np.argsort(component[order])].tolist()
    for function in order:
        called = calls.of(function)
        sizes[function] += sum(sizes[each] for each in called[is_cloned[called]].tolist())
        is_wanted = has_reason[function] or is_cloned[handing.of(function)].any()
        is_cloned[function] = is_wanted and sizes[function] <= _MOST_CONSTRAINTS
    clones = call_counts.copy()
    for function in reversed(order):
        is_cloned[function] &= is_unlimited[function] or clones[function] <= _MOST_CLONES
        if is_cloned[function]:
            np.add.at(clones, calls.of(function), clones[function] - 1)
    return is_cloned
