"""Gives each caller of a function like `strchr` or `stpcpy` back its own string, and not that of every other caller.

Where a pointer to characters flows from a parameter to the result, that flow is cut, and each direct call gets a
shortcut from its argument to its result. So a call costs one edge, whatever the function's size.
The idea is that of Ma, Yang, Tan and others' Cut-Shortcut.
"""

from dataclasses import replace

import numpy as np

from headrace.analysis.pointers.constraints import Access, Callees
from headrace.llvm.uses import anywhere_in
from headrace.memory.pointers.builder import Builder
from headrace.ops.arrays import NONE, Mask, Words, lookup, mask_of, owners, where
from headrace.ops.relations import group, reachable, select
from headrace.ops.tables import rows_at

_POSITIONS = 4
"""Only the first parameters are followed."""
_DEPTH = 5
"""How many such functions may be nested."""


def add_shortcuts(builder: Builder, callees: Callees, value_of: Words) -> tuple[Callees, Words]:
    """Gives the callees as direct calls see them, and `value_of` with the nodes that are added."""
    function, sites, arguments = builder.nodes.rows.function, builder.sites.rows, builder.arguments.rows
    is_passing = ~lookup(builder.addressing.struct != NONE, value_of, False)
    copies, accesses = np.stack(builder.copies.rows), builder.accesses.rows
    shifts = rows_at(accesses, accesses.kind == Access.SHIFT)
    local = np.hstack([copies, [shifts.pointer, shifts.other]])
    local = select(local, (function[local[0]] == function[local[1]]) & is_passing[local].all(axis=0))

    is_direct = lookup(sites.callee != NONE, arguments.site, False) & (sites.result[arguments.site] != NONE)
    site, position, passed = rows_at(arguments, is_direct & (arguments.position < _POSITIONS))
    parameters, callee = _text_parameters(builder, callees, value_of), sites.callee[site]
    results, returns = callees.result, np.zeros(parameters.shape, np.bool_)
    for _ in range(_DEPTH):
        shortcuts = np.stack([passed, sites.result[site]])[:, returns[position, callee]]
        flow = group(len(function), *np.hstack([local, shortcuts]))
        returns = np.stack([reachable(flow, each[each != NONE])[results] & (each != NONE) for each in parameters])
    is_short = returns[position, callee]
    site, passed = site[is_short], passed[is_short]

    # A call's result becomes a copy of a new node, so that all which flows into it is a local edge.
    given, called = where(mask_of(site, builder.sites.count)), sites.result[site]
    received = builder.nodes.add(sites.caller[given])
    builder.copies.add(received, sites.result[given])
    sites.result[given] = received
    edges = np.hstack([local, [passed, called]])
    forward, backward = group(len(function), *edges), group(len(function), *edges[::-1])
    is_between = reachable(forward, parameters[returns]) & reachable(backward, results[returns.any(axis=0)])
    is_moved = np.zeros(len(called), np.bool_)
    for _ in range(_DEPTH):
        # A pointer is also moved by a call that moves it.
        moved = np.append(shifts.other, called[is_moved])
        is_moved = reachable(forward, moved[is_between[moved]])[results[callee[is_short]]]
    builder.copies.add(passed[~is_moved], called[~is_moved])
    builder.access(Access.SHIFT, anywhere_in(passed[is_moved]), called[is_moved])

    without = _without_parameters(builder, is_between)
    value_of = np.append(value_of, np.full(builder.nodes.count - len(value_of), NONE, np.uint32))
    value_of[without[where(is_between)]] = value_of[where(is_between)]
    return replace(callees, result=without[callees.result]), value_of


def _text_parameters(builder: Builder, callees: Callees, value_of: Words) -> Words:
    """For each position and each callee that returns a pointer to characters, its parameter of that type or `NONE`."""
    conversions, functions = builder.addressing.conversions, builder.uses.code.functions
    sizes, nodes, callee = (
        builder.uses.code.typing.types.size,
        callees.parameters.values,
        owners(callees.parameters.starts),
    )
    returns_text = lookup(sizes, conversions.results(conversions.pointee[functions.value]), 0) == 1
    position = np.arange(len(nodes)) - callees.parameters.starts[callee]
    is_text = lookup(sizes, lookup(conversions.pointee, value_of[nodes], NONE), 0) == 1
    is_chosen = (
        is_text
        & returns_text[builder.nodes.rows.function[nodes]]
        & ~callees.allocates[callee]
        & (position < _POSITIONS)
    )
    parameters = np.full((_POSITIONS, len(callees.result)), NONE, np.uint32)
    parameters[position[is_chosen], callee[is_chosen]] = nodes[is_chosen]
    return parameters


def _without_parameters(builder: Builder, is_between: Mask) -> Words:
    """For each node, one that gets all that it gets, but for what the parameters are given."""
    without, between = np.arange(builder.nodes.count, dtype=np.uint32), where(is_between)
    without[between] = builder.nodes.add(builder.nodes.rows.function[between])
    is_new, copies, accesses = mask_of(between, len(without)), builder.copies.rows, builder.accesses.rows
    copies = rows_at(copies, is_new[copies.target])
    builder.copies.add(without[copies.source], without[copies.target])
    reads = rows_at(accesses, ~accesses.is_store & is_new[accesses.other])
    pointers = np.where(reads.kind == Access.SHIFT, without[reads.pointer], reads.pointer)
    builder.accesses.add(*reads._replace(pointer=pointers, other=without[reads.other]))
    addresses = rows_at(builder.addresses.rows, is_new[builder.addresses.rows.node])
    builder.addresses.add(without[addresses.node], addresses.object)
    return without
