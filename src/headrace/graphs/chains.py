"""Answers a few gen/kill questions about many bits, without a row for every node.

Straight-line chains of nodes are collapsed. A question that an earlier event in its own chain settles needs no solving,
and a bit that has only such questions, as most temporaries do, never enters a matrix.
"""

import numpy as np

from headrace import lang as hr
from headrace.graphs.graph import Direction, PackedGraphs
from headrace.graphs.matrix import BitMatrix
from headrace.graphs.shards import Bits, Relation, shards
from headrace.graphs.solver import propagate
from headrace.ops.arrays import Mask, Words
from headrace.ops.relations import Lists, group, select

# The outcome of walking a chain, for each query, gen and kill. All but the settled ones go to the solver.
_SETTLED, _OPEN_QUERY, _LAST_GEN, _LAST_KILL = range(4)


@hr.kernel
def _number_chains(
    order: hr.In[hr.u32],
    successors: Lists,
    predecessors: Lists,
    chain_of: hr.Out[hr.u32],
    chains_before: hr.Out[hr.u32],
    is_link: hr.Out[hr.u8],
) -> None:
    """One invocation numbers all chains. In reverse postorder, a chain's nodes follow one another."""
    count = 0
    for position in range(len(order)):
        node, previous = order[position], order[max(position, 1) - 1]
        entry = predecessors.starts[node]
        chains_before[position] = count
        if (
            position != 0
            and predecessors.starts[node + 1] - entry == 1
            and predecessors.values[entry] == previous
            and successors.starts[previous + 1] - successors.starts[previous] == 1
        ):
            is_link[node] = 1
        else:
            count += 1
        chain_of[node] = count - 1
    chains_before[len(order)] = count


def collapse(graphs: PackedGraphs) -> tuple[PackedGraphs, Words]:
    """The graphs of chains, and the chain of each node."""
    count, host = graphs.node_count, hr.device("cpu")
    chain_of, chains_before = np.empty(count, np.uint32), np.empty(count + 1, np.uint32)
    is_link = np.zeros(count, np.bool_)
    successors, predecessors = (graphs.resident_lists(direction, host) for direction in Direction)
    _number_chains.launch(
        graphs.ordering.nodes, successors, predecessors, chain_of, chains_before, is_link, threads=1, device=host
    )
    between = select(graphs.edges, ~is_link.take(graphs.targets))
    return PackedGraphs(chains_before[graphs.node_starts], chain_of.take(between)), chain_of


@hr.struct
class _Items:
    """Queries, then gens, then kills, listed per node in that order."""

    starts: hr.In[hr.u32]
    numbers: hr.In[hr.u32]
    atoms: hr.In[hr.u32]
    first_gen: hr.u32
    first_kill: hr.u32


@hr.struct
class _Atoms:
    latest_chain: hr.Out[hr.u32]
    """One more than the chain of the atom's latest event."""
    latest_slot: hr.Out[hr.u32]
    is_open: hr.Out[hr.u8]


@hr.kernel
def _settle_within_chains(
    node_starts: hr.In[hr.u32],
    order: hr.In[hr.u32],
    chain_of: hr.In[hr.u32],
    items: _Items,
    atoms: _Atoms,
    outcomes: hr.Out[hr.u8],
    answers: hr.Out[hr.u8],
) -> None:
    """One invocation walks one graph, chain by chain."""
    for position in range(node_starts[hr.global_id()], node_starts[hr.global_id() + 1]):
        node = order[position]
        for slot in range(items.starts[node], items.starts[node + 1]):
            item = items.numbers[slot]
            atom = items.atoms[item]
            in_chain = atoms.latest_chain[atom] == chain_of[node] + 1
            if item >= items.first_gen:
                if in_chain:
                    outcomes[atoms.latest_slot[atom]] = _SETTLED
                outcomes[slot] = _LAST_GEN if item < items.first_kill else _LAST_KILL
                atoms.latest_chain[atom], atoms.latest_slot[atom] = chain_of[node] + 1, slot
            elif in_chain:
                answers[item] = hr.u32(outcomes[atoms.latest_slot[atom]] == _LAST_GEN)
            else:
                outcomes[slot] = _OPEN_QUERY
                atoms.is_open[atom] = 1


def may_hold_on_entry(
    graphs: PackedGraphs, atom_starts: Words, queries: Relation, *, gen: Relation, kill: Relation, device: hr.Device
) -> Mask:
    """For each (atom, node), whether some path into the node meets a gen last. At one node, a kill overrides a gen."""
    chains, chain_of = collapse(graphs)
    atoms, nodes = map(np.concatenate, zip(queries, gen, kill, strict=True))
    query_count, gen_count = (len(own) for own, _ in (queries, gen))
    listed, atom_count = group(graphs.node_count, nodes), int(atom_starts[-1])
    items = _Items(listed.starts, listed.values, atoms, query_count, query_count + gen_count)
    is_open = np.zeros(atom_count, np.bool_)
    state = _Atoms(np.zeros(atom_count, np.uint32), np.empty(atom_count, np.uint32), is_open)
    outcomes, answers = np.zeros(len(atoms), np.uint8), np.zeros(query_count, np.bool_)
    walked = (graphs.node_starts, graphs.ordering.nodes, chain_of, items, state, outcomes, answers)
    _settle_within_chains.launch(*walked, threads=graphs.graph_count, device="cpu")

    def left_over(outcome: int) -> tuple[Words, Relation]:
        numbers = listed.values.take(np.flatnonzero(outcomes == outcome))
        numbers = numbers.compress(is_open.take(atoms.take(numbers)))
        return numbers, (atoms.take(numbers), chain_of.take(nodes.take(numbers)))

    (asked, open_queries), (_, last_gens), (_, last_kills) = map(left_over, (_OPEN_QUERY, _LAST_GEN, _LAST_KILL))
    for shard in shards(chains, Bits.choose(atom_starts, is_open), device):
        on_exit = propagate(BitMatrix(shard, last_gens), Direction.FORWARD, kill=BitMatrix(shard, last_kills))
        answers[asked[on_exit.flows_into(open_queries, Direction.FORWARD)]] = True
    return answers
