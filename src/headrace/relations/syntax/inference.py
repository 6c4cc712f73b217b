"""Infers the type of each value of one rule by unification, and checks arities on the way."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from headrace.errors import InputError
from headrace.relations.functors import FUNCTORS, compile_pattern
from headrace.relations.rules import RANGES, Type
from headrace.relations.syntax.schema import Schema, signature
from headrace.relations.syntax.scopes import written_name
from headrace.relations.syntax.tree import Kind, Node, walk

_ANY = frozenset(Type)
_INTEGER = frozenset(RANGES)
_NUMBER = frozenset({Type.NUMBER})
_SYMBOL = frozenset({Type.SYMBOL})
_PARAMETERS = {
    "contains": (_SYMBOL, _SYMBOL),
    "match": (_SYMBOL, _SYMBOL),
    "strlen": (_SYMBOL,),
    "substr": (_SYMBOL, _NUMBER, _NUMBER),
    "to_number": (_ANY,),
    "to_string": (_ANY,),
    "to_unsigned": (_ANY,),
}


def infer_types(head: Node, body: Sequence[Node], schema: Schema) -> Mapping[Node, Type]:
    inference = _Inference(schema)
    # Atoms go first, so that a clash is reported where a variable is used, and not at the column that gives its type.
    for literal in (*sorted(body, key=lambda each: each.kind is not Kind.ATOM), head):
        inference.literal(literal)
    types = {node: group.root().preferred() for node, group in inference.groups.items()}
    for node in walk([head, *body]):
        if node.kind is Kind.CAST and (types[node] is Type.SYMBOL) != (types[node.children[0]] is Type.SYMBOL):
            cause = f"`as` cannot turn {_describe({types[node.children[0]]})} into {_describe({types[node]})}"
            raise node.place.error(cause, f"convert it with {_conversion(types[node])}.")
    return types


@dataclass(eq=False)
class _Group:
    """Values that must have the same type: a node of a union-find forest."""

    allowed: frozenset[Type]
    parent: "_Group | None" = None

    def root(self) -> "_Group":
        group = self
        while group.parent:
            group.parent = group.parent.parent or group.parent
            group = group.parent
        return group

    def preferred(self) -> Type:
        return next(each for each in Type if each in self.allowed)


class _Inference:
    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self._variables: dict[str, _Group] = {}
        self.groups: dict[Node, _Group] = {}

    def literal(self, node: Node) -> None:
        match node.kind:
            case Kind.NOT:
                self.literal(node.children[0])
            case Kind.ATOM:
                self._atom(node)
            case Kind.COMPARISON:
                self._same_type(node, _ANY)
            case _:
                self._parameters(node, _PARAMETERS[node.text])
                pattern = node.children[0]
                if node.text == "match" and pattern.kind is Kind.STRING and compile_pattern(pattern.text) is None:
                    cure = "correct it. Any text is `.*`, and a character such as `(` stands for itself as `\\\\(`."
                    raise pattern.place.error("this is not a valid regular expression", cure)

    def _atom(self, node: Node) -> None:
        declaration = self._schema.relation(node.text, node.place)
        if len(node.children) != len(declaration.types):
            cause = f"`{node.text}` has {_plural(len(declaration.types), 'column')}, but is given {len(node.children)}"
            raise node.place.error(cause, f"give an argument for each column of `{signature(declaration)}`.")
        for argument, column, type in zip(node.children, declaration.columns, declaration.types, strict=True):
            self._require(argument, _Group(frozenset({type})), f"column `{column}` of `{node.text}`")

    def _value(self, node: Node) -> _Group:
        match node.kind:
            case Kind.VARIABLE:
                return self._variables.setdefault(node.text, _Group(_ANY))
            case Kind.WILDCARD:
                return _Group(_ANY)
            case Kind.STRING:
                return _Group(_SYMBOL)
            case Kind.INTEGER | Kind.UNSIGNED:
                possible = _INTEGER if node.kind is Kind.INTEGER else frozenset({Type.UNSIGNED})
                if not (fitting := frozenset(each for each in possible if int(node.text) in RANGES[each])):
                    raise _out_of_range(node, _Group(possible).preferred())
                return _Group(fitting)
            case Kind.OPERATOR:
                return self._same_type(node, _INTEGER)
            case Kind.CAST:
                self._parameters(node, [_ANY])
                return _Group(frozenset({self._schema.base(node.text, node.place)}))
            case Kind.AGGREGATE:
                value, *body = node.children
                for literal in sorted(body, key=lambda each: each.kind is not Kind.ATOM):
                    self.literal(literal)
                if node.text != "sum" and value.kind is Kind.VARIABLE and self._value(value).root().allowed == _SYMBOL:
                    order = "<" if node.text == "min" else ">"
                    cure = f"keep the symbol that no other beats: `s(x), count : {{ s(y), y {order} x }} = 0`."
                    raise value.place.error(f"the aggregate `{node.text}` takes a number, and not a symbol", cure)
                # Unlike in Soufflé, a count may be unsigned too.
                return self._require(value, _Group(_INTEGER), f"`{node.text}`")
            case _:
                return self._functor(node)

    def _functor(self, node: Node) -> _Group:
        if node.text in ("min", "max", "cat") and not node.children:
            raise node.place.error(f"`{node.text}` has no arguments", "give it two or more.")
        if node.text in ("min", "max"):
            return self._same_type(node, _ANY)
        self._parameters(node, _PARAMETERS.get(node.text, [_SYMBOL] * len(node.children)))
        result = FUNCTORS[node.text].result
        assert result
        return _Group(frozenset({result}))

    def _parameters(self, node: Node, parameters: Sequence[frozenset[Type]]) -> None:
        if len(node.children) != len(parameters):
            cause = f"`{node.text}` takes {_plural(len(parameters), 'argument')}, but is given {len(node.children)}"
            raise node.place.error(cause, f"give it {', then '.join(map(_describe, parameters))}.")
        for argument, allowed in zip(node.children, parameters, strict=True):
            self._require(argument, _Group(allowed), f"`{node.text}`")

    def _same_type(self, node: Node, allowed: frozenset[Type]) -> _Group:
        group = _Group(allowed)
        for operand in node.children:
            self._require(operand, group, f"`{node.text}` here")
        return group

    def _require(self, node: Node, expected: _Group, user: str) -> _Group:
        found = self.groups[node] = self._value(node).root()
        expected = expected.root()
        if not found.allowed & expected.allowed:
            if node.kind is Kind.INTEGER and expected.allowed <= _INTEGER:
                raise _out_of_range(node, expected.preferred())
            subject = f"`{written_name(node)}`" if node.kind is Kind.VARIABLE else "this"
            cause = f"{subject} is {_describe(found.allowed)}, but {user} takes {_describe(expected.allowed)}"
            cure = f"use a value of that type, or convert it with {_conversion(expected.preferred())}."
            raise node.place.error(cause, cure)
        if found is not expected:
            found.allowed &= expected.allowed
            expected.parent = found
        return found


def _describe(types: frozenset[Type] | set[Type]) -> str:
    if types == _ANY:
        return "any value"
    return "a number" if Type.NUMBER in types else "an unsigned" if Type.UNSIGNED in types else "a symbol"


def _conversion(type: Type) -> str:
    return "`to_string`" if type is Type.SYMBOL else f"`to_{type}`"


def _plural(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def _out_of_range(node: Node, type: Type) -> InputError:
    cure = f"use a value from {RANGES[type][0]} to {RANGES[type][-1]}, or another type."
    return node.place.error(f"{node.text} is out of range for {_describe({type})}", cure)
