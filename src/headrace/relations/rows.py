"""Checks the rows that a caller gives in Python, and turns them into columns."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from headrace.errors import InputError
from headrace.ops.arrays import Integers
from headrace.relations.columns import Column, Symbols, Tuples
from headrace.relations.rules import RANGES, Declaration, RuleProgram, Type
from headrace.relations.syntax.schema import signature
from headrace.relations.syntax.source import suggestion

_Values = Sequence[Any] | NDArray[Any]


def input_tuples(program: RuleProgram, inputs: Mapping[str, object]) -> dict[str, Tuples]:
    """An input that no output depends on may be left out, and is not looked at."""
    if not isinstance(inputs, Mapping):
        raise InputError(f"inputs is a {type(inputs).__name__}. Give a dict from the names of relations to their rows.")
    wanted = dict.fromkeys(each.relation for each in program.inputs)
    needed = {name for stratum in program.strata for name in stratum.relations}
    for name in inputs:
        if name not in program.declarations:
            cure = suggestion(str(name), wanted, "declare it with `.decl` and `.input`.")
            raise InputError(f"inputs has {name!r}, which the rules do not declare. Fix: {cure}")
        if name in needed and name not in wanted:
            raise InputError(f"inputs has {name!r}, which is not an input. Add `.input {name}` to the rules.")
    for name in wanted:
        if name not in inputs:
            raise InputError(f"The rules have `.input {name}`, but inputs lacks {name!r}. Give its rows, or `[]`.")
    return {name: _tuples(program.declarations[name], inputs[name]) for name in wanted}


def _tuples(declaration: Declaration, rows: object) -> Tuples:
    name, arity = declaration.name, len(declaration.types)
    cure = f"Give a list of rows, or an array of the shape (n, {arity}), for `{signature(declaration)}`."
    columns: Sequence[_Values]
    if hasattr(rows, "__array__"):
        array = np.asarray(rows)
        if array.shape == (0,):
            array = array.reshape(0, arity)
        if array.ndim != 2 or array.shape[1] != arity:
            raise InputError(f"The input `{name}` has the shape {array.shape}. {cure}")
        count, columns = len(array), list(array.T)
    else:
        if not isinstance(rows, Iterable) or isinstance(rows, str | bytes | Mapping):
            raise InputError(f"The input `{name}` is a {type(rows).__name__}. {cure}")
        listed = list(rows)
        for index, row in enumerate(listed):
            if not isinstance(row, tuple | list | np.ndarray) or getattr(row, "ndim", 1) != 1 or len(row) != arity:
                raise InputError(f"The input `{name}`, row {index}: {_shown(row)} is not a row of {arity}. {cure}")
        count, columns = len(listed), [[row[at] for row in listed] for at in range(arity)]
    return Tuples(count, [_column(declaration, at, values) for at, values in enumerate(columns)])


def _column(declaration: Declaration, at: int, values: _Values) -> Column:
    type_ = declaration.types[at]

    def error(index: int, fault: str) -> InputError:
        place = f"The input `{declaration.name}`, row {index}, column `{declaration.columns[at]}`"
        return InputError(f"{place}: {_shown(values[index])} {fault}")

    if type_ is Type.SYMBOL:
        texts = values.tolist() if isinstance(values, np.ndarray) else values
        if (index := _first_stranger(texts, (str,))) is not None:
            raise error(index, "is not a symbol. Give a `str`, or declare the column as a number.")
        return _symbols(texts)

    allowed = RANGES[type_]
    is_integer_array = isinstance(values, np.ndarray) and values.dtype.kind in "iu"
    if not is_integer_array and (index := _first_stranger(values, (int, np.integer))) is not None:
        raise error(index, "is not an integer. Give an `int`, or declare the column as a symbol.")
    least, most = (np.min, np.max) if is_integer_array else (min, max)
    if len(values) and (int(least(values)) not in allowed or int(most(values)) not in allowed):
        index = next(index for index, value in enumerate(values) if int(value) not in allowed)
        raise error(index, f"is out of range for `{type_}`. Use a value from {allowed[0]} to {allowed[-1]}.")
    integers: Integers = np.asarray(values, None if is_integer_array else np.int64)
    return integers


def _first_stranger(values: _Values, expected: tuple[type, ...]) -> int | None:
    """The first value of another type. A `bool` is an `int` to Python, but is more likely a mistake here."""
    strangers = {each for each in set(map(type, values)) if each is bool or not issubclass(each, expected)}
    return next(index for index, value in enumerate(values) if type(value) in strangers) if strangers else None


def _symbols(texts: Collection[str]) -> Symbols:
    codes = {text: code for code, text in enumerate(dict.fromkeys(texts))}
    return Symbols(np.fromiter(map(codes.__getitem__, texts), np.uint32, len(texts)), list(map(str, codes)))


def _shown(value: object) -> str:
    if isinstance(value, int) and value.bit_length() > 200:
        return f"an integer of {value.bit_length():,} bits"
    return repr(value.item() if isinstance(value, np.generic) else value)[:80]
