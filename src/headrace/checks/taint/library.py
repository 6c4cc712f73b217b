"""What a call of an external function does to tainted data when no rule says so."""

from collections import defaultdict

import numpy as np

from headrace.checks.taint.arguments import pick
from headrace.checks.taint.effects import read_arguments
from headrace.checks.taint.rules import Selector
from headrace.llvm.symbols import is_intrinsic
from headrace.memory.calls import Calls
from headrace.memory.dependence.accesses import Access, AccessLog, PointerMoves
from headrace.memory.dependence.externals import Sites, external_sites
from headrace.memory.dependence.graph import GraphBuilder
from headrace.memory.dependence.regions import Regions
from headrace.memory.effects import (
    ONE,
    RESULT,
    WORD,
    AccessPath,
    Assign,
    Copy,
    Model,
    Read,
    Root,
    Store,
    Write,
    without_result,
)
from headrace.memory.models import Models
from headrace.ops.arrays import Mask, Words
from headrace.ops.tables import rows_at

_SHARED_STATE = ("libevent", "openssl", "memory_stream")
"""Each stands for all handles or buffers of its kind, so input in one would taint every other. Pointers carry it."""


def add_library(
    graph: GraphBuilder, accesses: AccessLog, regions: Regions, calls: Calls, models: Models, has_result_rule: Mask
) -> None:
    """Taint goes wherever a model sends a pointer or `derived` data, and along its copies.

    For the functions under `has_result_rule`, a rule replaces what the model says about the result.
    """
    shared, hidden = regions.lowered.externals.shared, defaultdict[str, Words](graph.global_nodes)
    handles = [node for path, node in shared.items() if path.root is Root.STATE and path.name in _SHARED_STATE]
    regions.is_constant[regions.objects(regions.set_of(np.array(handles, np.uint32)))[0]] = True
    for sites in external_sites(graph, accesses, regions, calls, models):
        has_rule = has_result_rule[sites.callees] & sites.is_certain
        _add_effects(sites[~has_rule], sites.model, hidden)
        if has_rule.any():
            _add_effects(sites[has_rule], without_result(sites.model or ()), hidden)


def _add_effects(sites: Sites, model: Model | None, hidden: dict[str, Words]) -> None:
    graph, rows = sites.graph, sites.rows
    if model is None:
        _flow(sites, AccessPath(Root.DERIVED), rows, hidden)
        graph.local.add(rows, graph.upper[rows])
        return
    _add_intrinsics(sites)
    for effect in model:
        match effect:
            case Assign(target, value) if target == RESULT and value.root is Root.TEXT:
                _add_read(sites, model, rows)
                graph.local.add(rows, graph.upper[rows])
            case Assign(target, value) if target == RESULT:
                _flow(sites, value, rows, hidden)
                returned = sites.pointees(value)
                sites.accesses.returned_pointers.append(PointerMoves(rows[returned.call], returned.addresses))
            case Assign(target, value) if target.root is Root.HIDDEN:
                _flow(sites, value, nodes := graph.statement_nodes(rows), hidden)
                sites.access(Access.READ, nodes, sites.pointees(value, ONE))
                graph.context_insensitive.add(nodes, hidden[target.name])
            case Store(pointer, value) if value.root is Root.DERIVED:
                _add_data(sites, model, nodes := graph.statement_nodes(rows), hidden)
                sizes = (each.size for each in model if isinstance(each, Write) and each.pointer == pointer)
                sites.access(Access.WEAK_WRITE, nodes, sites.pointees(pointer, next(sizes, WORD)))
            case Store(pointer, value) if value.root is Root.TEXT:
                _add_read(sites, model, nodes := graph.statement_nodes(rows))
                writes = (each for each in model if isinstance(each, Write) and each.pointer == pointer)
                write = next(writes, Write(pointer, WORD))
                addresses, reach, call = sites.pointees(pointer, write.size)
                kinds = np.where(write.fills & sites.is_certain[call], Access.WRITE, Access.WEAK_WRITE)
                sites.accesses.add(kinds, nodes[call], addresses, reach)
            case Store(pointer, value):
                _flow(sites, value, nodes := graph.statement_nodes(rows), hidden)
                sites.access(Access.WEAK_WRITE, nodes, sites.pointees(pointer, WORD))
                sites.add_stored_pointers(nodes, effect)
            case Copy(_, source):
                copied, call = sites.add_copy(effect)
                _flow(sites, source, nodes := graph.statement_nodes(rows), hidden)
                graph.local.add(nodes[call], copied.reader)


def _flow(sites: Sites, path: AccessPath, nodes: Words, hidden: dict[str, Words]) -> None:
    """Gives each call's node the taint of the value: that of the memory it was loaded from, or else of its root."""
    if pointer := path.loaded_from():
        sites.access(Access.READ, nodes, sites.pointees(pointer, WORD))
    elif path.root is Root.DERIVED:
        given = pick(sites.uses, sites.rows, Selector("arg", is_onward=True))
        read_arguments(sites.graph, sites.accesses, sites.regions, given, nodes[given.call])
    elif path.root is Root.ARGUMENT:
        slots, call = sites.arguments(path.position)
        sites.graph.add_operands(nodes[call], slots)
    elif path.root is Root.HIDDEN:
        sites.graph.context_insensitive.add(hidden[path.name], nodes)
    elif path.root is Root.CALLBACK:
        # What a callback returns arrives as the result of the call that set it off.
        sites.graph.local.add(sites.rows, nodes)


def _add_data(sites: Sites, model: Model, nodes: Words, hidden: dict[str, Words]) -> None:
    """Gives each call's node the taint of its arguments other than sizes, and of what the model reads behind them."""
    sizes = [each for effect in model if isinstance(effect, Read | Write) and (each := effect.size)]
    given = pick(sites.uses, sites.rows, Selector("arg", is_onward=True))
    given = rows_at(given, ~np.isin(given.position, [position for size in sizes for position in size.positions]))
    read_arguments(sites.graph, sites.accesses, sites.regions, given, nodes[given.call])
    for effect in model:
        if isinstance(effect, Read) and effect.pointer.root is Root.ARGUMENT:
            _flow(sites, effect.pointer, nodes, hidden)
            sites.access(Access.READ, nodes, sites.pointees(effect.pointer, effect.size))


def _add_read(sites: Sites, model: Model, nodes: Words) -> None:
    """Gives each call's node the taint of what the model reads, and of the arguments that it reads through."""
    for pointer, size in ((each.pointer, each.size) for each in model if isinstance(each, Read)):
        if pointer.root in (Root.ARGUMENT, Root.ONWARD):
            slots, call = sites.arguments(pointer.position, onward=pointer.root is Root.ONWARD)
            sites.graph.add_operands(nodes[call], slots)
            sites.access(Access.READ, nodes, sites.pointees(pointer, size))


def _add_intrinsics(sites: Sites) -> None:
    """An intrinsic computes its result from its arguments."""
    symbols = sites.uses.code.functions.symbols
    computes = np.array([is_intrinsic(symbols[each]) for each in sites.callees.tolist()], np.bool_)
    if computes.any():
        sites = sites[computes & (sites.uses.values.size[sites.rows] > 0)]
        slots, call = sites.arguments(0, onward=True)
        sites.graph.add_operands(sites.rows[call], slots)
