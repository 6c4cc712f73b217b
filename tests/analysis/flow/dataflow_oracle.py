"""The data-flow analyses by their definitions: searches along paths, with plain sets.

A function is a node count, (source, target) edges, and (row, node, variable, is_write) accesses in order.
"""

from collections import defaultdict
from typing import NamedTuple


class Function(NamedTuple):
    node_count: int
    edges: list
    accesses: list

    def neighbours(self, backward=False):
        neighbours = defaultdict(list)
        for source, target in self.edges:
            neighbours[target if backward else source].append(source if backward else target)
        return neighbours

    def by_variable(self):
        """For each variable and node, the (row, is_write) accesses."""
        found = defaultdict(dict)
        for row, node, variable, is_write in self.accesses:
            found[variable].setdefault(node, []).append((row, is_write))
        return found

    def empty_sides(self):
        return [set() for _ in range(self.node_count)], [set() for _ in range(self.node_count)]


def entered(neighbours, starts, stops):
    """The nodes that paths from `starts` enter, if they never leave one of `stops`."""
    seen = set(starts)
    pending = list(seen)
    while pending:
        node = pending.pop()
        if node not in stops:
            fresh = set(neighbours[node]) - seen
            seen |= fresh
            pending += fresh
    return seen


def writers(by_node):
    return {node for node, own in by_node.items() if any(is_write for _, is_write in own)}


def reads_before_a_write(own):
    for row, is_write in own:
        if is_write:
            return
        yield row


def liveness(function):
    on_entry, on_exit = function.empty_sides()
    predecessors = function.neighbours(backward=True)
    for variable, by_node in function.by_variable().items():
        readers, stops = {node for node, own in by_node.items() if not own[0][1]}, writers(by_node)
        left = entered(predecessors, [source for node in readers for source in predecessors[node]], stops)
        for node in left:
            on_exit[node].add(variable)
        for node in readers | left - stops:
            on_entry[node].add(variable)
    return on_entry, on_exit


def definitions(function):
    """The writes at each entry and exit, and the (write, read) pairs."""
    (on_entry, on_exit), chains = function.empty_sides(), set()
    successors = function.neighbours()
    for by_node in function.by_variable().values():
        stops = writers(by_node)
        for node, own in by_node.items():
            for place, (row, is_write) in enumerate(own):
                if not is_write:
                    continue
                chains |= {(row, read) for read in reads_before_a_write(own[place + 1 :])}
                if any(later for _, later in own[place + 1 :]):
                    continue
                on_exit[node].add(row)
                for reached in entered(successors, successors[node], stops):
                    on_entry[reached].add(row)
                    chains |= {(row, read) for read in reads_before_a_write(by_node.get(reached, ()))}
                    if reached not in stops:
                        on_exit[reached].add(row)
    return on_entry, on_exit, chains


def initialization(function):
    """The variables at each entry and exit, and the reads that a path reaches with no write."""
    (on_entry, on_exit), early_reads = function.empty_sides(), set()
    successors, accesses = function.neighbours(), function.by_variable()
    for variable in range(max(accesses, default=-1) + 1):
        stops = writers(accesses[variable])
        unset = entered(successors, [0], stops)
        for node in range(function.node_count):
            if node in unset:
                early_reads.update(reads_before_a_write(accesses[variable].get(node, ())))
            else:
                on_entry[node].add(variable)
            if node in stops or node not in unset:
                on_exit[node].add(variable)
    return on_entry, on_exit, early_reads


def functions_of(batch, accesses):
    starts, functions, graph_of = batch.node_starts.tolist(), [], []
    for index in range(len(batch)):
        graph = batch[index]
        edges = [(node, target) for node in range(graph.node_count) for target in graph.successors(node).tolist()]
        functions.append(Function(graph.node_count, edges, []))
        graph_of += [index] * graph.node_count
    for row, (node, variable, is_write) in enumerate(
        zip(accesses.node, accesses.variable, accesses.is_write, strict=True)
    ):
        graph = graph_of[node]
        functions[graph].accesses.append((row, int(node) - starts[graph], int(variable), bool(is_write)))
    return functions


def expected(batch, accesses):
    """Every result for a whole batch, by name, as `observed` gives them."""
    found = defaultdict(list)
    for function in functions_of(batch, accesses):
        (*reaching, chains), (*initialized, early_reads) = definitions(function), initialization(function)
        for name, sides in {"live": liveness(function), "reaching": reaching, "initialized": initialized}.items():
            found[name] += [(sorted(entry), sorted(exit)) for entry, exit in zip(*sides, strict=True)]
        read = {write for write, _ in chains}
        found["chains"] += map(list, chains)
        found["dead writes"] += [row for row, _, _, is_write in function.accesses if is_write and row not in read]
        found["early reads"] += early_reads
    lists = {name: sorted(found[name]) for name in ("chains", "dead writes", "early reads")}
    return {name: found[name] for name in ("live", "reaching", "initialized")} | lists
