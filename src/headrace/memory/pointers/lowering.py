"""Puts the constraints of a program together, and keeps what leads from a solution back to the program."""

from dataclasses import dataclass

import numpy as np

from headrace import lang as hr
from headrace.analysis.pointers.constraints import COLLAPSED, EMPTY, Access, Callees, Constraints, Sites, bind
from headrace.graphs.components import components_of
from headrace.llvm.code import Op
from headrace.llvm.uses import Uses
from headrace.memory.models import Models
from headrace.memory.pointers.allocators import allocate_per_site, show_allocations
from headrace.memory.pointers.builder import Builder, CallSites, Origin
from headrace.memory.pointers.calls import add_callees, add_calls
from headrace.memory.pointers.externals import Externals, add_externals
from headrace.memory.pointers.instructions import add_instructions
from headrace.memory.pointers.outside import add_outside_memory, add_user
from headrace.memory.pointers.wrappers import clone_wrappers
from headrace.ops.arrays import NONE, Mask, Words, lookup, mask_of, starts_of, where
from headrace.ops.relations import Multimap, group, join
from headrace.ops.tables import rows_at


@dataclass(frozen=True)
class Entries:
    main: Words
    """`main` and the constructors, which the C library calls."""
    exported: Words
    """The functions that the user of a library calls."""
    is_library: bool


@dataclass(frozen=True)
class Lowered:
    constraints: Constraints
    node_of: Words
    """For each value, the node with all that it may hold, or `NONE`. For a plain variable, what the variable holds.

    The nodes that `externals` names follow the values.
    """
    object_origin: Words
    object_row: Words
    """The value that declares or allocates each object, or `NONE`."""
    sites: CallSites
    """Where in the program the sites of the constraints are."""
    outside_nodes: Words
    """The nodes outside any function and any value: what the C library, unknown code and a user hold."""
    externals: Externals


def lower(uses: Uses, models: Models, entries: Entries, device: hr.Device, *, by_signature: bool) -> Lowered:
    values, functions = uses.values, uses.code.functions
    builder, is_taken = Builder(uses), _address_taken(uses, entries)
    builder.new_objects(functions.value, NONE, COLLAPSED | EMPTY, Origin.FUNCTION, functions.value)
    outside = add_outside_memory(builder)
    callees = add_callees(builder, np.concatenate([outside.unknown, outside.user, outside.plug_in]))
    builder.copies.add(outside.library, join(callees.parameters, entries.main)[0])

    add_instructions(builder, device)
    add_calls(builder, callees)
    externals = add_externals(builder, callees, outside, models, is_taken)
    if len(entries.exported) or entries.is_library:
        add_user(builder, outside, entries.exported, entries.is_library)
    builder.drop_incomplete()
    outside_nodes = len(values) + where(builder.nodes.rows.function[len(values) :] == NONE)

    emptied = allocate_per_site(builder, callees)
    uncloned_sites = CallSites(*map(np.copy, builder.sites.rows))
    with_clones, node_of = clone_wrappers(builder, callees, is_taken)
    show_allocations(builder, callees, is_taken, uncloned_sites, emptied, node_of)

    if not by_signature:
        builder.sites.rows.signature[:] = NONE
    constraints, renamed = _constraints(builder, callees, with_clones)
    _widen_cyclic_shifts(constraints)
    objects, sites = builder.objects.rows, builder.sites.rows
    node_of, indirect = renamed[node_of], rows_at(sites, sites.pointer != NONE)
    return Lowered(constraints, node_of, objects.origin, objects.row, indirect, renamed[outside_nodes], externals)


def _address_taken(uses: Uses, entries: Entries) -> Mask:
    """For each function, whether it may run other than by a direct call."""
    values, code = uses.values, uses.code
    others = np.delete(uses.used, values.operands.starts[values.having(Op.CALL)])
    is_taken = mask_of(np.concatenate([others, code.initializers.value]), len(values))[code.functions.value]
    is_taken[entries.main] = is_taken[entries.exported] = True
    return is_taken


def _constraints(builder: Builder, callees: Callees, with_clones: Callees) -> tuple[Constraints, Words]:
    """The direct calls become copies, so the solver sees only the indirect ones. Also gives each node's new number."""
    sites, accesses, addresses = builder.sites.rows, builder.accesses.rows, builder.addresses.rows
    site, position, node = builder.arguments.rows
    counts = np.zeros(builder.sites.count, np.uint32)
    np.maximum.at(counts, site, position + 1)
    arguments = Multimap(starts_of(counts), np.full(counts.sum(), NONE, np.uint32))
    arguments.values[arguments.starts[site] + position] = node
    every = Sites(sites.pointer, sites.signature, arguments, sites.result, sites.allocation)

    direct, indirect = where(sites.callee != NONE), where(sites.pointer != NONE)
    passed, _ = bind(every, with_clones, np.stack([direct, sites.callee[direct]]))
    copies, sites = np.hstack([builder.copies.rows, passed]), rows_at(sites, indirect)
    arguments = Multimap(starts_of(counts[indirect]), join(arguments, indirect)[0])

    nodes = [addresses.node, *copies, accesses.pointer, accesses.other, sites.pointer, arguments.values, sites.result]
    count, renamed = _compact([*nodes, callees.parameters.values, callees.rest, callees.result], builder.nodes.count)
    flags = builder.objects.rows.flags.astype(np.uint8)
    solved = Sites(sites.pointer, sites.signature, arguments, sites.result, sites.allocation)
    return Constraints(count, flags, np.stack(addresses), copies, accesses, solved, callees, builder.width), renamed


def _compact(columns: list[Words], node_count: int) -> tuple[int, Words]:
    """Renumbers these nodes in place, since most values are not among them.

    Gives their count, and the new number of each node or `NONE`.
    """
    kept = where(mask_of(np.minimum(np.concatenate(columns), node_count), node_count + 1)[:node_count])
    renamed = np.full(node_count, NONE, np.uint32)
    renamed[kept] = np.arange(len(kept))
    for column in columns:
        column[:] = lookup(renamed, column, NONE)
    return len(kept), renamed


def _widen_cyclic_shifts(constraints: Constraints) -> None:
    """A shift on a cycle, as in `p += 8`, may be taken any number of times. A stride says so in one round."""
    accesses = constraints.accesses
    shifts = where(accesses.kind == Access.SHIFT)
    source, target = accesses.pointer[shifts], accesses.other[shifts]
    component, _ = components_of(group(constraints.node_count, *np.hstack([constraints.copies, [source, target]])))
    looping = shifts[component[source] == component[target]]
    period = np.gcd(accesses.offset[looping].view(np.int32), accesses.stride[looping].view(np.int32))
    accesses.stride[looping], accesses.span[looping] = period, np.where(period != 0, NONE, 0)
