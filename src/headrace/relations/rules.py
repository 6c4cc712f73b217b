"""Checked rules in normal form: what the front end makes, and the engine runs.

A rule has one head, and a body with no disjunction and no nested expression. Each `_` is a variable of its own.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum


class Type(StrEnum):
    NUMBER = "number"
    UNSIGNED = "unsigned"
    SYMBOL = "symbol"


RANGES = {Type.NUMBER: range(-(1 << 31), 1 << 31), Type.UNSIGNED: range(1 << 32)}


@dataclass(frozen=True, slots=True)
class Variable:
    name: str


@dataclass(frozen=True, slots=True)
class Constant:
    value: int | str


Term = Variable | Constant


@dataclass(frozen=True, slots=True)
class Atom:
    relation: str
    arguments: tuple[Term, ...]


@dataclass(frozen=True, slots=True)
class Negation:
    atom: Atom
    wildcards: frozenset[Variable]
    """These stand for any value. The rest of the body binds the atom's other variables."""


@dataclass(frozen=True, slots=True)
class Comparison:
    """`=` binds one side if the other is bound. Symbols have only `=` and `!=` here: their order is a `Call`."""

    operator: str
    """One of `=`, `!=`, `<` and `<=`."""
    type: Type
    left: Term
    right: Term


@dataclass(frozen=True, slots=True)
class Arithmetic:
    """Binds `result`, or tests it if it is bound. It wraps at 32 bits, and fails on a division by zero."""

    result: Variable
    operator: str
    """One of `+ - * / % ^ band bor bxor bshl bshr bshru min max`. The other operators are written in these."""
    type: Type
    left: Term
    right: Term


@dataclass(frozen=True, slots=True)
class Call:
    """A function of text, which the host evaluates. It binds or tests `result`, and fails where it has no value."""

    result: Variable | None
    """A test has none."""
    function: str
    """A key of `functors.FUNCTORS`."""
    arguments: tuple[Term, ...]
    types: tuple[Type, ...]
    """Of the arguments."""


@dataclass(frozen=True, slots=True)
class Aggregate:
    """Binds or tests `result`, from each distinct way to give the body's own variables values.

    If there is no way, `count` and `sum` give 0, and `min` and `max` fail.
    """

    result: Variable
    function: str
    type: Type
    value: Term
    """For `count` it is the constant 1."""
    body: tuple["Literal", ...]
    outer: frozenset[Variable]
    """The variables that the enclosing body binds. All others are the aggregate's own, and occur nowhere else."""


Literal = Atom | Negation | Comparison | Arithmetic | Call | Aggregate


@dataclass(frozen=True, slots=True)
class Clause:
    """A rule as the user wrote it. Several heads, or a `;`, make several `Rule`s of one clause."""

    file: str
    line: int
    text: str


@dataclass(frozen=True, slots=True)
class Rule:
    head: Atom
    body: tuple[Literal, ...]
    clause: Clause


@dataclass(frozen=True, slots=True)
class Declaration:
    name: str
    columns: tuple[str, ...]
    types: tuple[Type, ...]


@dataclass(frozen=True, slots=True)
class Stratum:
    """Relations that depend on one another, and all the rules with one of them as the head."""

    relations: tuple[str, ...]
    rules: tuple[Rule, ...]


@dataclass(frozen=True, slots=True)
class Transfer:
    """An `.input` or an `.output`, and its file."""

    relation: str
    file: str
    delimiter: str = "\t"
    has_headers: bool = False


@dataclass(frozen=True)
class RuleProgram:
    """Only what an `.output` or a `.printsize` depends on is among the strata, the inputs and the facts."""

    declarations: Mapping[str, Declaration]
    strata: tuple[Stratum, ...]
    """In an order of evaluation. Each needed relation is in one, even if it has no rule."""
    facts: Mapping[str, list[tuple[int | str, ...]]]
    """The inline facts whose arguments are all constants."""
    inputs: tuple[Transfer, ...]
    outputs: tuple[Transfer, ...]
    printed_sizes: tuple[str, ...]
    warnings: tuple[str, ...] = ()
    """What is valid, but probably a mistake."""
