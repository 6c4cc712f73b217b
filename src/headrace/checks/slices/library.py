"""What a slice takes external functions to do: all that a call writes depends on all that it reads."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from headrace.llvm.code import OPEN_ENDED, Op
from headrace.llvm.symbols import spellings
from headrace.memory.calls import Calls
from headrace.memory.dependence.accesses import Access, AccessLog
from headrace.memory.dependence.externals import Sites, external_sites
from headrace.memory.dependence.graph import GraphBuilder
from headrace.memory.dependence.leaving import calls_to
from headrace.memory.dependence.regions import Regions
from headrace.memory.models import Model, Models, Term
from headrace.ops.arrays import NONE, Mask, Words

_POINTERS_DEEP = 2
"""An external function is taken to read this far behind its arguments, as `vprintf` does through its list."""
_FILLS = ("memset", "llvm.memset")
_SETTINGS = (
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
    names = [set(spellings(symbol)) for symbol in regions.uses.code.functions.symbols]

    def named(wanted: tuple[str, ...]) -> Mask:
        return (
            np.array([not each.isdisjoint(wanted) for each in names], np.bool_)
            & ~regions.uses.code.functions.is_defined
        )

    is_fill = named(_FILLS)
    hidden: dict[object, Words] = defaultdict(lambda: graph.global_nodes())
    for model, sites in external_sites(graph, accesses, regions, calls, models):
        _add_arguments(sites)
        if model is None:
            _touch_behind(sites, Access.READ, Access.WEAK_WRITE)
            continue
        fills = is_fill[sites.callees] & sites.is_certain
        _add_fills(sites[fills])
        _add_modelled(sites[~fills], model)
        for effect in model:
            if effect.operator == "hidden":
                graph.context_insensitive.add(sites.rows, hidden[effect.name])
            for name in _hidden_in(effect.operands):
                graph.context_insensitive.add(hidden[name], sites.rows)
    for setters, getters in _SETTINGS:
        hub = graph.global_nodes()
        graph.context_insensitive.add(calls_to(calls, named(setters)), hub)
        graph.context_insensitive.add(hub, calls_to(calls, named(getters)))


def _hidden_in(terms: tuple[Term, ...]) -> Iterator[object]:
    for term in terms:
        if term.operator == "hidden":
            yield term.name
        yield from _hidden_in(term.operands)


def _add_arguments(sites: Sites) -> None:
    rows, (slots, call) = sites.rows, sites.arguments(0, onward=True)
    sites.graph.add_operands(rows[call], slots)
    sites.graph.add_operands(rows, sites.uses.values.operands.starts[rows])
    sites.graph.local.add(rows, sites.graph.upper[rows])


def _add_fills(sites: Sites) -> None:
    """`memset` reads nothing, and replaces what it certainly covers."""
    pointers, call = sites.pointers(0)
    sizes = sites.constant(2, call)
    how, reach = np.where(sizes > 0, Access.WRITE, Access.WEAK_WRITE), np.where(sizes > 0, sizes, sites.reach(pointers))
    sites.accesses.add(how, sites.rows[call], sites.regions.addresses(pointers), reach)


def _add_modelled(sites: Sites, model: Model) -> None:
    rows = sites.rows
    if model == (Term("write", (Term("rest"),)),):
        _add_scans(sites)
        return
    for effect in model:
        if effect.operator == "copy":
            carriers, call = sites.add_copy(*effect.operands)
            sites.graph.local.add(rows[call], carriers)
        elif effect.operator in ("write", "store"):
            addresses, reach, call = sites.memory(effect.operands[0])
            sites.accesses.add(Access.WEAK_WRITE, rows[call], addresses, reach)
    if {effect.operator for effect in model} - {"result"} != {"copy"}:
        _touch_behind(sites, Access.READ)


def _add_scans(sites: Sites) -> None:
    """`scanf` does not read its targets, and given the address of a member, it fills no other."""
    values = sites.uses.values
    fixed = sites.uses.code.functions.parameter_count[sites.callees]
    targets, call = sites.pointers(fixed, onward=True)
    is_member = (values.op[targets] == Op.ADDRESS) & (values.field[targets] != NONE)
    sites.accesses.add(
        Access.WEAK_WRITE, sites.rows[call], sites.regions.addresses(targets), np.where(is_member, 1, OPEN_ENDED)
    )
    for position in range(int(fixed.max(initial=0))):
        pointers, call = sites.pointers(position)
        pointers, call = pointers[position < fixed[call]], call[position < fixed[call]]
        sites.accesses.add(Access.READ, sites.rows[call], sites.regions.addresses(pointers), sites.reach(pointers))


def _touch_behind(sites: Sites, *kinds: Access) -> None:
    """Touches all that the arguments lead to."""
    pointers, call = sites.pointers(0, onward=True)
    addresses, reach = sites.regions.addresses(pointers), sites.reach(pointers)
    for _ in range(_POINTERS_DEEP + 1):
        for how in kinds:
            sites.accesses.add(how, sites.rows[call], addresses, reach)
        addresses, which = sites.regions.dereference(addresses)
        call, reach = call[which], np.full(len(which), OPEN_ENDED)
