"""Parses the bodies of rules. A `(` may open a condition or a value, so one descent reads both."""

from collections.abc import Iterable

from headrace.errors import InputError, LimitError
from headrace.relations.syntax.scanner import Scanner, Token, refuse_floats
from headrace.relations.syntax.source import Place, suggestion
from headrace.relations.syntax.tree import CONDITIONS, MOST_DEPTH, Kind, Node

# From the loosest to the tightest. The prefix operators come between the last two.
_LEVELS = ("lor", "lxor", "land", "bor", "bxor", "band", "bshl bshr bshru", "+ -", "* / %", "^")
_PRECEDENCE = {operator: level for level, operators in enumerate(_LEVELS) for operator in operators.split()}
_PREFIXES = ("-", "bnot", "lnot")
_COMPARISONS = ("=", "!=", "<", "<=", ">", ">=")
_AGGREGATES = ("count", "sum", "min", "max")
_TESTS = ("contains", "match")
_FUNCTORS = ("cat", "strlen", "substr", "to_number", "to_string", "to_unsigned")

_NUMBER_ROWS = "number the rows with `count`, or in the input."
_LEFT_OUT_CALLS = {
    "ord": ("`ord`", "compare the symbols themselves; `<` orders them as text."),
    "autoinc": ("`autoinc`", _NUMBER_ROWS),
    "range": ("`range`", "count with a rule, such as `upto(0). upto(n + 1) :- upto(n), n < 9.`"),
    "recursive_iteration_cnt": ("the iteration counter", "keep the count in a column."),
}
_LEFT_OUT_TOKENS = {
    "[": ("records", "give each field a column."),
    "nil": ("records, or `nil`", "give each field a column."),
    "$": (
        "`$`, as a counter or for a branch of an algebraic data type",
        f"give each branch a relation; {_NUMBER_ROWS}",
    ),
    "@": ("user-defined functors", "compute the values beforehand, and give them as an input relation."),
    "mean": ("`mean`, which gives a float", "divide a `sum` by a `count`."),
    "__FILE__": ("`__FILE__`", "write the name out."),
    "__LINE__": ("`__LINE__`", "write the number out."),
}
_KEYWORDS = frozenset({*_PRECEDENCE, *_PREFIXES, *_AGGREGATES, "true", "false"})
RESERVED = _KEYWORDS | {*_TESTS, *_FUNCTORS, *_LEFT_OUT_CALLS, *_LEFT_OUT_TOKENS, "as", "to_float", "_"}
"""No relation may have one of these names."""


class BodyParser:
    def __init__(self, scanner: Scanner) -> None:
        self._scanner = scanner
        self._nesting = 0

    def body(self) -> Node:
        return _condition(self._disjunction())

    def atom(self) -> Node:
        scanner, place = self._scanner, self._scanner.place
        name = scanner.name("a relation", "write an atom, such as `edge(a, b)`.")
        if name in RESERVED:
            raise reserved_word(place, name)
        return _node(Kind.ATOM, name, place, self._arguments())

    def _disjunction(self) -> Node:
        alternatives = [[self._term()]]
        while self._scanner.text in (",", ";"):
            if self._scanner.take() == ";":
                alternatives.append([])
            alternatives[-1].append(self._term())
        return _joined(Kind.OR, [_joined(Kind.AND, terms) for terms in alternatives])

    def _term(self) -> Node:
        scanner, start = self._scanner, self._scanner.place
        is_negated = False
        while scanner.accept("!"):
            is_negated = not is_negated
        term, place = self._expression(), scanner.place
        if scanner.text == "==":
            raise place.error("`==` is not an operator", "test equality with `=`.")
        if scanner.text in _COMPARISONS:
            term = _node(Kind.COMPARISON, scanner.take(), place, [_value(term), _value(self._expression())])
        return _node(Kind.NOT, "!", start, [_condition(term)]) if is_negated else term

    def _expression(self, least_level: int = 0, first: Node | None = None) -> Node:
        scanner = self._scanner
        self._nesting += 1
        if self._nesting > MOST_DEPTH:
            raise _too_deep(scanner.place)
        left = first or self._operand()
        while (level := _PRECEDENCE.get(scanner.text, -1)) >= least_level:
            place, operator = scanner.place, scanner.take()
            # Only `^` groups to the right.
            right = self._expression(level if operator == "^" else level + 1)
            left = _node(Kind.OPERATOR, operator, place, [_value(left), _value(right)])
        self._nesting -= 1
        return left

    def _operand(self) -> Node:
        scanner, place, text = self._scanner, self._scanner.place, self._scanner.text
        if scanner.kind is Token.INTEGER:
            return Node(Kind.UNSIGNED if text.endswith("u") else Kind.INTEGER, str(scanner.integer()), place)
        if scanner.kind is Token.STRING:
            return Node(Kind.STRING, scanner.string(), place)
        if scanner.accept("("):
            inner = self._disjunction()
            scanner.expect(")", f"close the `(` of line {place.line}.")
            return inner
        if text in _PREFIXES:
            scanner.take()
            operand = _value(self._expression(_PRECEDENCE["^"]))
            if text == "-" and operand.kind in (Kind.INTEGER, Kind.UNSIGNED) and not operand.text.startswith("-"):
                return Node(operand.kind, str(-int(operand.text)), place)
            return _node(Kind.OPERATOR, text, place, [operand])
        if text in _LEFT_OUT_TOKENS:
            raise place.unsupported(*_LEFT_OUT_TOKENS[text])
        scanner.name("a value or a condition", "add one, or remove the `,` or operator before it.")
        if text in _AGGREGATES:
            return self._aggregate(text, place)
        if text in ("true", "false"):
            return Node(Kind.AND if text == "true" else Kind.OR, text, place)
        if text in _KEYWORDS:
            raise reserved_word(place, text)
        if text.lower() == "not" and scanner.kind is Token.NAME and scanner.text not in _PRECEDENCE:
            raise place.error(f"`{text}` is not an operator", "write a negation as `!`.")
        if scanner.text == "(":
            return self._call(text, place)
        return Node(Kind.WILDCARD if text == "_" else Kind.VARIABLE, text, place)

    def _call(self, name: str, place: Place) -> Node:
        if name in _LEFT_OUT_CALLS:
            raise place.unsupported(*_LEFT_OUT_CALLS[name])
        if name == "to_float":
            raise refuse_floats(place)
        arguments = self._arguments()
        if name == "as":
            if len(arguments) != 2 or arguments[1].kind is not Kind.VARIABLE:
                raise place.error("`as` takes a value and a type", "write it like `as(x, number)`.")
            return _node(Kind.CAST, arguments[1].text, place, arguments[:1])
        kind = Kind.TEST if name in _TESTS else Kind.FUNCTOR if name in _FUNCTORS else Kind.ATOM
        return _node(kind, name, place, arguments)

    def _arguments(self) -> list[Node]:
        scanner = self._scanner
        scanner.expect("(", "put the arguments in parentheses, which a relation with no columns needs too.")
        arguments: list[Node] = []
        while not scanner.accept(")"):
            if arguments and not scanner.accept(","):
                raise scanner.unexpected("`,` or `)`", "put `,` between arguments, and `)` after the last.")
            arguments.append(_value(self._expression()))
        return arguments

    def _aggregate(self, function: str, place: Place) -> Node:
        scanner = self._scanner
        form = "count : { edge(a, _) }" if function == "count" else f"{function} n : {{ size(_, n) }}"
        cure = f"write it like `{form}`. If `{function}` is meant as a name, choose another."
        if scanner.text in (",", ")", ".", ";", *_COMPARISONS):
            raise reserved_word(place, function)
        first = None
        if function in ("min", "max") and scanner.text == "(":
            arguments = self._arguments()
            if len(arguments) != 1:
                return _node(Kind.FUNCTOR, function, place, arguments)
            first = arguments[0]
        value = Node(Kind.INTEGER, "1", place) if function == "count" else _value(self._expression(first=first))
        scanner.expect(":", cure)
        if scanner.accept("{"):
            body = self.body()
            scanner.expect("}", f"close the `{{` of line {place.line}.")
        else:
            body = self.atom()
        return _node(Kind.AGGREGATE, function, place, [value, body])


def reserved_word(place: Place, word: str) -> InputError:
    return place.error(f"`{word}` is a reserved word", "choose another name.")


def _too_deep(place: Place) -> LimitError:
    return place.past_limit(f"this is nested more than {MOST_DEPTH} deep", "give some parts a variable or a rule.")


def _node(kind: Kind, text: str, place: Place, children: Iterable[Node]) -> Node:
    node = Node(kind, text, place, tuple(children))
    if node.depth > MOST_DEPTH:
        raise _too_deep(place)
    return node


def _joined(kind: Kind, parts: list[Node]) -> Node:
    return parts[0] if len(parts) == 1 else _node(kind, "", parts[0].place, map(_condition, parts))


def _condition(node: Node) -> Node:
    if node.kind not in CONDITIONS:
        raise node.place.error(
            "a value stands where a condition belongs", "write an atom such as `edge(a, b)` or `done()`, or compare it."
        )
    return node


def _value(node: Node) -> Node:
    if node.kind is Kind.ATOM:
        cure = "if it is a relation, make it an atom of its own, and use one of its variables here."
        raise node.place.error(f"`{node.text}` is not a function", suggestion(node.text, _FUNCTORS, cure))
    if node.kind in CONDITIONS:
        raise node.place.error("a condition stands where a value belongs", "make it a part of the body of its own.")
    return node
