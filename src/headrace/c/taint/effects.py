"""What rules and models make a call do to tainted data.

A pointer is tainted if all that it leads to is, as with the result of `getenv`. So an argument is tainted if its value
is, or the string that it points to.
"""

from collections import defaultdict

import numpy as np

from headrace.c.code import OPEN_ENDED, Op
from headrace.c.dependence.externals import Sites
from headrace.c.dependence.network import Moment, Network, Touch
from headrace.c.models import Model, Term
from headrace.c.taint.rules import Entry, Selector
from headrace.ops.arrays import NONE, Words

_POINTERS_DEEP = 2
"""From a `va_list` to the arguments, and on to their strings."""


def read(sites: Sites, selector: Selector, nodes: Words) -> None:
    """The selected arguments of each call flow into its node."""
    network = sites.network
    slots, call = sites.arguments(selector.position, onward=selector.is_onward)
    sites.statements.add_arguments(nodes[call], slots)
    pointers, call = sites.pointers(selector.position, onward=selector.is_onward)
    spots = network.regions.spots(pointers)
    network.touch(Touch.READ, nodes[call], spots, sites.reach(pointers) if selector.is_behind else 1)
    for _ in range(_POINTERS_DEEP if selector.is_behind else 0):
        spots, which = network.regions.behind(spots)
        call = call[which]
        network.touch(Touch.READ, nodes[call], spots, 1)


def write(sites: Sites, entry: Entry, nodes: Words) -> None:
    """Each call's node flows into its outputs."""
    network = sites.network
    for selector in entry.outputs:
        if selector.kind == "result":
            network.local.add(nodes, sites.rows)
            network.local.add(nodes, sites.statements.upper[sites.rows])
        elif selector.kind == "arg":
            pointers, call = sites.pointers(selector.position, onward=selector.is_onward)
            spots, sizes = network.regions.spots(pointers), np.ones(len(call), np.int64)
            replaces = entry.replaces & sites.is_certain[call] & (not selector.is_behind)
            how = np.where(replaces, Touch.REPLACE, Touch.ADD)
            if selector.is_behind:
                spots, which = network.regions.behind(spots)
                call, sizes, how = call[which], sizes[which], how[which]
            elif entry.size:
                sizes = sites.constant(entry.size.position, call)
                how[sizes == 0] = Touch.ADD
                sizes = np.where(sizes > 0, sizes, sites.reach(pointers))
            network.touch(how, nodes[call], spots, sizes, Moment.AFTER)


def sanitize(sites: Sites, entry: Entry) -> Words:
    """Gives nodes that all of the outputs' taint goes through, so that blocking them cleans the outputs."""
    sites = sites.only_certain()
    network, values, found = sites.network, sites.network.values, [np.empty(0, np.uint32)]
    for selector in entry.outputs:
        if selector.kind == "result":
            found += [sites.rows, sites.statements.upper[sites.rows]]
            spots, rows = network.regions.spots(sites.rows), sites.rows
        else:
            pointers, call = sites.pointers(selector.position, onward=selector.is_onward)
            spots, rows = network.regions.spots(pointers), sites.rows[call]
            # A checked variable is clean from here on.
            slots, call = sites.arguments(selector.position, onward=selector.is_onward)
            used = network.uses.used[slots]
            loads, at = used[values.op[used] == Op.LOAD], sites.rows[call[values.op[used] == Op.LOAD]]
            is_plain = network.uses.is_variable[values.operand(loads, 0)]
            loads, at = loads[is_plain], at[is_plain]
            found.append(network.relays(values.function[at], at))
            network.local.add(loads, found[-1])
            network.assign(Moment.LAST, at, values.operand(loads, 0), found[-1], True)
        found.append(network.relays(values.function[rows], rows))
        network.touch(Touch.READ, found[-1], spots, 1, Moment.CHECK)
        network.touch(Touch.CLEAN, found[-1], spots, 1, Moment.LAST)
    return np.concatenate(found)


class Followers:
    """Taint goes wherever a model sends a pointer, and along its copies."""

    def __init__(self, network: Network) -> None:
        self._hidden: dict[object, Words] = defaultdict(lambda: network.relays([NONE]))

    def add(self, sites: Sites, model: Model | None) -> None:
        network, rows = sites.network, sites.rows
        if model is None:
            read(sites, Selector("arg", is_onward=True), rows)
            network.local.add(rows, sites.statements.upper[rows])
            return
        is_intrinsic = np.array(
            [network.functions.symbols[each].startswith("llvm.") for each in sites.callees], np.bool_
        )
        slots, call = sites.arguments(0, onward=True)
        computes = is_intrinsic[call] & (network.values.size[rows[call]] > 0)
        sites.statements.add_arguments(rows[call[computes]], slots[computes])
        for effect in model:
            match effect.operator, effect.operands:
                case "result", (value,):
                    self._flow(sites, value, rows)
                case "hidden", (value,):
                    self._flow(sites, value, nodes := network.statements(rows))
                    network.jumps.add(nodes, self._hidden[effect.name])
                case "store", (pointer, value):
                    self._flow(sites, value, nodes := network.statements(rows))
                    spots, _, call = sites.memory(pointer)
                    network.touch(Touch.ADD, nodes[call], spots, 1)
                case "copy", (target, source, *size):
                    carriers, call = sites.add_copy(target, source, *size)
                    self._flow(sites, source, nodes := network.statements(rows))
                    network.local.add(nodes[call], carriers)

    def _flow(self, sites: Sites, term: Term, nodes: Words) -> None:
        match term.operator:
            case "arg":
                slots, call = sites.arguments(int(term.name))
                sites.statements.add_arguments(nodes[call], slots)
            case "hidden":
                sites.network.jumps.add(self._hidden[term.name], nodes)
            case "inside":
                self._flow(sites, term.operands[0], nodes)
            case "load" | "contents":
                spots, _, call = sites.memory(term.operands[0])
                sites.network.touch(Touch.READ, nodes[call], spots, 1 if term.operator == "load" else OPEN_ENDED)
