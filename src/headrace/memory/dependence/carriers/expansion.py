"""Puts the flow of pointers into the dependence graph, with a node for each pointer in each state that matters."""

from typing import NamedTuple

import numpy as np

from headrace.memory.dependence.carriers.containers import Cargo
from headrace.memory.dependence.carriers.pointer_flow import Links, PointerFlow, Role
from headrace.memory.dependence.carriers.states import STATES, Link, State, Transition, Way, transitions, turns
from headrace.memory.dependence.graph import GraphBuilder
from headrace.ops.arrays import NONE, Mask, Words, mask_of, where
from headrace.ops.relations import group, reachable
from headrace.ops.tables import Table, rows_at


class _Edges(NamedTuple):
    source: Words
    target: Words
    site: Words
    is_return: Words
    is_borrowed: Words


class Expanded(NamedTuple):
    """The nodes that the dependence graph gained."""

    first: int
    facts: Words
    """One for each node from the `first` on, in ascending order."""
    borrowed: Words
    """Further nodes, where a write goes back through an owner to a buffer that it only borrowed."""

    def nodes_of(self, facts: Words) -> Words:
        """`NONE` for a fact that lies between no input and output."""
        places = self.facts.searchsorted(facts)
        return np.where(places != self.facts.searchsorted(facts, "right"), places + self.first, NONE).astype(np.uint32)


class Expansion:
    """A *fact* is a pointer in a state."""

    def __init__(self, flow: PointerFlow, is_open: Mask) -> None:
        """Only the open nodes may lead straight to flow-insensitive data."""
        self._flow, self._is_open = flow, is_open
        links = flow.links.rows
        is_linked = mask_of(np.append(links.source, links.target), flow.nodes.count)
        role, cargo = flow.nodes.rows.role, flow.nodes.rows.cargo
        self._pointers = where(is_linked | (role != Role.VALUE) & (role < Role.PLACE) & (cargo != 0))
        self._number = np.full(flow.nodes.count, NONE, np.uint32)
        self._number[self._pointers] = np.arange(len(self._pointers))

    def facts(self, state: State, nodes: Words) -> Words:
        """`NONE` for a pointer that comes from nowhere and goes nowhere."""
        number = self._number[nodes]
        return np.where(number == NONE, number, number + np.uint32(STATES.index(state) * len(self._pointers)))

    def split(self, facts: Words) -> tuple[Words, Words]:
        """The index of each one's state, and its node."""
        state, number = np.divmod(facts, np.uint32(max(len(self._pointers), 1)))
        return state, self._pointers[number]

    def roles(self, facts: Words) -> Words:
        """An overlay is one only for text."""
        (state, node), flow = self.split(facts), self._flow
        role, is_text = flow.nodes.rows.role[node], np.array([each.needs == Cargo.TEXT for each in STATES])[state]
        plain = where((role == Role.OVERLAY) & ~is_text)
        role[plain] = np.where(flow.is_fetched[node[plain]], Role.LOAD, Role.VALUE)
        return role

    def add_to(self, graph: GraphBuilder, inputs: Words, outputs: Words) -> Expanded:
        """Adds the facts that lie between these."""
        edges, total, nodes = self._all_edges(), len(STATES) * len(self._pointers), self._flow.nodes.rows
        is_kept = reachable(group(total, edges.source, edges.target), inputs[inputs != NONE])
        edges = rows_at(edges, is_kept[edges.source])
        is_kept &= reachable(group(total, edges.target, edges.source), outputs[outputs != NONE])
        edges, (state, node) = rows_at(edges, is_kept[edges.target]), self.split(kept := where(is_kept))

        is_sought = np.array([each.way is Way.SOUGHT for each in STATES])[state]
        is_shown = (self.roles(kept) != Role.VALUE) & (nodes.at[node] != NONE) & ~is_sought
        first, node_of = graph.nodes.count, np.empty(total, np.uint32)
        node_of[kept] = graph.nodes.add(nodes.function[node], nodes.at[node], is_shown)
        source, target, is_borrowed = node_of[edges.source], node_of[edges.target], edges.is_borrowed != 0
        borrowed = graph.function_nodes(graph.nodes.rows.function[source[is_borrowed]])
        graph.add_edges(source[is_borrowed], borrowed, NONE, False)
        source[is_borrowed] = borrowed
        graph.add_edges(source, target, edges.site, edges.is_return != 0)
        return Expanded(first, kept, borrowed)

    def _all_edges(self) -> _Edges:
        nodes, links, edges = self._flow.nodes.rows, self._flow.links.rows, Table(_Edges)
        for kind in Link:
            chosen = rows_at(links, links.kind == kind)
            for each in transitions(kind):
                edges.add(*self._edges_of(each, chosen))
        own = self._pointers[nodes.role[self._pointers] != Role.PLACES]
        itself = Links(own, own, own, nodes.cargo[own], np.full_like(own, NONE), np.zeros_like(own))
        for each in turns():
            edges.add(*self._edges_of(each, itself))
        return edges.rows

    def _edges_of(self, rule: Transition, links: Links) -> _Edges:
        # Of a container and a pointer in it, the link has the cargo of the latter.
        is_kept = links.cargo & min(rule.before, rule.after, key=lambda state: state.depth).needs != 0
        source, target = (links.target, links.source) if rule.is_backward else (links.source, links.target)
        for state, nodes in (rule.before, source), (rule.after, target):
            is_kept = is_kept & self._is_open[nodes] if state.depth == 0 else is_kept
        kept = where(is_kept)
        ends = self.facts(rule.before, source[kept]), self.facts(rule.after, target[kept])
        is_return = links.is_return[kept] ^ np.uint32(rule.is_backward)
        return _Edges(*ends, links.site[kept], is_return, np.full_like(kept, rule.is_borrowed))
