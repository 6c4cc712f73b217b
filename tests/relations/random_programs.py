"""Seeded random programs, with the results that the oracle gives them.

python -m tests.relations.random_programs FIRST LAST [DEVICE]
"""

import sys
from dataclasses import dataclass
from itertools import pairwise
from random import Random

from headrace import relations
from tests.relations.oracle import LEVELS, Database, TooLargeError, Tree, show, subtrees

TYPES = ("number", "unsigned", "symbol")
EXTREMES = {"number": [-(2**31), -1, 0, 2**31 - 1], "unsigned": [0, 2**31 - 1, 2**31, 2**32 - 1]}
SYMBOLS = ["", "a", "b", "ab", "ba", "abc", "B", "7", "-3", "12a", "a b", 'q"', "\\", "é", "日本", "3000000000"]
PATTERNS = ["a.*", ".*b", "[a-c]+", ".?", "-?[0-9]+", "a|b.", ".*"]


@dataclass
class Case:
    text: str
    inputs: dict
    expected: dict
    rules: list


class Scope:
    """The variables that are bound so far. Two aggregates side by side use the same names for their own."""

    def __init__(self, outer=None):
        self.depth = outer.depth + 1 if outer else 0
        self.variables = list(outer.variables) if outer else []
        self.count = 0

    def new(self, type):
        self.count += 1
        self.variables.append(Tree("variable", f"{'xyz'[self.depth]}{self.count}", type=type))
        return self.variables[-1]


class Generator:
    def __init__(self, seed):
        self.random = Random(seed)
        # A few programs are large enough to make the engine's tables grow.
        self.scale = 5 if seed % 8 == 7 else 1
        self.types = self.random.choice([TYPES, TYPES, TYPES[:1], TYPES[:1], TYPES[:2], TYPES[1:], TYPES[::2]])
        self.domains = {type: self.domain(type) for type in TYPES}
        self.columns, self.rows, self.inputs, self.rules = {}, {}, {}, []
        self.complete, self.recursive = [], []

    def chance(self, probability):
        return self.random.random() < probability

    def domain(self, type):
        size = self.random.randint(4, 9) * self.scale
        if type == "symbol":
            return self.random.sample(SYMBOLS + [f"s{each}" for each in range(size - 8)], size)
        least, *_, most = EXTREMES[type]
        if self.chance(0.35):
            spread = [self.random.randint(least, most) for _ in range(size - 2)]
            return spread + self.random.sample(EXTREMES[type], 2)
        start = self.random.choice([0, 0, 0, 1, 1000, max(least, -3), least, most - size + 1])
        return list(range(start, start + size))

    def constant(self, type):
        is_small = type != "symbol" and self.chance(0.3)
        return Tree("constant", self.random.choice(range(4) if is_small else self.domains[type]), type=type)

    def leaf(self, scope, type):
        candidates = [each for each in scope.variables if each.type == type]
        return self.random.choice(candidates) if candidates and self.chance(0.85) else self.constant(type)

    def value(self, scope, type, depth=2):
        if not depth or self.chance(0.25):
            return self.leaf(scope, type)
        if self.chance(0.1):
            name, types = self.random.choice(["min", "max"]), [type] * self.random.randint(2, 3)
        elif type == "symbol":
            name, *types = self.random.choice(
                [
                    ("cat", type, type),
                    ("cat", type, type, type),
                    ("substr", type),
                    ("to_string", self.bound_type(scope)),
                ]
            )
        elif self.chance(0.25):
            other = self.random.choice(self.types)
            names = ["as"] if other != "symbol" else ["strlen"] * 2 if type == "number" else []
            name, types = self.random.choice([f"to_{type}", *names]), [other]
        else:
            prefixes = ["bnot", "lnot", *["-"] * (type == "number")]
            name = self.random.choice([*LEVELS, *prefixes, *"++--*/%"])
            count = 1 if name in prefixes and (name != "-" or self.chance(0.3)) else 2
            return Tree("operator", name, tuple(self.value(scope, type, depth - 1) for _ in range(count)), type)
        parts = [self.value(scope, each, depth - 1) for each in types]
        if name == "substr":
            parts += [Tree("constant", self.random.choice([-1, 0, 0, 1, 1, 2, 5]), type="number") for _ in range(2)]
        return Tree("functor", name, tuple(parts), type)

    def bound_type(self, scope):
        return self.random.choice([each.type for each in scope.variables] or self.types)

    def atom(self, scope, name, binds=True):
        earlier, parts = Scope(), []
        earlier.variables = list(scope.variables)
        joins_left = 1 if binds else 2
        for type in self.columns[name]:
            known = [each for each in scope.variables if each.type == type]
            if self.chance(0.06):
                parts.append(self.constant(type) if self.chance(0.6) else self.value(earlier, type, 1))
            elif any(each in earlier.variables for each in known) and self.chance(0.7 if joins_left > 0 else 0.15):
                parts.append(self.random.choice(known))
                joins_left -= 1
            elif known and self.chance(0.07):
                parts.append(self.random.choice(known))
            else:
                parts.append(scope.new(type) if binds and self.chance(0.8) else Tree("wildcard"))
        return Tree("atom", name, tuple(parts))

    def filter(self, scope):
        type = self.bound_type(scope)
        if self.chance(0.4):
            return Tree("not", parts=(self.atom(scope, self.random.choice(self.complete), binds=False),))
        if type == "symbol" and self.chance(0.6):
            name = self.random.choice(["contains", "match"])
            pattern = Tree("constant", self.random.choice(PATTERNS), type=type)
            test = Tree("test", name, (pattern if name == "match" else self.leaf(scope, type), self.value(scope, type)))
            return Tree("not", parts=(test,)) if self.chance(0.5) else test
        name = self.random.choice(["=", "!=", "!=", "<", "<=", ">", ">="])
        return Tree("compare", name, tuple(self.value(scope, type, self.random.choice([0, 0, 1, 2])) for _ in range(2)))

    def aggregate(self, inner, names=("count", "count", "sum", "sum", "min", "max")):
        outer_count = len(inner.variables)
        body = self.body(inner, self.random.choices(self.complete, k=self.random.choice([1, 1, 1, 2, 2, 0])))
        name = self.random.choice(names)
        if name == "count":
            return Tree("aggregate", name, (Tree("constant", 1, type="number"), body), "number")
        # An outer variable in the value would be hidden, if the body had it too.
        used = set(subtrees(body))
        inner.variables = [each for at, each in enumerate(inner.variables) if at >= outer_count or each not in used]
        type = self.random.choice([each.type for each in inner.variables if each.type != "symbol"] or ["number"])
        return Tree("aggregate", name, (self.value(inner, type, self.random.choice([0, 0, 1])), body), type)

    def choice(self, scope):
        """Each branch binds the same new variable."""
        type, before = self.random.choice(self.types), list(scope.variables)
        shared, branches = scope.new(type), []
        for _ in range(self.random.randint(2, 3)):
            scope.variables = list(before)
            body = self.body(scope, self.random.choices(self.complete + self.recursive, k=self.random.randint(0, 1)), 0)
            branches.append(Tree("and", parts=(*body.parts, Tree("let", parts=(shared, self.leaf(scope, type))))))
        scope.variables = [*before, shared]
        return Tree("or", parts=tuple(branches))

    def extra(self, scope):
        roll = self.random.random()
        if roll < 0.15:
            value = self.value(scope, self.bound_type(scope))
            return Tree("let", parts=(scope.new(value.type), value))
        if roll < 0.4 and scope.depth < (2 if self.chance(0.3) else 1):
            value = self.aggregate(Scope(scope))
            if self.chance(0.3):
                value = Tree("operator", "+", (value, self.leaf(scope, value.type)), value.type)
            if self.chance(0.25):
                return Tree("compare", self.random.choice(["=", "<", ">="]), (value, self.leaf(scope, value.type)))
            return Tree("let", parts=(scope.new(value.type), value))
        if roll < 0.5 and not scope.depth:
            return self.choice(scope)
        if roll < 0.62 and not scope.depth:
            group = Tree(self.random.choice(["and", "or"]), parts=(self.filter(scope), self.filter(scope)))
            return Tree("not", parts=(group,)) if self.chance(0.6) else group
        return self.filter(scope)

    def body(self, scope, names, most_extras=2):
        literals = []
        for name in names:
            literals.append(self.atom(scope, name))
            if most_extras and self.chance(0.1):
                literals.append(self.extra(scope))
        literals += [self.extra(scope) for _ in range(self.random.randint(0, most_extras - bool(scope.depth)))]
        return Tree("and", parts=tuple(literals))

    def head(self, scope, name):
        parts, unused = [], self.random.sample(scope.variables, len(scope.variables))
        for type in self.columns[name]:
            fresh = next((each for each in unused if each.type == type and each not in parts), None)
            parts.append(fresh if fresh and self.chance(0.85) else self.value(scope, type))
        return Tree("atom", name, tuple(parts))

    def rule(self, name, recursive_atoms):
        scope = Scope()
        names = self.random.choices(self.recursive, k=recursive_atoms)
        names += self.random.choices(self.complete, k=self.random.choice([0, 1, 1, 2] if names else [1, 1, 2, 2, 3]))
        body = self.body(scope, self.random.sample(names, len(names)))
        if self.chance(0.08):
            # Witnesses go only to the head: an atom in the body would bind them, and make them the groups instead.
            inner = Scope(scope)
            inner.count = 100
            best = self.aggregate(inner, ("min", "max"))
            body = Tree("and", parts=(*body.parts, Tree("best", parts=(scope.new(best.type), best))))
            scope.variables += [each for each in inner.variables if each not in scope.variables]
        names = [name, *self.random.choices(self.recursive, k=self.chance(0.15))]
        return [self.head(scope, each) for each in names], body

    def stepping_rule(self, name):
        """Moves columns of a row along edges, or by a function. Few other random rules go on for many rounds."""
        scope = Scope()
        source = self.random.choice([each for each in self.recursive if self.columns[each] == self.columns[name]])
        row = [scope.new(type) for type in self.columns[name]]
        body = [Tree("atom", source, tuple(row))]
        for at in self.random.sample(range(len(row)), min(len(row), self.random.choice([1, 1, 1, 2]))):
            old, row[at] = row[at], scope.new(row[at].type)
            edges = [each for each in self.complete + self.recursive if self.columns[each] == [old.type] * 2]
            if edges and self.chance(0.8):
                body.append(Tree("atom", self.random.choice(edges), tuple(self.random.sample([old, row[at]], 2))))
            else:
                body.append(Tree("let", parts=(row[at], self.successor(old))))
        body += [self.extra(scope) for _ in range(self.random.choice([0, 0, 1]))]
        if len(set(self.columns[name])) == 1 and self.chance(0.2):
            self.random.shuffle(row)
        return [Tree("atom", name, tuple(row))], Tree("and", parts=tuple(body))

    def successor(self, old):
        """One of finitely many values, however often it is applied."""
        type = old.type
        if type == "symbol":
            start, length = (Tree("constant", self.random.randint(*each), type="number") for each in [(0, 1), (3, 8)])
            return Tree(
                "functor", "substr", (Tree("functor", "cat", (old, self.constant(type)), type), start, length), type
            )
        moved = Tree("operator", self.random.choice("++-*"), (old, self.constant(type)), type)
        return Tree(
            "operator", "%", (moved, Tree("constant", self.random.randint(5, 20 * self.scale), type=type)), type
        )

    def declare(self, name, like=None):
        arity = self.random.choice([0, 1, 1, 1, 2, 2, 2, 2, 2, 2, 3, 3, 4, 5])
        favourite = self.types[0] if self.chance(0.5) else self.random.choice(self.types)
        types = [favourite if self.chance(0.7) else self.random.choice(self.types) for _ in range(arity)]
        self.columns[name] = like or types
        self.rows[name] = set()

    def fill(self, name, count):
        """Some rows are inputs, with repeats, and some are facts in the text."""
        rows = [tuple(self.random.choice(self.domains[each]) for each in self.columns[name]) for _ in range(count)]
        self.rows[name] = set(rows)
        inline = self.random.choice([0, 0, 2, count])
        if inline < count or self.chance(0.5):
            self.inputs[name] = rows[inline:]
        for row in rows[:inline]:
            parts = (Tree("constant", each, type=type) for each, type in zip(row, self.columns[name], strict=True))
            self.rules.append(([Tree("atom", name, tuple(parts))], None))

    def stratum(self, number):
        self.recursive = [f"r{number}{letter}" for letter in "abc"[: self.random.choice([1, 1, 2, 2, 3])]]
        for name in self.recursive:
            self.declare(name, self.columns.get(self.recursive[0]) if self.chance(0.6) else None)
            if self.chance(0.2):
                self.fill(name, self.random.randint(1, 4))
        rules, start = [], self.rows
        plan = [(name, 0) for name in self.recursive if name == self.recursive[0] or self.chance(0.6)]
        plan += [(name, self.random.choice([1, 1, 2, 2, 3, 0])) for name in self.recursive[::-1] * 2]
        for name, recursive_atoms in plan:
            # A rule that derives nothing tests little, so most are drawn again. One that derives too much always is.
            for attempts_left in reversed(range(self.random.choice([1, 3, 3, 3]))):
                is_stepping = recursive_atoms and self.chance(0.45)
                rule = self.stepping_rule(name) if is_stepping else self.rule(name, recursive_atoms)
                database = Database(self.rows, 150 * self.scale**2, 3000 * self.scale**2)
                try:
                    database.saturate([rule])
                    if database.rows != self.rows:
                        database.saturate([*rules, rule])
                except TooLargeError:
                    continue
                if database.rows != self.rows or not attempts_left:
                    rules.append(rule)
                    self.rows = database.rows
                    break
        assert all(start[name] == self.rows[name] for name in self.complete)
        self.rules += rules
        self.complete += self.recursive

    def case(self):
        for type in self.types:
            self.complete.append(name := f"next_{type}")
            self.declare(name, [type, type])
            nodes = self.random.sample(self.domains[type], len(self.domains[type]))
            self.inputs[name] = [*pairwise(nodes), tuple(self.random.choices(nodes, k=2))]
            self.rows[name] = set(self.inputs[name])
        for number in range(self.random.randint(2, 3)):
            self.complete.append(name := f"e{number}")
            self.declare(name)
            size = min(len(self.columns[name]), 2) * self.scale
            self.fill(name, 0 if self.chance(0.04) else self.random.randint(3 * size + 1, 9 * size + 1))
        for number in range(self.random.randint(1, 3)):
            self.stratum(number)
        outputs = [name for name in self.complete if self.chance(0.85 if name[0] == "r" else 0.1)] or self.recursive
        lines = [f".input {name}" for name in self.inputs] + [f".output {name}" for name in outputs]
        for name, types in self.columns.items():
            lines.append(f".decl {name}({', '.join(f'c{at}: {type}' for at, type in enumerate(types))})")
        for heads, body in self.rules:
            shown = ", ".join(show(head, self.random) for head in heads)
            lines.append(f"{shown} :- {show(body, self.random)}." if body else f"{shown}.")
        if self.chance(0.3):
            self.random.shuffle(lines)
        expected = {name: sorted(map(list, self.rows[name])) for name in outputs}
        return Case("\n".join(lines), self.inputs, expected, [rule for rule in self.rules if rule[1]])


def generate(seed):
    return Generator(seed).case()


def check(seed, device):
    """Gives the case, once `solve` has agreed with the oracle on it."""
    case = generate(seed)
    result = relations.solve(case.text, case.inputs, device=device)
    assert result.keys() == case.expected.keys()
    for name, rows in case.expected.items():
        assert result[name].tolist() == rows, f"`{name}` differs for seed {seed}:\n{case.text}\n{case.inputs}"
    return case


if __name__ == "__main__":
    for each in range(int(sys.argv[1]), int(sys.argv[2]) + 1):
        check(each, sys.argv[3] if len(sys.argv) > 3 else "cpu")
