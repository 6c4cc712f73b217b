"""Puts the flow of pointers into the dependence graph, with a node for each pointer in each state that matters."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from headrace.memory.dependence.carriers.containers import BOTH, Cargo
from headrace.memory.dependence.carriers.pointer_flow import Links, PointerFlow, Role
from headrace.memory.dependence.carriers.reach import MOST_STATES, States, reached_states
from headrace.memory.dependence.carriers.states import STATES, Link, State, Transition, Way, transitions, turns
from headrace.memory.dependence.graph import GraphBuilder
from headrace.ops.arrays import NONE, Mask, Words, mask_of, where
from headrace.ops.tables import Table, rows_at

_CARGOES = BOTH + 1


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
        held, nodes = self._between(inputs[inputs != NONE], outputs[outputs != NONE]), self._flow.nodes.rows
        edges = Table(_Edges)
        for rules, links in self._links():
            for rule in rules:
                edges.add(*self._edges_of(rule, links, held))
        kept = np.concatenate([self.facts(each, self._pointers[_has(held, each)]) for each in STATES])
        (state, node), (source, target, site, is_return, is_borrowed) = self.split(kept), edges.rows

        is_sought = np.array([each.way is Way.SOUGHT for each in STATES])[state]
        is_shown = (self.roles(kept) != Role.VALUE) & (nodes.at[node] != NONE) & ~is_sought
        first, is_borrowed = graph.nodes.count, is_borrowed != 0
        graph.nodes.add(nodes.function[node], nodes.at[node], is_shown)
        source, target = (kept.searchsorted(each).astype(np.uint32) + np.uint32(first) for each in (source, target))
        borrowed = graph.function_nodes(graph.nodes.rows.function[source[is_borrowed]])
        graph.add_edges(source[is_borrowed], borrowed, NONE, False)
        source[is_borrowed] = borrowed
        graph.add_edges(source, target, site, is_return != 0)
        return Expanded(first, kept, borrowed)

    def _links(self) -> Iterator[tuple[list[Transition], Links]]:
        """Those of each kind with their rules, and then each pointer's link to itself."""
        nodes, links = self._flow.nodes.rows, self._flow.links.rows
        for kind in Link:
            yield list(transitions(kind)), rows_at(links, links.kind == kind)
        own = self._pointers[nodes.role[self._pointers] != Role.PLACES]
        yield list(turns()), Links(own, own, own, nodes.cargo[own], np.full_like(own, NONE), np.zeros_like(own))

    def _between(self, inputs: Words, outputs: Words) -> States:
        """For each pointer, its states on the ways from the one kind of facts to the other."""
        arcs, steps = [], np.zeros((len(Link) + 1, 2, _CARGOES, MOST_STATES, MOST_STATES), np.bool_)
        for kind, (rules, links) in enumerate(self._links()):
            for rule in rules:
                is_moved = np.arange(_CARGOES) & _needs(rule) != 0
                steps[kind, int(rule.is_backward), is_moved, STATES.index(rule.before), STATES.index(rule.after)] = True
            ends = self._number[links.source], self._number[links.target]
            for is_backward in sorted({each.is_backward for each in rules}):
                label = np.uint32((2 * kind + is_backward) * _CARGOES) + links.cargo % _CARGOES
                arcs.append(np.stack([*(ends[::-1] if is_backward else ends), label]))
        deep = np.uint64(sum(1 << number for number, each in enumerate(STATES) if each.depth))
        allowed, every = np.where(self._is_open[self._pointers], ~np.uint64(0), deep), np.hstack(arcs)
        by_label = steps.reshape(-1, MOST_STATES, MOST_STATES)
        reached = reached_states(every, by_label, allowed, self._as_states(inputs))
        return reached_states(every[[1, 0, 2]], by_label.transpose(0, 2, 1).copy(), reached, self._as_states(outputs))

    def _as_states(self, facts: Words) -> States:
        state, number = np.divmod(facts, np.uint32(max(len(self._pointers), 1)))
        states = np.zeros(len(self._pointers), np.uint64)
        np.bitwise_or.at(states, number, np.uint64(1) << state.astype(np.uint64))
        return states

    def _edges_of(self, rule: Transition, links: Links, held: States) -> _Edges:
        source, target = (links.target, links.source) if rule.is_backward else (links.source, links.target)
        kept = where(_has(held[self._number[source]], rule.before) & (links.cargo & _needs(rule) != 0))
        kept = kept[_has(held[self._number[target[kept]]], rule.after)]
        ends = self.facts(rule.before, source[kept]), self.facts(rule.after, target[kept])
        is_return = links.is_return[kept] ^ np.uint32(rule.is_backward)
        return _Edges(*ends, links.site[kept], is_return, np.full_like(kept, rule.is_borrowed))


def _has(held: States, state: State) -> Mask:
    return (held & np.uint64(1 << STATES.index(state))).astype(np.bool_)


def _needs(rule: Transition) -> Cargo:
    """Of a container and a pointer in it, the link has the cargo of the latter."""
    return min(rule.before, rule.after, key=lambda state: state.depth).needs
