"""Puts the constraints of a program together, and keeps what leads from a solution back to the program."""

from dataclasses import dataclass, replace

import numpy as np

from headrace import lang as hr
from headrace.analysis.pointers.constraints import Access, Accesses, Callees, Constraints, Sites, bind
from headrace.graphs.components import components_of
from headrace.llvm.code import Op
from headrace.llvm.uses import Uses
from headrace.memory.models import Models
from headrace.memory.pointers.builder import ALLOCATION, CALLEE, POINTER, RESULT, SIGNATURE, Builder
from headrace.memory.pointers.calls import add_calls, add_functions, add_world
from headrace.memory.pointers.carriers import carriers
from headrace.memory.pointers.externals import add_externals
from headrace.memory.pointers.instructions import add_instructions
from headrace.memory.pointers.wrappers import clone_wrappers
from headrace.ops.arrays import NONE, Mask, Words, mask_of, starts_of, where
from headrace.ops.relations import Multimap, group, join


@dataclass(frozen=True)
class Entries:
    main: Words
    """`main` and the constructors, which the C library calls."""
    exported: Words
    """Those that a user calls."""
    is_library: bool


@dataclass(frozen=True)
class Lowered:
    constraints: Constraints
    node_of: Words
    """For each value, the node with all that it may hold, or `NONE`. For a plain variable, what the variable holds."""
    object_origin: Words
    object_row: Words
    sites: Words
    """`Builder.sites` for the sites of the constraints."""
    outside_nodes: Words
    """The nodes outside any function and any value: what the C library, unknown code and a user hold."""
    is_unknown: Mask
    """For each function, whether it is used and has neither a body nor a model."""


def lower(uses: Uses, models: Models, entries: Entries, device: hr.Device, *, by_signature: bool) -> Lowered:
    code, values = uses.code, uses.values
    builder, is_carrier = Builder(code), carriers(uses)
    callees, world = add_functions(builder, uses, is_carrier)
    is_callee = uses.is_first & (uses.user_op == Op.CALL)
    is_taken = mask_of(np.concatenate([uses.used[~is_callee], code.initializers.value]), len(values))[
        code.functions.value
    ]
    is_taken[entries.main] = is_taken[entries.exported] = True

    add_instructions(builder, uses, is_carrier, device)
    add_calls(builder, uses, is_carrier, callees)
    is_unknown = add_externals(builder, uses, is_carrier, callees, world, models, is_taken)
    add_world(builder, uses, world, entries.exported, entries.is_library, models.variables)
    builder.copies.add(world.library, join(callees.parameters, entries.main)[0])
    outside_nodes = len(values) + where(builder.nodes.rows[0, len(values) :] == NONE)
    for table, columns in (
        (builder.addresses, [0]),
        (builder.copies, [0, 1]),
        (builder.accesses, [1, 2]),
        (builder.arguments, [2]),
    ):
        table.keep((table.rows[columns] != NONE).all(axis=0))
    with_copies, whole = clone_wrappers(builder, callees, is_taken)

    rows = builder.sites.rows
    if not by_signature:
        rows[SIGNATURE] = NONE
    direct, indirect = where(rows[CALLEE] != NONE), where(rows[POINTER] != NONE)
    calls = np.stack([np.arange(len(direct), dtype=np.uint32), rows[CALLEE, direct]])
    copies = np.hstack([builder.copies.rows, bind(_sites(builder, direct), with_copies, calls)[0]])
    kind, pointer, other, *_, field = builder.accesses.rows
    _, flags, origin, object_row = builder.objects.rows
    constraints = Constraints(
        builder.nodes.count,
        flags.astype(np.uint8),
        builder.addresses.rows,
        copies,
        Accesses(kind, pointer, other, builder.accesses.rows[3:6], field),
        _sites(builder, indirect),
        callees,
        code.pointer_size,
    )
    constraints, renamed = _compact(constraints)
    _stride_cycles(constraints)
    node_of = renamed[whole[: len(values)]]
    return Lowered(constraints, node_of, origin, object_row, rows[:, indirect], renamed[outside_nodes], is_unknown)


def _sites(builder: Builder, chosen: Words) -> Sites:
    site, position, node = builder.arguments.rows
    counts = np.zeros(builder.sites.count, np.uint32)
    np.maximum.at(counts, site, position + 1)
    every = Multimap(starts_of(counts), np.full(counts.sum(), NONE, np.uint32))
    every.values[every.starts[site] + position] = node
    pointer, signature, result, allocation = builder.sites.rows[[POINTER, SIGNATURE, RESULT, ALLOCATION]][:, chosen]
    return Sites(pointer, signature, Multimap(starts_of(counts[chosen]), join(every, chosen)[0]), result, allocation)


def _compact(constraints: Constraints) -> tuple[Constraints, Words]:
    """Numbers only the nodes that are mentioned, since most values are not. Gives the new number of each, or `NONE`."""
    accesses, sites, callees = constraints.accesses, constraints.sites, constraints.callees
    count = constraints.node_count
    mentioned = [constraints.addresses[0], *constraints.copies, accesses.pointer, accesses.other]
    mentioned += [sites.pointer, sites.arguments.values, sites.result]
    mentioned += [callees.parameters.values, callees.rest, callees.result]
    kept = where(mask_of(np.minimum(np.concatenate(mentioned), count), count + 1)[:count])
    renamed = np.full(count + 1, NONE, np.uint32)
    renamed[kept] = np.arange(len(kept))

    def rename(nodes: Words) -> Words:
        return renamed.take(nodes, mode="clip")

    arguments = Multimap(sites.arguments.starts, rename(sites.arguments.values))
    parameters = Multimap(callees.parameters.starts, rename(callees.parameters.values))
    return replace(
        constraints,
        node_count=len(kept),
        addresses=np.stack([rename(constraints.addresses[0]), constraints.addresses[1]]),
        copies=rename(constraints.copies),
        accesses=replace(accesses, pointer=rename(accesses.pointer), other=rename(accesses.other)),
        sites=replace(sites, pointer=rename(sites.pointer), arguments=arguments, result=rename(sites.result)),
        callees=Callees(callees.signature, parameters, rename(callees.rest), rename(callees.result), callees.allocates),
    ), renamed


def _stride_cycles(constraints: Constraints) -> None:
    """A shift on a cycle, as in `p += 8`, may be taken any number of times. Saying so saves a round for each."""
    accesses = constraints.accesses
    shifts = where(accesses.kind == Access.SHIFT)
    ends = np.stack([accesses.pointer[shifts], accesses.other[shifts]])
    component, _ = components_of(group(constraints.node_count, *np.hstack([constraints.copies, ends])))
    looping = shifts[component[ends[0]] == component[ends[1]]]
    offset, stride, _ = accesses.steps[:, looping]
    period = np.gcd(offset.view(np.int32), stride.view(np.int32))
    accesses.steps[1:, looping] = period, np.where(period != 0, NONE, 0)
