"""The tabulation algorithm of Reps, Horwitz and Sagiv over plain sets, and random programs to run it on."""

import random
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import pairwise

OUTSIDE = None
"""The start of a path edge that no call led to. Such a path may return to any caller."""


@dataclass
class Program:
    procedure: list = field(default_factory=list)
    local: list = field(default_factory=list)
    calls: list = field(default_factory=list)
    returns: list = field(default_factory=list)
    jumps: list = field(default_factory=list)

    def add_nodes(self, procedure, count):
        self.procedure += [procedure] * count
        return range(len(self.procedure) - count, len(self.procedure))


def _by_source(edges, blocked):
    leaving = defaultdict(list)
    for source, target, *site in edges:
        if target not in blocked:
            leaving[source].append((target, *site) if site else target)
    return leaving


class Tabulation:
    def __init__(self, program, blocked=()):
        self.blocked = set(blocked)
        self.local, self.calls, self.returns, self.jumps = (
            _by_source(edges, self.blocked) for edges in (program.local, program.calls, program.returns, program.jumps)
        )

    def tabulate(self, sources):
        """The path edges, as (entry of the procedure, node), and the summary edges of each call node."""
        path_edges, summary_edges, work = set(), defaultdict(set), []
        starts_at, callers, exits = defaultdict(set), defaultdict(set), defaultdict(set)

        def propagate(start, node):
            if (start, node) not in path_edges:
                path_edges.add((start, node))
                starts_at[node].add(start)
                work.append((start, node))

        def connect(call_node, site, exit_node):
            for target, return_site in self.returns[exit_node]:
                if return_site == site and target not in summary_edges[call_node]:
                    summary_edges[call_node].add(target)
                    for start in list(starts_at[call_node]):
                        propagate(start, target)

        for source in set(sources) - self.blocked:
            propagate(OUTSIDE, source)
        while work:
            start, node = work.pop()
            for target in [*self.local[node], *summary_edges[node]]:
                propagate(start, target)
            for target in self.jumps[node]:
                propagate(OUTSIDE, target)
            for entry, site in self.calls[node]:
                propagate(entry, entry)
                callers[entry].add((node, site))
                for exit_node in exits[entry]:
                    connect(node, site, exit_node)
            if start is OUTSIDE:
                for target, _ in self.returns[node]:
                    propagate(OUTSIDE, target)
            elif self.returns[node]:
                exits[start].add(node)
                for call_node, site in callers[start]:
                    connect(call_node, site, node)
        return path_edges, summary_edges

    def reached(self, source):
        return {node for _, node in self.tabulate([source])[0]}

    def distances(self, sources):
        """The fewest moves to each node, where a call that returns counts as one."""
        summary_edges = self.tabulate(sources)[1]
        found, seen, distance = {}, set(), 0
        states = {(source, False) for source in set(sources) - self.blocked}
        while states:
            seen |= states
            following = set()
            for node, is_in_call in states:
                found.setdefault(node, distance)
                following |= {(target, is_in_call) for target in [*self.local[node], *summary_edges[node]]}
                following |= {(entry, True) for entry, _ in self.calls[node]}
                following |= {(target, False) for target in self.jumps[node]}
                following |= {(target, False) for target, _ in self.returns[node] if not is_in_call}
            states, distance = following - seen, distance + 1
        return found


def random_program(seed, procedures=8, size=9, jumps=1):
    """Any procedure may call any, itself included, and a site may have several callees, arguments and results."""
    rng, program = random.Random(seed), Program()
    names = rng.sample(range(3 * procedures), procedures)
    bodies = [program.add_nodes(name, rng.randint(1, size)) for name in names]
    entries, exits = (
        [rng.sample(body, rng.randint(1, max(1, len(body) // 3))) for body in bodies] for _ in ("entries", "exits")
    )
    sites = iter(rng.sample(range(10 * procedures), 3 * procedures))
    for body in bodies:
        program.local += [(rng.choice(body), rng.choice(body)) for _ in range(rng.randint(len(body) // 2, len(body)))]
        for _ in range(rng.randint(0, 3)):
            site = next(sites)
            for callee in rng.choices(range(procedures), k=rng.choice([1, 1, 1, 3])):
                program.calls += [(rng.choice(body), node, site) for node in entries[callee] if rng.random() < 0.8]
                program.returns += [(node, rng.choice(body), site) for node in exits[callee] if rng.random() < 0.8]
    count = len(program.procedure)
    program.jumps = [(rng.randrange(count), rng.randrange(count)) for _ in range(rng.randint(0, jumps))]

    # A procedure's nodes need not be next to each other.
    new = rng.sample(range(count), count)
    relations = program.local, program.calls, program.returns, program.jumps
    return Program(
        [name for _, name in sorted(zip(new, program.procedure, strict=True))],
        *([(new[source], new[target], *site) for source, target, *site in edges] for edges in relations),
    )


def nest(depth, calls_in_a_row):
    """Each procedure passes its fact through that many calls of the next. The outermost has the first nodes."""
    program = Program()
    bodies = [program.add_nodes(level, calls_in_a_row + 1) for level in range(depth + 1)]
    for body, callee in pairwise(bodies):
        for node in body[:-1]:
            program.calls.append((node, callee[0], node))
            program.returns.append((callee[-1], node + 1, node))
    program.local.append((bodies[-1][0], bodies[-1][-1]))
    return program
