"""The typed, structured, immutable IR: its nodes, validator, printer, optimiser and JSON form."""

from headrace.ir.nodes import (
    Assign,
    Atomic,
    Barrier,
    Binary,
    Bitcast,
    Block,
    Branch,
    Break,
    Call,
    Cast,
    Constant,
    Continue,
    Declaration,
    For,
    Function,
    Id,
    IdKind,
    If,
    Length,
    Load,
    Location,
    Loop,
    Prelude,
    Program,
    Return,
    Select,
    Store,
    Unary,
    Variable,
    WorkgroupArray,
)
from headrace.ir.operators import AtomicOperator, BinaryOperator, UnaryOperator
from headrace.ir.printer import format_program
from headrace.ir.types import Access, Buffer, Scalar
from headrace.ir.validation import validate
from headrace.ir.validation.limits import Limits

__all__ = [
    "Access",
    "Assign",
    "Atomic",
    "AtomicOperator",
    "Barrier",
    "Binary",
    "BinaryOperator",
    "Bitcast",
    "Block",
    "Branch",
    "Break",
    "Buffer",
    "Call",
    "Cast",
    "Constant",
    "Continue",
    "Declaration",
    "For",
    "Function",
    "Id",
    "IdKind",
    "If",
    "Length",
    "Limits",
    "Load",
    "Location",
    "Loop",
    "Prelude",
    "Program",
    "Return",
    "Scalar",
    "Select",
    "Store",
    "Unary",
    "UnaryOperator",
    "Variable",
    "WorkgroupArray",
    "format_program",
    "from_json",
    "optimize",
    "to_json",
    "validate",
]

# These three import their modules at first use, which keeps them out of every start.


def optimize(program: Program) -> Program:
    """A valid program that computes the same, with calls inlined, constants folded, and common and dead code removed.

    Raises `KernelError` if the program is not valid.
    """
    from headrace.ir import passes

    return passes.optimize(program)


def to_json(program: Program) -> str:
    """The program, with its locations, as strict JSON that every later release reads."""
    from headrace.ir import serialization

    return serialization.write(program)


def from_json(text: str | bytes) -> Program:
    """The inverse of `to_json`. Raises `InputError` or `LimitError` for a bad file, but does not validate."""
    from headrace.ir import serialization

    return serialization.read(text)
