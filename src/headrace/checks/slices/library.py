"""What a slice takes external functions to do: all that a call writes depends on all that it reads."""

from collections import defaultdict

import numpy as np

from headrace.llvm.code import OPEN_ENDED, Op
from headrace.memory.calls import Calls
from headrace.memory.dependence.accesses import Access, AccessLog
from headrace.memory.dependence.externals import Pointees, Sites, external_sites, reach
from headrace.memory.dependence.graph import GraphBuilder
from headrace.memory.dependence.non_returning import calls_to
from headrace.memory.dependence.regions import Regions
from headrace.memory.effects import REST, Assign, Copy, Model, Root, Store, Write, argument, paths_used, without_result
from headrace.memory.models import Models
from headrace.ops.arrays import NONE, Words

_POINTER_DEPTH = 2
"""An external function is taken to follow this many pointers from its arguments, as `vprintf` does in its list."""
_FILLS = ("memset", "llvm.memset")
_LIBRARY_STATE = (
    (("srand", "srandom"), ("rand", "random")),
    (("srand48",), ("drand48", "lrand48", "mrand48")),
    (("setenv", "unsetenv", "putenv", "clearenv"), ("getenv", "secure_getenv")),
    (
        ("fseek", "fseeko", "fsetpos", "rewind", "ungetc"),
        ("getc", "fgetc", "getchar", "fgets", "fread", "fscanf", "scanf", "getline", "getdelim", "ftell", "ftello"),
    ),
    (("lseek",), ("read", "readv")),
)
"""Functions that set some state of the library, and those whose results it decides. Models only know of pointers."""


def add_library(graph: GraphBuilder, accesses: AccessLog, regions: Regions, calls: Calls, models: Models) -> None:
    functions = regions.uses.code.functions
    is_fill = functions.named(*_FILLS)
    hidden: dict[str, Words] = defaultdict(graph.global_nodes)
    for model, sites in external_sites(graph, accesses, regions, calls, models):
        _add_arguments(sites)
        if model is None:
            _access_all_reachable(sites, Access.READ, Access.WEAK_WRITE)
        elif model == (Write(REST),):
            _add_scans(sites)
        else:
            fills = is_fill[sites.callees] & sites.is_certain
            if fills.any():
                _add_fills(sites[fills])
            _add_effects(sites[~fills], model, hidden)
    for setters, getters in _LIBRARY_STATE:
        is_setter, is_getter = (functions.named(*names) & ~functions.is_defined for names in (setters, getters))
        graph.add_all_to_all(calls_to(calls, is_setter), calls_to(calls, is_getter))


def _add_arguments(sites: Sites) -> None:
    rows, (slots, call) = sites.rows, sites.arguments(0, onward=True)
    sites.graph.add_operands(rows[call], slots)
    sites.graph.add_operands(rows, sites.uses.values.operands.starts[rows])
    sites.graph.local.add(rows, sites.graph.upper[rows])


def _add_fills(sites: Sites) -> None:
    """`memset` reads nothing, and replaces what it certainly covers."""
    pointers, call = sites.pointers(0)
    sizes = sites.constant(2, call)
    how = np.where(sizes > 0, Access.WRITE, Access.WEAK_WRITE)
    sizes = np.where(sizes > 0, sizes, reach(sites.uses.values, pointers))
    sites.accesses.add(how, sites.rows[call], sites.regions.addresses(pointers), sizes)


def _add_effects(sites: Sites, model: Model, hidden: dict[str, Words]) -> None:
    graph, rows = sites.graph, sites.rows
    for effect in model:
        match effect:
            case Copy():
                nodes, call = sites.add_copy(effect)
                graph.local.add(rows[call], nodes)
            case Store(pointer) | Write(pointer):
                sites.access(Access.WEAK_WRITE, rows, sites.pointees(pointer))
            case Assign(target) if target.root is Root.HIDDEN:
                graph.context_insensitive.add(rows, hidden[target.name])
        for path in paths_used(effect):
            if path.root is Root.HIDDEN:
                graph.context_insensitive.add(hidden[path.name], rows)
    # A model does not say what the function reads, unless all that it does is copy.
    if set(map(type, without_result(model))) != {Copy}:
        _access_all_reachable(sites, Access.READ)


def _add_scans(sites: Sites) -> None:
    """`scanf` does not read its targets, and given the address of a member, it fills no other."""
    values, fixed_count = sites.uses.values, sites.fixed_count
    targets, call = sites.pointers(fixed_count, onward=True)
    is_member = (values.op[targets] == Op.ADDRESS) & (values.field[targets] != NONE)
    written = Pointees(sites.regions.addresses(targets), np.where(is_member, 1, OPEN_ENDED), call)
    sites.access(Access.WEAK_WRITE, sites.rows, written)
    for position in range(int(fixed_count.max(initial=0))):
        having = sites[position < fixed_count]
        having.access(Access.READ, having.rows, having.pointees(argument(position)))


def _access_all_reachable(sites: Sites, *kinds: Access) -> None:
    """Accesses all that the arguments lead to."""
    pointees = sites.pointees_of(*sites.pointers(0, onward=True))
    for depth in range(_POINTER_DEPTH + 1):
        if not len(pointees.call):
            break
        pointees = sites.dereference(pointees) if depth else pointees
        for kind in kinds:
            sites.access(kind, sites.rows, pointees)
