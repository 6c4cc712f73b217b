"""What a slice takes external functions to do: all that a call writes depends on all that it reads."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from headrace.llvm.code import OPEN_ENDED, Op
from headrace.llvm.symbols import spellings
from headrace.memory.dependence.externals import Sites, external_sites
from headrace.memory.dependence.leaving import calls_to
from headrace.memory.dependence.network import Touch
from headrace.memory.dependence.statements import Statements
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


def add_library(statements: Statements, models: Models) -> None:
    network = statements.network
    names = [set(spellings(symbol)) for symbol in network.functions.symbols]

    def named(wanted: tuple[str, ...]) -> Mask:
        return np.array([not each.isdisjoint(wanted) for each in names], np.bool_) & ~network.functions.is_defined

    is_fill = named(_FILLS)
    hidden: dict[object, Words] = defaultdict(lambda: network.relays([NONE]))
    for model, sites in external_sites(statements, models):
        _add_arguments(sites)
        if model is None:
            _touch_behind(sites, Touch.READ, Touch.ADD)
            continue
        fills = is_fill[sites.callees] & sites.is_certain
        _add_fills(_some(sites, fills))
        _add_modelled(_some(sites, ~fills), model)
        for effect in model:
            if effect.operator == "hidden":
                network.jumps.add(sites.rows, hidden[effect.name])
            for name in _hidden_in(effect.operands):
                network.jumps.add(hidden[name], sites.rows)
    for setters, getters in _SETTINGS:
        hub = network.relays([NONE])
        network.jumps.add(calls_to(network.calls, named(setters)), hub)
        network.jumps.add(hub, calls_to(network.calls, named(getters)))


def _some(sites: Sites, chosen: Mask) -> Sites:
    return Sites(sites.statements, sites.rows[chosen], sites.callees[chosen], sites.is_certain[chosen])


def _hidden_in(terms: tuple[Term, ...]) -> Iterator[object]:
    for term in terms:
        if term.operator == "hidden":
            yield term.name
        yield from _hidden_in(term.operands)


def _add_arguments(sites: Sites) -> None:
    rows, (slots, call) = sites.rows, sites.arguments(0, onward=True)
    sites.statements.add_arguments(rows[call], slots)
    sites.statements.add_arguments(rows, sites.network.values.operands.starts[rows])
    sites.network.local.add(rows, sites.statements.upper[rows])


def _add_fills(sites: Sites) -> None:
    """`memset` reads nothing, and replaces what it certainly covers."""
    pointers, call = sites.pointers(0)
    sizes = sites.constant(2, call)
    how, reach = np.where(sizes > 0, Touch.WRITE, Touch.ADD), np.where(sizes > 0, sizes, sites.reach(pointers))
    sites.network.touch(how, sites.rows[call], sites.network.regions.spots(pointers), reach)


def _add_modelled(sites: Sites, model: Model) -> None:
    network, rows = sites.network, sites.rows
    if model == (Term("write", (Term("rest"),)),):
        _add_scans(sites)
        return
    for effect in model:
        if effect.operator == "copy":
            carriers, call = sites.add_copy(*effect.operands)
            network.local.add(rows[call], carriers)
        elif effect.operator in ("write", "store"):
            spots, reach, call = sites.memory(effect.operands[0])
            network.touch(Touch.ADD, rows[call], spots, reach)
    if {effect.operator for effect in model} - {"result"} != {"copy"}:
        _touch_behind(sites, Touch.READ)


def _add_scans(sites: Sites) -> None:
    """`scanf` does not read its targets, and given the address of a member, it fills no other."""
    network, values = sites.network, sites.network.values
    fixed = network.functions.parameter_count[sites.callees]
    targets, call = sites.pointers(fixed, onward=True)
    is_member = (values.op[targets] == Op.ADDRESS) & (values.field[targets] != NONE)
    network.touch(Touch.ADD, sites.rows[call], network.regions.spots(targets), np.where(is_member, 1, OPEN_ENDED))
    for position in range(int(fixed.max(initial=0))):
        pointers, call = sites.pointers(position)
        pointers, call = pointers[position < fixed[call]], call[position < fixed[call]]
        network.touch(Touch.READ, sites.rows[call], network.regions.spots(pointers), sites.reach(pointers))


def _touch_behind(sites: Sites, *kinds: Touch) -> None:
    """Touches all that the arguments lead to."""
    network = sites.network
    pointers, call = sites.pointers(0, onward=True)
    spots, reach = network.regions.spots(pointers), sites.reach(pointers)
    for _ in range(_POINTERS_DEEP + 1):
        for how in kinds:
            network.touch(how, sites.rows[call], spots, reach)
        spots, which = network.regions.behind(spots)
        call, reach = call[which], np.full(len(which), OPEN_ENDED)
