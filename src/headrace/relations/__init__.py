"""Datalog in Soufflé's syntax, evaluated by kernels on any device."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from headrace.errors import InputError

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from headrace.backends.selection import DeviceLike

__all__ = ["solve"]


def solve(
    text: str,
    inputs: "Mapping[str, Iterable[Sequence[int | str]] | NDArray[Any]] | None" = None,
    *,
    device: "DeviceLike" = None,
    memory_budget: int | None = None,
) -> "dict[str, NDArray[Any]]":
    """Evaluates rules, and gives each `.output` as an `(n, arity)` array of distinct rows in ascending order.

    `inputs` gives each `.input` as a list of rows or an `(n, arity)` array. An output has the dtype `object` if a
    column holds symbols. A mistake in the rules or the inputs raises `InputError`, and a result that would take more
    than `memory_budget` bytes raises `LimitError`.
    """
    # Imported here, so that reading rules, which imports this package, pays for neither NumPy nor the kernels.
    from headrace.relations.engine import evaluate
    from headrace.relations.reading import parse_rules
    from headrace.relations.rows import input_tuples

    if not isinstance(text, str):
        raise InputError(f"The rules are a {type(text).__name__}. Give their text, as from `path.read_text()`.")
    program = parse_rules(text)
    tuples = input_tuples(program, {} if inputs is None else inputs)
    evaluation = evaluate(program, tuples, device=device, memory_budget=memory_budget)
    return {name: output.as_array() for name, output in evaluation.outputs.items()}
