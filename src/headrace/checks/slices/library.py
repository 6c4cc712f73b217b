"""What a slice takes external functions to do: all that a call writes depends on all that it reads."""

from collections import defaultdict

import numpy as np

from headrace.llvm.code import Op, Promise
from headrace.memory.calls import Calls
from headrace.memory.dependence.accesses import Access, AccessLog
from headrace.memory.dependence.externals import Sites, external_sites
from headrace.memory.dependence.graph import GraphBuilder
from headrace.memory.dependence.regions import Regions
from headrace.memory.effects import (
    ERRNO,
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
    paths_used,
)
from headrace.memory.models import Models
from headrace.ops.arrays import Words, mask_of, where
from headrace.ops.tables import rows_at

_OUTPUT = AccessPath(Root.STATE, name="output")
_POINTER_DEPTH = 2
"""An unknown function is taken to follow this many pointers from its arguments, as `vprintf` does in its list."""


def add_library(
    graph: GraphBuilder, accesses: AccessLog, regions: Regions, calls: Calls, models: Models, *, thin: bool
) -> None:
    """A thin slice ends at the library's own state, which chooses a result rather than being made into it."""
    hidden: dict[str, Words] = defaultdict(graph.global_nodes)
    output = np.array([regions.lowered.externals.shared[_OUTPUT]], np.uint32)
    regions.is_constant[regions.objects(regions.set_of(output))[0]] = True
    for sites in external_sites(graph, accesses, regions, calls, models):
        if not len(sites.rows):
            continue
        _add_arguments(sites)
        if sites.model is None:
            _add_unknown(sites, hidden, thin)
        else:
            _add_effects(sites, sites.model, hidden, thin)


def _add_arguments(sites: Sites) -> None:
    rows, (slots, call) = sites.rows, sites.arguments(0, onward=True)
    sites.graph.add_operands(rows[call], slots)
    sites.graph.add_operands(rows, sites.uses.values.operands.starts[rows])
    sites.graph.local.add(rows, sites.graph.upper[rows])


def _add_effects(sites: Sites, model: Model, hidden: dict[str, Words], thin: bool) -> None:
    graph, rows = sites.graph, sites.rows
    for effect in model:
        match effect:
            case Copy():
                (_, nodes), call = sites.add_copy(effect)
                if not thin:
                    graph.local.add(rows[call], nodes)
            case Store(pointer):
                sites.access(Access.WEAK_WRITE, rows, sites.pointees(pointer, WORD))
            case Write(pointer, size, fills):
                addresses, sizes, call = sites.pointees(pointer, size)
                is_strong = fills & sites.is_certain & (sites.bytes_of(size) > 0)
                writers = graph.statement_nodes(rows) if thin and pointer == ERRNO else rows
                sites.accesses.add(
                    np.where(is_strong[call], Access.WRITE, Access.WEAK_WRITE), writers[call], addresses, sizes
                )
            case Read(pointer, size) if not (thin and pointer.root is Root.STATE):
                sites.access(Access.READ, rows, sites.pointees(pointer, size))
            case Assign(target) if target.root is Root.HIDDEN:
                graph.context_insensitive.add(rows, hidden[target.name])
            case Assign(target, value) if (target, value) == (RESULT, ERRNO):
                _replace_errno(sites[sites.is_certain])
        for path in paths_used(effect):
            if path.root is Root.HIDDEN:
                graph.context_insensitive.add(hidden[path.name], rows)
            if not isinstance(effect, Read | Write) and (source := path.loaded_from()):
                sites.access(Access.READ, rows, sites.pointees(source, WORD))


def _replace_errno(sites: Sites) -> None:
    """An assignment replaces `errno`, unlike a write to any other object of the library, whose size is unknown."""
    values = sites.uses.values
    stores = values.having(Op.STORE)
    stores = stores[mask_of(sites.rows, len(values))[values.address(stores)]]
    sites.accesses.add(Access.KILL, stores, sites.regions.addresses(values.address(stores)), 1)


def _add_unknown(sites: Sites, hidden: dict[str, Words], thin: bool) -> None:
    """It reads all that the arguments lead to. Unless it is pure, it writes that too, and what it allocates."""
    promise = sites.uses.code.functions.promise
    is_pure = promise(Promise.WRITES_NOTHING)[sites.callees] & sites.is_certain
    allocating = where(promise(Promise.ALLOCATES)[sites.callees] & sites.is_certain)
    sites.access(Access.WEAK_WRITE, sites.rows, sites.pointees_of(sites.rows[allocating], allocating))
    _add_effects(sites[~is_pure], (Write(ERRNO),), hidden, thin)
    pointees = sites.pointees_of(*sites.pointers(0, onward=True))
    for depth in range(_POINTER_DEPTH + 1):
        if not len(pointees.call):
            break
        pointees = sites.dereference(pointees) if depth else pointees
        sites.access(Access.READ, sites.rows, pointees)
        sites.access(Access.WEAK_WRITE, sites.rows, rows_at(pointees, ~is_pure[pointees.call]))
