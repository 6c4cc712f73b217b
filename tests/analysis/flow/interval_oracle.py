"""Random integer programs, and an interpreter that records the values of their runs."""

import itertools
import operator
import random

from headrace.analysis.flow.intervals.language import Comparison, Operation, literal
from headrace.graphs import GraphBatch

LEAST, GREATEST = -(2**31), 2**31 - 1
EXTREMES = [LEAST, LEAST + 1, -(2**30), -65536, -46341, 31, 32, 33, 46340, 65536, 2**30, GREATEST - 1, GREATEST]


def truncated(left, right):
    return abs(left) // abs(right) * (1 if (left < 0) == (right < 0) else -1)


MEANINGS = {
    Operation.COPY: lambda left, _: left,
    Operation.NEGATE: lambda left, _: -left,
    Operation.ADD: operator.add,
    Operation.SUBTRACT: operator.sub,
    Operation.MULTIPLY: operator.mul,
    Operation.DIVIDE: truncated,
    Operation.REMAINDER: lambda left, right: left - right * truncated(left, right),
    Operation.AND: operator.and_,
    Operation.OR: operator.or_,
    Operation.XOR: operator.xor,
    Operation.SHIFT_LEFT: lambda left, right: left << right % 32,
    Operation.SHIFT_RIGHT: lambda left, right: left >> right % 32,
    Operation.MINIMUM: min,
    Operation.MAXIMUM: max,
}
TESTS = {
    Comparison.EQUAL: operator.eq,
    Comparison.NOT_EQUAL: operator.ne,
    Comparison.LESS: operator.lt,
    Comparison.LESS_EQUAL: operator.le,
    Comparison.GREATER: operator.gt,
    Comparison.GREATER_EQUAL: operator.ge,
}


def compute(operation, left, right):
    """`None` where the run ends."""
    try:
        return (MEANINGS[operation](left, right) - LEAST) % 2**32 + LEAST
    except ZeroDivisionError:
        return None


def number(rng):
    return rng.choice(EXTREMES) if rng.random() < 0.12 else rng.randint(-6, 20)


class Programs:
    """A batch of graphs with any edges at all, and facts in no order."""

    def __init__(self, seed, sizes=(0, 1, 2, 3, 4, 0, 5, 6, 8, 12, 0)):
        self.rng = rng = random.Random(seed)
        self.edges, self.assignments, self.literals, self.entries = [], [], {}, {}
        for size, last in zip(sizes, itertools.accumulate(sizes), strict=True):
            if size:
                self.add_graph(range(last - size, last), rng.randint(1, 4))
        rng.shuffle(self.edges)
        rng.shuffle(self.assignments)
        self.conditions = [(row, *condition) for row, (_, _, own) in enumerate(self.edges) for condition in own]
        rng.shuffle(self.conditions)
        self.batch = GraphBatch.from_edges(sizes, [edge[:2] for edge in self.edges])

    def constant(self, value=None):
        value = value or number(self.rng)
        self.literals[literal(value)] = value
        return literal(value)

    def add_graph(self, nodes, variables):
        rng = self.rng

        def operand():
            return self.constant() if rng.random() < 0.4 else rng.randrange(variables)

        self.entries[nodes[0]] = variables
        for each in range(variables):
            start = rng.choice([(Operation.COPY, self.constant(), 0), (Operation.AND, each, self.constant())])
            self.assignments.append((nodes[0], each, *start))
        for _ in range(rng.randint(0, 2 * len(nodes))):
            target = rng.randrange(variables)
            step = rng.choice([Operation.ADD, Operation.SUBTRACT]), target, self.constant()
            computed = step if rng.random() < 0.4 else (rng.choice(list(Operation)), operand(), operand())
            self.assignments.append((rng.choice(nodes), target, *computed))
        for _ in range(len(nodes) // 3):
            (head, latch), counter = sorted(rng.choices(nodes[1:], k=2)), rng.randrange(variables)
            operation, test = rng.choice([(Operation.ADD, Comparison.LESS), (Operation.SUBTRACT, Comparison.GREATER)])
            self.assignments.append((latch, counter, operation, counter, self.constant(rng.randint(1, 2))))
            self.edges.append((latch, head, [(counter, test, operand())]))
        chain = [edge for edge in itertools.pairwise(nodes) if rng.random() < 0.95]
        for edge in chain + [rng.choices(nodes, k=2) for _ in range(rng.randint(0, len(nodes) + 1))]:
            own = [(operand(), rng.choice(list(Comparison)), operand()) for _ in range(rng.choice([0, 0, 0, 1, 1, 2]))]
            self.edges.append((*edge, own))

    def observe(self, runs=12, steps=120):
        """The (node, assignments run, variable, value) of every point visited, and (row, value) of every assignment."""
        rng, points, results = self.rng, set(), set()
        for (entry, variables), _ in itertools.product(self.entries.items(), range(runs)):
            node, values = entry, self.literals | {each: number(rng) for each in range(variables)}
            for _ in range(steps):
                rows = [row for row, each in enumerate(self.assignments) if each[0] == node]
                points |= {(node, 0, each, values[each]) for each in range(variables)}
                for done, row in enumerate(rows, 1):
                    _, target, operation, left, right = self.assignments[row]
                    is_unknown = operation == Operation.UNKNOWN
                    values[target] = number(rng) if is_unknown else compute(operation, values[left], values[right])
                    if values[target] is None:
                        break
                    results.add((row, values[target]))
                    points |= {(node, done, each, values[each]) for each in range(variables)}
                if None in values.values():
                    break
                choices = [
                    target
                    for source, target, own in self.edges
                    if source == node and all(TESTS[test](values[left], values[right]) for left, test, right in own)
                ]
                if not choices:
                    break
                node = rng.choice(choices)
        return sorted(points), sorted(results)
