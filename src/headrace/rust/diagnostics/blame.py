"""The links of a chain of outlives constraints, and the one of them that a programmer would want to see."""

from itertools import pairwise

from headrace.rust.diagnostics.flow import STATIC
from headrace.rust.diagnostics.function import Function
from headrace.rust.mir.dump import Constraint

_UNKNOWN = Constraint("Internal", None, None, is_expanded=False, makes_trait_object=False)
_RETURN, _OBJECT, _WRITTEN, _INFERRED, _BOUND, _ROUTINE, _SIGNATURE, _HIDDEN = range(8)
"""The ranks of constraints, the most interesting first."""
_KINDS = {
    "Return": (_RETURN, "returning this"),
    "OpaqueType": (_RETURN, "the `impl Trait` type"),
    "Yield": (_WRITTEN, "yielding this"),
    "UseAsConst": (_WRITTEN, "using this as a constant"),
    "UseAsStatic": (_WRITTEN, "using this as a static"),
    "TypeAnnotation": (_WRITTEN, "this type annotation"),
    "Cast": (_WRITTEN, "this coercion"),
    "CallArgument": (_WRITTEN, "this call"),
    "CopyBound": (_WRITTEN, "copying this"),
    "SizedBound": (_WRITTEN, "this use"),
    "Assignment": (_WRITTEN, "this assignment"),
    "Usage": (_WRITTEN, "this use"),
    "ClosureUpvar": (_WRITTEN, "the closure's capture"),
    "TypeAnnotation(GenericArg)": (_INFERRED, "this generic argument"),
    "Predicate": (_BOUND, "a bound on this call"),
    "Boring": (_ROUTINE, "this expression"),
    "BoringNoLocation": (_SIGNATURE, "this type"),
}


def kind_of(constraint: Constraint) -> str:
    return constraint.category.partition("(")[0]


def cause(constraint: Constraint) -> str:
    """The subject of "... requires"."""
    return _lookup(constraint)[1]


def is_interesting(constraint: Constraint) -> bool:
    """Most constraints only carry an origin from one temporary to the next. rustc calls those boring."""
    return _rank(constraint) < _ROUTINE


def links(function: Function, chain: list[str]) -> list[Constraint]:
    """The reason for each step. Of several for one step, the most interesting."""
    return [min(function.mir.constraints.get(pair) or [_UNKNOWN], key=_rank) for pair in pairwise(chain)]


def blamed(function: Function, chain: list[str]) -> Constraint:
    """The last of the most interesting links."""
    steps = links(function, chain) or [_UNKNOWN]
    ranks = [_OBJECT if step.makes_trait_object and chain[-1] == STATIC else _rank(step) for step in steps]
    return steps[max(index for index, rank in enumerate(ranks) if rank == min(ranks))]


def _lookup(constraint: Constraint) -> tuple[int, str]:
    return _KINDS.get(constraint.category) or _KINDS.get(kind_of(constraint), (_HIDDEN, "this code"))


def _rank(constraint: Constraint) -> int:
    return _lookup(constraint)[0]
