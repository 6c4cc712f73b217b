"""Makes each flow-sensitive region a variable, which calls pass in and out.

A local variable is named by its row, so region `r` is the variable `len(values) + r`.

A new string replaces the one at the start of its buffer, and leaves any that lie further in. So a buffer that is read
there has a second variable for its *rest*, which is numbered after those of all regions.
"""

import numpy as np

from headrace.llvm.code import Op
from headrace.llvm.opcodes import Opcode
from headrace.llvm.uses import Uses
from headrace.memory.calls import Calls
from headrace.memory.dependence.accesses import Access, AccessLog, Phase, adds_data
from headrace.memory.dependence.addresses import AddressSets
from headrace.memory.dependence.dispatchers import Ends, add_single_edges
from headrace.memory.dependence.footprints import Footprints
from headrace.memory.dependence.graph import GraphBuilder
from headrace.memory.dependence.mod_ref import ModRef
from headrace.memory.dependence.non_returning import calls_to, long_jumps, throwers, unreachable_after_calls
from headrace.memory.dependence.regions import Regions
from headrace.memory.versions import calls_that_return_twice
from headrace.ops.arrays import NONE, Mask, Words, lookup, mask_of, where
from headrace.ops.relations import group, join, number_rows
from headrace.ops.tables import concatenated, rows_at


def add_region_accesses(
    graph: GraphBuilder,
    accesses: AccessLog,
    regions: Regions,
    addresses: AddressSets,
    footprints: Footprints,
    effects: ModRef,
) -> Mask:
    """Turns each access of memory into accesses of the regions that it may touch. Gives those that have a rest."""
    access, touched = footprints.touching(~effects.is_flow_insensitive)
    kind, phase, node, _ = rows_at(accesses.memory.rows, access)
    row, is_read, count = graph.nodes.rows.row[node], kind == Access.READ, len(effects.is_flow_insensitive)
    is_one = ~_has_several_instances(regions, effects)[touched.region] & ~is_read
    is_whole = touched.is_covered & (kind != Access.WEAK_WRITE) | (kind == Access.KILL)
    is_whole = is_one & (is_whole | touched.is_begun & (kind == Access.STRING_CLEAN))
    is_strong = is_whole | is_one & touched.is_begun & (kind >= Access.STRING_WRITE)

    is_inner = is_read & mask_of(touched.region[is_strong & ~is_whole], count)[touched.region]
    is_inner &= lookup(regions.uses.values.op, row, Op.LOAD) == Op.CALL
    is_inner[is_inner] = _may_start_inside(regions, addresses[access[is_inner]], touched.region[is_inner])
    variable, has_rest = touched.region + len(regions.uses.values), mask_of(touched.region[is_inner], count)
    variable[is_inner] += count
    accesses.add_variable(phase[is_read], row[is_read], variable[is_read], node[is_read], False)
    for is_chosen, replaces, shift in (True, is_strong, 0), (has_rest[touched.region], is_whole, count):
        writes = where((adds_data(kind) | replaces) & is_chosen)
        versions = graph.auxiliary_nodes(row[writes])
        graph.local.add(node[writes], versions)
        accesses.add_updates(phase[writes], row[writes], variable[writes] + shift, versions, replaces[writes])
    return has_rest


def _may_start_inside(regions: Regions, addresses: AddressSets, region: Words) -> Mask:
    """For each address, whether it may lie after the first byte of its region."""
    objects, every = regions.object_of[region], np.arange(len(region), dtype=np.uint32)
    found = regions.places.locations(
        addresses, every, mask_of(objects, len(regions.sizes))[regions.places.located.owner]
    )
    found = rows_at(found, found.object == objects[found.address])
    # A pointer to an array in a struct stands for any element once it is passed on.
    is_moved = np.where(regions.solution.memory.sizes[found.object], addresses.span[found.address], found.span) != 0
    is_inside = (found.offset != regions.extents()[0][region[found.address]]) | is_moved
    return mask_of(found.address[is_inside], len(region))


def _has_several_instances(regions: Regions, effects: ModRef) -> Mask:
    """The regions that may already be there when their function makes them. A write replaces only one instance."""
    passed = rows_at(effects.formals, effects.actuals.formal)
    maker = lookup(regions.uses.values.function, regions.lowered.object_row, NONE)[regions.object_of]
    is_passed = mask_of(passed.region[maker[passed.region] == passed.function], len(maker))
    return np.logical_or(is_passed, effects.outlives[regions.object_of])


def add_region_parameters(
    graph: GraphBuilder, accesses: AccessLog, uses: Uses, calls: Calls, effects: ModRef, has_rest: Mask, initial: Words
) -> Words:
    """Adds the formal-in and formal-out nodes of functions, and gives the actual-in and actual-out nodes of calls.

    `initial` has a node for each region, which holds its value when the program starts.
    """
    values, functions, rests = uses.values, uses.code.functions, where(has_rest[effects.formals.region])
    function, region, is_modified = concatenated([effects.formals, rows_at(effects.formals, rests)])
    variable, instructions, first_rest = region + len(values), where(values.block != NONE), len(region) - len(rests)
    variable[first_rest:] += len(has_rest)
    formal_in, formal_out = graph.function_nodes(function), graph.function_nodes(function)
    first = instructions[instructions.searchsorted(functions.body_starts[function])]
    accesses.add_variable(Phase.ENTRY, first, variable, formal_in, True)
    exits = _exits(uses, calls)
    last, formal = join(group(len(functions), values.function[exits], exits), function[is_modified], where(is_modified))
    accesses.add_variable(Phase.LAST, last, variable[formal], formal_out[formal], False)
    is_root = (~calls.called_by() | mask_of(calls.entry_points, len(functions)))[function]
    graph.context_insensitive.add(initial[region[is_root]], formal_in[is_root])

    # All callees of a site share its nodes for a region.
    site, formal = effects.actuals
    is_twice = has_rest[region[formal]]
    site, formal = np.append(site, site[is_twice]), np.append(formal, rests.searchsorted(formal[is_twice]) + first_rest)
    actual, (actual_site, passed) = number_rows(np.stack([site, variable[formal]]))
    rows, comes_out = calls.row[actual_site], is_modified[formal]
    actual_in, actual_out = graph.auxiliary_nodes(rows), graph.auxiliary_nodes(rows)
    add_single_edges(graph, calls, Ends(actual_in[actual], site, formal_in[formal]))
    coming_out = rows_at(Ends(actual_out[actual], site, formal_out[formal]), comes_out)
    add_single_edges(graph, calls, coming_out, is_return=True)
    accesses.add_variable(Phase.READ, rows, passed, actual_in, False)

    # The old value survives if some callee leaves the region alone, or gets only a copy of a struct.
    writers = np.bincount(actual[comes_out], minlength=len(rows))
    is_strong = (writers == calls.targets.counts[actual_site]) & ~calls.may_be_external[actual_site]
    # A library may call back any number of times.
    is_callback = calls.via[actual_site] != NONE
    graph.local.add(actual_out[is_callback], actual_in[is_callback])
    is_strong &= ~values.copies_argument(rows) & ~is_callback
    changed = where(writers > 0)
    accesses.add_updates(Phase.WRITE, rows[changed], passed[changed], actual_out[changed], is_strong[changed])
    return np.concatenate([actual_in, actual_out])


def _exits(uses: Uses, calls: Calls) -> Words:
    """The returns and, in a program that uses `setjmp` or exceptions, the other places where a function may be left."""
    values = uses.values
    exits = [values.having(Op.RETURN), where((values.opcode == Opcode.RESUME) & (values.block != NONE))]
    if len(calls_that_return_twice(uses)):
        exits += [unreachable_after_calls(uses), calls_to(calls, calls.leading_to(long_jumps(uses)))]
    if (is_thrower := throwers(uses)).any():
        throwing = calls_to(calls, calls.leading_to(is_thrower))
        exits.append(throwing.compress(values.opcode[throwing] != Opcode.INVOKE))
    return np.concatenate(exits)
