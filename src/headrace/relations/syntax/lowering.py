"""Turns a rule whose scopes and types are known into normal form, with a variable for each inner expression."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from headrace.relations.rules import (
    Aggregate,
    Arithmetic,
    Atom,
    Call,
    Clause,
    Comparison,
    Constant,
    Declaration,
    Literal,
    Negation,
    Rule,
    Term,
    Type,
    Variable,
)
from headrace.relations.syntax.inference import infer_types
from headrace.relations.syntax.schema import Schema
from headrace.relations.syntax.scopes import resolve_scopes
from headrace.relations.syntax.tree import Kind, Node, variables, walk

MOST_ATOMS, MOST_LITERALS = 100, 1000
"""The time to plan a body grows with the square of its literals, and a recursive one has a plan for each atom."""

_COMPUTED = (Kind.OPERATOR, Kind.FUNCTOR, Kind.CAST, Kind.AGGREGATE)
_MIRRORED = {">": "<", ">=": "<="}
_BITWISE = {"land": "band", "lor": "bor", "lxor": "bxor"}


@dataclass(frozen=True)
class Projection:
    """A relation that we add: some columns of another."""

    declaration: Declaration
    rule: Rule


def lower(head: Node, body: Sequence[Node], clause: Clause, schema: Schema) -> tuple[Rule, list[Projection]]:
    head, body = resolve_scopes(head, body)
    visible = variables([head, *body], into_aggregates=False)
    lowering = _Lowering(schema, clause, infer_types(head, body, schema), visible)
    for literal in body:
        lowering.literal(literal)
    atom = lowering.atom(head)
    return Rule(atom, lowering.body(head), clause), lowering.projections


@dataclass
class _Lowering:
    """Fills one body. An aggregate's body gets a copy, with `visible` and `literals` of its own."""

    schema: Schema
    clause: Clause
    types: Mapping[Node, Type]
    visible: set[str]
    literals: list[Literal] = field(default_factory=list)
    projections: list[Projection] = field(default_factory=list)
    numbers: Iterator[int] = field(default_factory=itertools.count)

    def literal(self, node: Node) -> None:
        inner = node.children[0] if node.kind is Kind.NOT else node
        if inner.kind is Kind.TEST:
            self._call(None, inner.text if inner is node else f"!{inner.text}", inner.children)
        elif node.kind is Kind.COMPARISON:
            self._comparison(node)
        elif node.kind is Kind.ATOM:
            self.literals.append(self.atom(node))
        else:
            atom = self.atom(inner)
            pairs = zip(inner.children, atom.arguments, strict=True)
            wildcards = (term for each, term in pairs if each.kind is Kind.WILDCARD and isinstance(term, Variable))
            self.literals.append(Negation(atom, frozenset(wildcards)))

    def atom(self, node: Node) -> Atom:
        return Atom(node.text, tuple(self._term(each) for each in node.children))

    def body(self, owner: Node) -> tuple[Literal, ...]:
        cure = "give a part of them a relation of its own."
        if len(self.literals) > MOST_LITERALS:
            raise owner.place.past_limit(f"this has more than {MOST_LITERALS:,} conditions and operations", cure)
        if sum(isinstance(each, Atom) for each in self.literals) > MOST_ATOMS:
            raise owner.place.past_limit(f"this joins more than {MOST_ATOMS} atoms", cure)
        return tuple(self.literals)

    def _comparison(self, node: Node) -> None:
        operator, (left, right) = node.text, node.children
        if operator in _MIRRORED:
            operator, left, right = _MIRRORED[operator], right, left
        if operator == "=":
            for target, source in ((left, right), (right, left)):
                if target.kind is Kind.VARIABLE and source.kind in _COMPUTED:
                    self._compute(Variable(target.text), source)
                    return
        if self.types[left] is Type.SYMBOL and operator in ("<", "<="):
            self._call(None, operator, (left, right))
        else:
            self.literals.append(Comparison(operator, self.types[left], self._term(left), self._term(right)))

    def _fresh(self) -> Variable:
        """No written name has a `#`. Those that start with one are left to the engine."""
        return Variable(f"_#{next(self.numbers)}")

    def _term(self, node: Node) -> Term:
        match node.kind:
            case Kind.VARIABLE:
                return Variable(node.text)
            case Kind.WILDCARD:
                return self._fresh()
            case Kind.STRING:
                return Constant(node.text)
            case Kind.INTEGER | Kind.UNSIGNED:
                return Constant(int(node.text))
            case _ if self._is_identity(node):
                return self._term(node.children[0])
            case _:
                result = self._fresh()
                self._compute(result, node)
                return result

    def _is_identity(self, node: Node) -> bool:
        is_conversion = node.kind is Kind.CAST or (node.kind is Kind.FUNCTOR and node.text.startswith("to_"))
        return is_conversion and self.types[node] is self.types[node.children[0]]

    def _compute(self, result: Variable, node: Node) -> None:
        type = self.types[node]
        if node.kind is Kind.AGGREGATE:
            self._aggregate(result, node)
        elif self._is_identity(node):
            self.literals.append(Comparison("=", type, result, self._term(node.children[0])))
        elif node.kind is Kind.CAST:
            self._call(result, f"to_{type}", node.children)
        elif node.kind is Kind.OPERATOR:
            self._operator(result, node)
        elif node.text in ("min", "max") and type is not Type.SYMBOL:
            best, *middle, last = map(self._term, node.children)
            for each in middle:
                best = self._arithmetic(node.text, type, best, each)
            self._arithmetic(node.text, type, best, last, result)
        else:
            self._call(result, node.text, node.children)

    def _call(self, result: Variable | None, function: str, arguments: Sequence[Node]) -> None:
        terms = tuple(self._term(each) for each in arguments)
        self.literals.append(Call(result, function, terms, tuple(self.types[each] for each in arguments)))

    def _arithmetic(self, operator: str, type: Type, left: Term, right: Term, result: Variable | None = None) -> Term:
        result = result or self._fresh()
        self.literals.append(Arithmetic(result, operator, type, left, right))
        return result

    def _operator(self, result: Variable, node: Node) -> None:
        type = self.types[node]
        match node.text, [self._term(each) for each in node.children]:
            case "-", [operand]:
                self._arithmetic("-", type, Constant(0), operand, result)
            case "bnot", [operand]:
                self._arithmetic("bxor", type, operand, Constant(-1 if type is Type.NUMBER else 0xFFFFFFFF), result)
            case "lnot", [operand]:
                self._arithmetic("bxor", type, self._truth(type, operand), Constant(1), result)
            case operator, [left, right] if operator in _BITWISE:
                self._arithmetic(_BITWISE[operator], type, self._truth(type, left), self._truth(type, right), result)
            case operator, [left, right]:
                self._arithmetic(operator, type, left, right, result)

    def _truth(self, type: Type, value: Term) -> Term:
        """0 for 0, and 1 for any other value, since only for 0 is the top bit clear in both it and its negation."""
        negation = self._arithmetic("-", type, Constant(0), value)
        return self._arithmetic("bshru", type, self._arithmetic("bor", type, value, negation), Constant(31))

    def _aggregate(self, result: Variable, node: Node) -> None:
        value, *body = node.children
        outer = variables([node]) & self.visible
        inner = replace(self, visible=outer | variables(node.children, into_aggregates=False), literals=[])
        ignores_wildcards = node.text == "sum" and _is_stored_by_souffle(node)
        for literal in body:
            inner.literal(self._project(literal) if ignores_wildcards and literal.kind is Kind.ATOM else literal)
        term = inner._term(value)
        shared = frozenset(map(Variable, outer))
        self.literals.append(Aggregate(result, node.text, self.types[node], term, inner.body(node), shared))

    def _project(self, atom: Node) -> Node:
        """The same atom without its wildcards, over a relation that lacks their columns."""
        kept = [index for index, each in enumerate(atom.children) if each.kind is not Kind.WILDCARD]
        if len(kept) == len(atom.children):
            return atom
        whole = self.schema.relations[atom.text]
        name = f"{whole.name}({', '.join(each if at in kept else '_' for at, each in enumerate(whole.columns))})"
        declaration = Declaration(name, tuple(whole.columns[at] for at in kept), tuple(whole.types[at] for at in kept))
        head = Atom(name, tuple(map(Variable, declaration.columns)))
        rule = Rule(head, (Atom(whole.name, tuple(map(Variable, whole.columns))),), self.clause)
        self.projections.append(Projection(declaration, rule))
        return Node(Kind.ATOM, name, atom.place, tuple(atom.children[at] for at in kept))


def _is_stored_by_souffle(aggregate: Node) -> bool:
    """Whether Soufflé first stores the body as a relation, which for a `sum` has columns only for named variables."""
    atoms = [each for each in aggregate.children if each.kind is Kind.ATOM]
    names = [each.text for each in walk(atoms) if each.kind is Kind.VARIABLE]
    has_inner_aggregate = any(each.kind is Kind.AGGREGATE for each in walk(aggregate.children))
    return len(atoms) > 1 or has_inner_aggregate or len(set(names)) < len(names)
