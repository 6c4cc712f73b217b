"""What a call of an external function does to tainted data when no rule says so."""

from collections import defaultdict

import numpy as np

from headrace.checks.taint.effects import Arguments, read
from headrace.checks.taint.rules import Selector
from headrace.llvm.code import OPEN_ENDED
from headrace.memory.dependence.accesses import Access
from headrace.memory.dependence.externals import Sites
from headrace.memory.dependence.graph import GraphBuilder
from headrace.memory.models import Model, Term
from headrace.ops.arrays import Words


class Followers:
    """Taint goes wherever a model sends a pointer, and along its copies."""

    def __init__(self, graph: GraphBuilder) -> None:
        self._hidden: dict[object, Words] = defaultdict(lambda: graph.global_nodes())

    def add(self, sites: Sites, model: Model | None) -> None:
        rows = sites.rows
        if model is None:
            given = Arguments.of(sites, Selector("arg", is_onward=True))
            read(sites, given, rows[given.call])
            sites.graph.local.add(rows, sites.graph.upper[rows])
            return
        is_intrinsic = np.array(
            [sites.uses.code.functions.symbols[each].startswith("llvm.") for each in sites.callees], np.bool_
        )
        slots, call = sites.arguments(0, onward=True)
        computes = is_intrinsic[call] & (sites.uses.values.size[rows[call]] > 0)
        sites.graph.add_operands(rows[call[computes]], slots[computes])
        for effect in model:
            match effect.operator, effect.operands:
                case "result", (value,):
                    self._flow(sites, value, rows)
                case "hidden", (value,):
                    self._flow(sites, value, nodes := sites.graph.statement_nodes(rows))
                    sites.graph.context_insensitive.add(nodes, self._hidden[effect.name])
                case "store", (pointer, value):
                    self._flow(sites, value, nodes := sites.graph.statement_nodes(rows))
                    addresses, _, call = sites.memory(pointer)
                    sites.accesses.add(Access.WEAK_WRITE, nodes[call], addresses, 1)
                case "copy", (target, source, *size):
                    carriers, call = sites.add_copy(target, source, *size)
                    self._flow(sites, source, nodes := sites.graph.statement_nodes(rows))
                    sites.graph.local.add(nodes[call], carriers)

    def _flow(self, sites: Sites, term: Term, nodes: Words) -> None:
        match term.operator:
            case "arg":
                slots, call = sites.arguments(int(term.name))
                sites.graph.add_operands(nodes[call], slots)
            case "hidden":
                sites.graph.context_insensitive.add(self._hidden[term.name], nodes)
            case "call":
                # What a callback returns arrives as the result of the call that set it off.
                sites.graph.local.add(sites.rows, nodes)
            case "inside":
                self._flow(sites, term.operands[0], nodes)
            case "load" | "contents":
                addresses, _, call = sites.memory(term.operands[0])
                sites.accesses.add(Access.READ, nodes[call], addresses, 1 if term.operator == "load" else OPEN_ENDED)
