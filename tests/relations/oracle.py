"""Datalog as small trees: printed in Soufflé's syntax, and evaluated naively over sets. It shares nothing with src."""

import operator
import re
from collections import defaultdict
from fractions import Fraction
from typing import NamedTuple


class Tree(NamedTuple):
    """A value is a `variable`, `wildcard`, `constant`, `operator`, `functor` or `aggregate` (its value, then its body).

    A condition is an `atom`, `compare`, `test`, `not`, `and`, `or`, `let` (a new variable and its value) or `best` (a
    new variable, and a `min` or `max` whose own variables stay visible). A conjunction runs from left to right.
    """

    kind: str
    name: object = None
    parts: tuple = ()
    type: str | None = None


class TooLargeError(Exception):
    pass


def subtrees(tree):
    yield tree
    for part in tree.parts:
        yield from subtrees(part)


BINARY = [["lor"], ["lxor"], ["land"], ["bor"], ["bxor"], ["band"], ["bshl", "bshr", "bshru"], ["+", "-"], list("*/%")]
PREFIX_LEVEL, POWER_LEVEL = len(BINARY), len(BINARY) + 1
LEVELS = {name: level for level, names in enumerate(BINARY) for name in names} | {"^": POWER_LEVEL}


def show(tree, random, least_level=0):
    """With the fewest parentheses, so that precedence is tested, and with conjunctions shuffled."""
    kind, name, parts, type = tree

    def shown(trees, level=0):
        return [show(each, random, level) for each in trees]

    def enclosed(text, level):
        return f"({text})" if level < least_level else text

    match kind:
        case "variable":
            return name
        case "wildcard":
            return "_"
        case "constant" if type == "symbol":
            return '"' + name.replace("\\", "\\\\").replace('"', '\\"') + '"'
        case "constant":
            text = random.choice([str, str, str, str, hex, bin])(name) + "u" * (type == "unsigned")
            return enclosed(text, PREFIX_LEVEL) if name < 0 else text
        case "operator" if len(parts) == 1:
            return enclosed(f"{name} {show(parts[0], random, PREFIX_LEVEL)}", PREFIX_LEVEL)
        case "operator":
            level = LEVELS[name]
            left, right = (level + 1, level) if name == "^" else (level, level + 1)
            return enclosed(f"{show(parts[0], random, left)} {name} {show(parts[1], random, right)}", level)
        case "functor" if name == "as":
            return f"as({show(parts[0], random)}, {type})"
        case "functor" | "atom" | "test":
            return f"{name}({', '.join(shown(parts))})"
        case "aggregate":
            value, body = shown(parts)
            is_bare = [each.kind for each in parts[1].parts] == ["atom"] and random.random() < 0.5
            return f"{name} {'' if name == 'count' else value} : {body if is_bare else '{ ' + body + ' }'}"
        case "compare":
            return f" {name} ".join(shown(parts))
        case "let" | "best":
            return " = ".join(random.sample(shown(parts), 2))
        case "not":
            return "!" + show(parts[0], random, 0) if parts[0].kind in ("atom", "test") else f"!({shown(parts)[0]})"
        case "and":
            return ", ".join(random.sample(shown(parts), len(parts))) or "true"
        case "or":
            return f"({' ; '.join(shown(parts))})"


def wrap(value, type):
    value %= 2**32
    return value - 2**32 if type == "number" and value >= 2**31 else value


def power(base, exponent):
    if exponent >= 0:
        return pow(base, exponent, 2**32)
    return None if base == 0 else base ** (exponent % 2) if abs(base) == 1 else 0


def leading_integer(value, type):
    if not isinstance(value, str):
        return wrap(value, type)
    found = re.match("-?[0-9]+", value)
    return int(found[0]) if found and wrap(int(found[0]), type) == int(found[0]) else None


OPERATORS = {
    "+": operator.add,
    "-": lambda *values: values[0] - values[1] if len(values) == 2 else -values[0],
    "*": operator.mul,
    "/": lambda a, b: int(Fraction(a, b)) if b else None,
    "%": lambda a, b: a - int(Fraction(a, b)) * b if b else None,
    "^": power,
    "band": operator.and_,
    "bor": operator.or_,
    "bxor": operator.xor,
    "bnot": operator.invert,
    "bshl": lambda a, b: a << b % 32,
    "bshr": lambda a, b: a >> b % 32,
    "bshru": lambda a, b: a % 2**32 >> b % 32,
    "land": lambda a, b: int(a != 0 and b != 0),
    "lor": lambda a, b: int(a != 0 or b != 0),
    "lxor": lambda a, b: int((a != 0) != (b != 0)),
    "lnot": lambda a: int(a == 0),
}
FUNCTORS = {
    "min": min,
    "max": max,
    "cat": lambda *texts: "".join(texts),
    "strlen": len,
    "substr": lambda text, start, length: "".join(
        letter for at, letter in enumerate(text) if 0 <= start <= at and (length < 0 or at < start + length)
    ),
    "to_string": str,
}
TESTS = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "contains": lambda part, text: text.find(part) >= 0,
    "match": lambda pattern, text: bool(re.fullmatch(pattern, text)),
}


class Database:
    """A value or a truth is `None` where it is undefined, as after a division by zero."""

    def __init__(self, rows, most_rows, most_steps):
        self.rows = {name: set(each) for name, each in rows.items()}
        self.most_rows, self.steps_left = most_rows, most_steps
        self.indexes = {}

    def saturate(self, rules):
        """Applies every rule to all rows until nothing is new."""
        while True:
            self.indexes.clear()
            derived = {
                (head.name, tuple(self.value(each, known) for each in head.parts))
                for heads, body in rules
                for known in self.solutions(body, {})
                for head in heads
            }
            new = [(name, row) for name, row in derived if None not in row and row not in self.rows[name]]
            if not new:
                return
            for name, row in new:
                self.rows[name].add(row)
                if len(self.rows[name]) > self.most_rows or len(str(row)) > 200:
                    raise TooLargeError

    def solutions(self, tree, known):
        """One for each way to match, so a wildcard may make one appear several times."""
        kind, _, parts, _ = tree
        if kind == "and":
            found = [known]
            for part in parts:
                found = [longer for each in found for longer in self.solutions(part, each)]
        elif kind == "or":
            found = [each for part in parts for each in self.solutions(part, known)]
        elif kind == "atom":
            found = self.matches(tree, known) or []
        elif kind == "let":
            value = self.value(parts[1], known)
            found = [] if value is None else [known | {parts[0].name: value}]
        elif kind == "best":
            best, (value, body) = self.value(parts[1], known), parts[1].parts
            ways = [] if best is None else self.solutions(body, known)
            found = [each | {parts[0].name: best} for each in ways if self.value(value, each) == best]
        else:
            found = [known] if self.truth(tree, known) else []
        self.steps_left -= 1 + len(found)
        if self.steps_left < 0:
            raise TooLargeError
        return found

    def matches(self, atom, known):
        fixed, free = {}, []
        for at, part in enumerate(atom.parts):
            if part.kind == "variable" and part.name not in known:
                free.append((at, part.name))
            elif part.kind != "wildcard":
                fixed[at] = self.value(part, known)
        if None in fixed.values():
            return None
        if (key := (atom.name, *fixed)) not in self.indexes:
            self.indexes[key] = defaultdict(list)
            for row in self.rows[atom.name]:
                self.indexes[key][tuple(row[at] for at in fixed)].append(row)
        found = []
        for row in self.indexes[key].get(tuple(fixed.values()), ()):
            longer = dict(known)
            if all(longer.setdefault(name, row[at]) == row[at] for at, name in free):
                found.append(longer)
        return found

    def truth(self, tree, known):
        kind, name, parts, _ = tree
        if kind == "atom":
            found = self.matches(tree, known)
            return None if found is None else bool(found)
        if kind in ("compare", "test"):
            values = [self.value(each, known) for each in parts]
            return None if None in values else TESTS[name](*values)
        truths = [self.truth(each, known) for each in parts]
        if kind == "not":
            return None if None in truths else not truths[0]
        decisive = kind == "or"
        return decisive if decisive in truths else None if None in truths else not decisive

    def value(self, tree, known):
        kind, name, parts, type = tree
        if kind == "variable":
            return known[name]
        if kind == "constant":
            return name
        if kind == "aggregate":
            return self.aggregate(tree, known)
        values = [self.value(each, known) for each in parts]
        if None in values:
            return None
        if kind == "operator":
            result = OPERATORS[name](*values)
            return None if result is None else wrap(result, type)
        return FUNCTORS[name](*values) if name in FUNCTORS else leading_integer(values[0], type)

    def aggregate(self, tree, known):
        value, body = tree.parts
        ways = self.solutions(body, known)
        if tree.name == "sum" and not is_plain_scan(tree):
            ways = [dict(each) for each in {frozenset(way.items()) for way in ways}]
        values = [each for way in ways if (each := self.value(value, way)) is not None]
        if tree.name in ("count", "sum"):
            return wrap(sum(values), tree.type)
        return FUNCTORS[tree.name](values, default=None)


def is_plain_scan(aggregate):
    """Only then does Soufflé's `sum` tell apart the rows that differ only under a wildcard."""
    atoms = [each for each in aggregate.parts[1].parts if each.kind == "atom"]
    names = [each.name for atom in atoms for each in subtrees(atom) if each.kind == "variable"]
    aggregates = [each for each in subtrees(aggregate) if each.kind == "aggregate"]
    return len(atoms) <= 1 and len(aggregates) == 1 and len(names) == len(set(names))
