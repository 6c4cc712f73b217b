"""What a call of an external function does to tainted data when no rule says so."""

from collections import defaultdict

import numpy as np

from headrace.checks.taint.effects import Arguments, read
from headrace.checks.taint.rules import Selector
from headrace.llvm.code import OPEN_ENDED
from headrace.memory.dependence.externals import Sites
from headrace.memory.dependence.network import Network, Touch
from headrace.memory.models import Model, Term
from headrace.ops.arrays import NONE, Words


class Followers:
    """Taint goes wherever a model sends a pointer, and along its copies."""

    def __init__(self, network: Network) -> None:
        self._hidden: dict[object, Words] = defaultdict(lambda: network.relays([NONE]))

    def add(self, sites: Sites, model: Model | None) -> None:
        network, rows = sites.network, sites.rows
        if model is None:
            given = Arguments.of(sites, Selector("arg", is_onward=True))
            read(sites, given, rows[given.call])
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
            case "call":
                # What a callback returns arrives as the result of the call that set it off.
                sites.network.local.add(sites.rows, nodes)
            case "inside":
                self._flow(sites, term.operands[0], nodes)
            case "load" | "contents":
                spots, _, call = sites.memory(term.operands[0])
                sites.network.touch(Touch.READ, nodes[call], spots, 1 if term.operator == "load" else OPEN_ENDED)
