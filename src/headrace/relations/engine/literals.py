"""What a literal needs and what it binds."""

from collections import Counter
from collections.abc import Container, Iterable
from typing import assert_never

from headrace.relations.rules import Aggregate, Arithmetic, Atom, Call, Comparison, Literal, Negation, Term, Variable


def variables(terms: Iterable[Term | None]) -> list[Variable]:
    return [term for term in terms if isinstance(term, Variable)]


def mentioned(literal: Literal) -> list[Variable]:
    """The variables that the rest of its body can see, once for each mention."""
    match literal:
        case Atom():
            return variables(literal.arguments)
        case Negation():
            return [each for each in variables(literal.atom.arguments) if each not in literal.wildcards]
        case Comparison():
            return variables((literal.left, literal.right))
        case Arithmetic() | Call() | Aggregate():
            return variables((literal.result, *operands(literal)))
        case _:
            assert_never(literal)


def operands(literal: Arithmetic | Call | Aggregate) -> tuple[Term, ...]:
    if isinstance(literal, Aggregate):
        return tuple(sorted(literal.outer, key=lambda each: each.name))
    return literal.arguments if isinstance(literal, Call) else (literal.left, literal.right)


def is_ready(literal: Literal, bound: Container[Variable]) -> bool:
    """Whether it can run once these variables have values. An atom always can."""
    unbound = sum(each not in bound for each in mentioned(literal))
    if isinstance(literal, Comparison | Arithmetic) and literal.operator in ("=", "+", "-"):
        return unbound <= 1
    if isinstance(literal, Arithmetic | Call | Aggregate):
        return all(each in bound for each in variables(operands(literal)))
    return isinstance(literal, Atom) or not unbound


def solved(literal: Literal, bound: Container[Variable]) -> Literal:
    """A sum or a difference that is ready, solved for the operand that is not bound, if one is not."""
    if isinstance(literal, Arithmetic):
        total, left, right, kind = literal.result, literal.left, literal.right, literal.type
        if isinstance(left, Variable) and left not in bound:
            return Arithmetic(left, "-" if literal.operator == "+" else "+", kind, total, right)
        if isinstance(right, Variable) and right not in bound:
            return Arithmetic(right, "-", kind, *((total, left) if literal.operator == "+" else (left, total)))
    return literal


def ignored(body: Iterable[Literal], wanted: Iterable[Term]) -> set[Variable]:
    """The variables of atoms whose values nothing uses, so that their columns can be projected away."""
    mentions, found = Counter(variables(wanted)), set[Variable]()
    for literal in body:
        mentions.update(mentioned(literal))
        if isinstance(literal, Negation):
            found |= literal.wildcards
    return found | {variable for variable, count in mentions.items() if count == 1}
