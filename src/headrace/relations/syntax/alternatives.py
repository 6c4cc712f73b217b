"""Puts a body in disjunctive normal form: a list of alternatives, each a list of literals."""

import itertools
import math

from headrace.relations.syntax.tree import Kind, Node

MOST_ALTERNATIVES = 1024

_OPPOSITES = {"=": "!=", "!=": "=", "<": ">=", ">=": "<", ">": "<=", "<=": ">"}


def alternatives(node: Node, *, is_negated: bool = False) -> list[list[Node]]:
    """In the result, a `NOT` is only ever around an atom or a test."""
    if node.kind is Kind.NOT:
        return alternatives(node.children[0], is_negated=not is_negated)
    if node.kind not in (Kind.AND, Kind.OR):
        return [[_negation(node) if is_negated else node]]
    is_choice = (node.kind is Kind.OR) != is_negated
    parts = [alternatives(child, is_negated=is_negated) for child in node.children]
    if (sum if is_choice else math.prod)(map(len, parts)) > MOST_ALTERNATIVES:
        cause = f"with each `;` multiplied out, this has more than {MOST_ALTERNATIVES:,} alternatives"
        raise node.place.past_limit(cause, "give some of the choices a relation of their own.")
    if is_choice:
        return list(itertools.chain.from_iterable(parts))
    return [list(itertools.chain.from_iterable(choice)) for choice in itertools.product(*parts)]


def _negation(literal: Node) -> Node:
    if literal.kind is Kind.COMPARISON:
        return Node(Kind.COMPARISON, _OPPOSITES[literal.text], literal.place, literal.children)
    return Node(Kind.NOT, "!", literal.place, (literal,))
