"""Resolves the symbols of units against one another, as a linker does, and joins the units into one program."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from pathlib import PurePath
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from headrace.errors import InputError
from headrace.llvm.bitcode import Unit
from headrace.llvm.bitcode.symbols import ALIAS, Binding
from headrace.llvm.code import Code, Functions, GlobalFlag, Initializers, Op, Texts, Values
from headrace.ops.arrays import NONE, Mask, Words, mask_of, starts_of, where
from headrace.ops.relations import Multimap

Key = TypeVar("Key", bound=Hashable)

_MOST_LISTED = 10
_COPIED_COLUMNS = ("op", "opcode", "number", "kind", "size", "stride", "span", "field", "line", "column")
_PLAIN_CONSTANTS = mask_of(np.array([Op.INTEGER, Op.OTHER_CONSTANT, Op.AGGREGATE]), len(Op))


def pull(units: Sequence[Unit], roots: Sequence[int]) -> list[Unit]:
    """The roots, then the units that their undefined symbols draw in, as from an archive. Link with `first_wins`."""
    providers = defaultdict(list)
    for unit in units:
        for name in unit.defines:
            providers[name].append(unit)
    chosen = [units[root] for root in dict.fromkeys(roots)]
    defined = {name for unit in chosen for name in unit.defines}
    origins = [PurePath(unit.name).parent.parts for unit in chosen]

    def preference(unit: Unit, origin: tuple[str, ...]) -> tuple[bool, int]:
        folders = PurePath(unit.name).parent.parts
        shared = sum(folders[:depth] == origin[:depth] for depth in range(1, min(len(folders), len(origin)) + 1))
        return "main" in unit.defines, -shared

    # Both lists grow as the loop runs.
    for unit, origin in zip(chosen, origins, strict=True):
        for name in unit.needs:
            if name not in defined and name in providers:
                provider = min(providers[name], key=lambda each: preference(each, origin))
                chosen.append(provider)
                origins.append(origin)
                defined |= provider.defines
    return chosen


def link(units: Sequence[Unit], *, first_wins: bool = False) -> Code:
    """With `first_wins`, a symbol's second strong definition is dropped. Without it, that is an error."""
    if not units:
        raise InputError("There is nothing to link. Give at least one C, IR or bitcode file.")
    if other := next((unit for unit in units if unit.code.pointer_size != units[0].code.pointer_size), None):
        raise InputError(
            f"{units[0].name} has pointers of {units[0].code.pointer_size} bytes, and {other.name} of "
            f"{other.code.pointer_size}. Compile both for one target, or leave one out with `--exclude GLOB`."
        )
    mains = [unit.name for unit in units if "main" in unit.defines and _has_strong_main(unit)]
    if len(mains) > 1 and not first_wins:
        more = f" and {len(mains) - _MOST_LISTED} more" if len(mains) > _MOST_LISTED else ""
        listed = ", ".join(mains[:_MOST_LISTED]) + more
        raise InputError(
            f"{len(mains)} units define `main`: {listed}. Pick one program with `--main FILE`. "
            "For the library alone, leave the programs out with `--exclude GLOB`."
        )
    row_starts = starts_of([len(unit.code.values) for unit in units], "values")
    return _prune(_concatenate(units, row_starts), _resolve(units, row_starts, first_wins))


def _has_strong_main(unit: Unit) -> bool:
    return any(symbol.name == "main" and symbol.binding == Binding.STRONG for symbol in unit.symbols)


@dataclass(frozen=True)
class _Resolution:
    """In terms of the rows of all units, one after another."""

    target: Words
    """What a use of each row means."""
    is_dropped: Mask
    exported: list[int]
    """The targets of exported aliases."""


def _resolve(units: Sequence[Unit], row_starts: Words, first_wins: bool) -> _Resolution:
    winners: dict[str, tuple[tuple[int, int], int, Unit]] = {}
    uses: list[tuple[int, str]] = []
    aliases: dict[int, tuple[int, bool]] = {}
    is_dropped = np.zeros(row_starts[-1], np.bool_)
    local, listed, common, strong = Binding.LOCAL, Binding.LIST, Binding.COMMON, Binding.STRONG
    for unit, first in zip(units, row_starts.tolist(), strict=False):
        sizes = unit.code.values.number[: len(unit.symbols)].tolist()
        for number, symbol in enumerate(unit.symbols):
            row, binding = first + number, symbol.binding
            if symbol.tag == ALIAS:
                aliases[row] = first + _aliased(unit, number), symbol.is_exported
            if binding is listed:
                is_dropped[row] = True
            elif binding is not local:
                uses.append((row, symbol.name))
                rank = binding, sizes[number] if binding is common or not symbol.is_defined else 0
                best = winners.get(symbol.name)
                if best is None or rank > best[0]:
                    winners[symbol.name] = rank, row, unit
                elif binding is strong and not first_wins:
                    raise InputError(
                        f"`{symbol.name}` is defined in both {best[2].name} and {unit.name}. "
                        "Pick one program with `--main FILE`, or leave a unit out with `--exclude GLOB`."
                    )
    rows = np.array([row for row, _ in uses], np.uint32)
    target = np.arange(row_starts[-1], dtype=np.uint32)
    target[rows] = [winners[name][1] for _, name in uses]
    is_dropped[rows] = target[rows] != rows
    # An alias names a place in its own unit, which stays even if another unit overrides the symbol there.
    live = {row: each for row, each in aliases.items() if not is_dropped[row]}
    meaning = np.arange(row_starts[-1], dtype=np.uint32)
    meaning[list(live)] = places = [place for place, _ in live.values()]
    is_dropped[places], is_dropped[list(aliases)] = False, True
    return _Resolution(meaning[target], is_dropped, [place for place, is_exported in live.values() if is_exported])


def _aliased(unit: Unit, row: int) -> int:
    """The end of a chain of aliases."""
    for _ in unit.symbols:
        row = unit.symbols[row].target
        if row >= len(unit.symbols) or unit.symbols[row].tag != ALIAS:
            return row
    raise InputError(f"{unit.name}: the alias `{unit.symbols[row].name}` stands for itself. Compile the unit again.")


def _intern(lists: Iterable[list[Key]]) -> tuple[list[Key], Words]:
    """The distinct items, and the position there of each given one. `NONE` comes last, for `take` to clip to."""
    positions: dict[Key, int] = {}
    numbers = [positions.setdefault(item, len(positions)) for items in lists for item in items]
    return list(positions), np.array([*numbers, NONE], np.uint32)


def _concatenate(units: Sequence[Unit], row_starts: Words) -> Code:
    """All units side by side, with nothing resolved. `constructors` still holds rows."""
    codes = [unit.code for unit in units]

    def column(of: Callable[[Code], NDArray[Any]], starts: Words | None = None) -> NDArray[Any]:
        """With `starts`, each unit's indices move up by its own."""
        parts = [of(code) for code in codes]
        if len(parts) == 1:
            return parts[0]
        joined = np.concatenate(parts, axis=-1)
        if starts is not None:
            shifts = np.repeat(starts[:-1], [part.shape[-1] for part in parts])
            np.add(joined, shifts, out=joined, where=joined != NONE)
        return joined

    def columns(table: str, names: Iterable[str], starts: Words | None = None) -> dict[str, Any]:
        getters = {name: attrgetter(f"{table}.{name}") for name in names}
        return {name: column(getter, starts) for name, getter in getters.items()}

    function_starts = starts_of([len(code.functions) for code in codes])
    block_starts = starts_of([code.functions.block_starts[-1] for code in codes], "blocks")
    type_starts = starts_of([len(unit.signatures) for unit in units])
    _, signatures = _intern(unit.signatures for unit in units)
    names, name_numbers = _intern(code.names for code in codes)
    files, file_numbers = _intern(code.files for code in codes)
    name = column(lambda code: code.values.name, starts_of([len(code.names) for code in codes]))
    file = column(lambda code: code.values.file, starts_of([len(code.files) for code in codes]))
    operand_counts = column(lambda code: code.values.operands.counts)
    values = Values(
        **columns("values", _COPIED_COLUMNS),
        **columns("values", ["function"], function_starts),
        **columns("values", ["block"], block_starts),
        detail=column(lambda code: code.values.detail).copy(),
        operands=Multimap(
            starts_of(operand_counts, "operands"), column(lambda code: code.values.operands.values, row_starts)
        ),
        name=name_numbers.take(name, mode="clip"),
        file=file_numbers.take(file, mode="clip"),
    )
    calls = values.having(Op.CALL)
    values.detail[calls] = signatures[
        values.detail[calls] + type_starts[np.searchsorted(row_starts, calls, "right") - 1]
    ]
    functions = Functions(
        symbols=[symbol for code in codes for symbol in code.functions.symbols],
        **columns("functions", ["value", "body_starts", "body_ends"], row_starts),
        **columns("functions", ["is_defined", "is_exported", "is_variadic", "parameter_count"]),
        signature=signatures[column(lambda code: code.functions.signature, type_starts)],
        block_starts=np.append(column(lambda code: code.functions.block_starts[:-1], block_starts), block_starts[-1]),
    )
    initializers = Initializers(
        **columns("initializers", ["owner", "value"], row_starts),
        **columns("initializers", ["offset", "stride", "span", "field"]),
    )
    edges = column(lambda code: code.block_edges, block_starts)
    constructors = column(lambda code: code.constructors, row_starts)
    texts = Texts(
        **columns("texts", ["owner"], row_starts),
        **columns("texts", ["start"], starts_of([len(code.texts.characters) for code in codes], "characters")),
        **columns("texts", ["length", "characters"]),
    )
    origin = [module for code in codes for module in code.modules], column(lambda code: code.is_kept)
    pointer_size = codes[0].pointer_size
    return Code(values, functions, initializers, edges, constructors, names, files, pointer_size, texts, *origin)


def _prune(code: Code, resolution: _Resolution) -> Code:
    """Sends uses to their targets, and removes what lost: symbols, their bodies, and constants that nothing uses."""
    values, functions, initializers, target = code.values, code.functions, code.initializers, resolution.target
    keeps_function = ~resolution.is_dropped[functions.value]
    keeps_block = np.repeat(keeps_function, np.diff(functions.block_starts))
    keeps_row = ~resolution.is_dropped
    for function in where(~keeps_function & functions.is_defined).tolist():
        keeps_row[functions.body_starts[function] : functions.body_ends[function]] = False
    counts = values.operands.counts
    operands = target[values.operands.values[np.repeat(keeps_row, counts)]]
    is_used = mask_of(operands, len(values))
    keeps_row &= ~_PLAIN_CONSTANTS[values.op]
    keeps_row |= is_used & (counts == 0)
    keeps_initializer = keeps_row[initializers.owner]
    addresses = target[initializers.value[keeps_initializer]]
    # A list such as `llvm.used` can be named after all, in IR that is written by hand.
    keeps_row[addresses[counts[addresses] == 0]] = True
    keeps_function = keeps_row[functions.value]

    rows, new_row = np.flatnonzero(keeps_row), starts_of(keeps_row)
    new_function, new_block = (
        np.append(starts_of(each)[:-1], np.uint32(NONE)) for each in (keeps_function, keeps_block)
    )
    is_exported = mask_of(np.array(resolution.exported, np.intp), len(values))
    detail = np.where(is_exported & (values.op == Op.GLOBAL), values.detail | GlobalFlag.EXPORTED.value, values.detail)
    detail[functions.value] = new_function[:-1]
    constructors = target[code.constructors]
    constructors = constructors[(values.op[constructors] == Op.FUNCTION) & keeps_row[constructors]]
    edges, texts, keeps_text = code.block_edges, code.texts, keeps_row[code.texts.owner]
    return replace(
        code,
        values=Values(
            **{name: getattr(values, name).take(rows) for name in (*_COPIED_COLUMNS, "name", "file")},
            detail=detail.take(rows),
            operands=Multimap(starts_of(counts.take(rows)), new_row.take(operands)),
            function=new_function.take(values.function.take(rows), mode="clip"),
            block=new_block.take(values.block.take(rows), mode="clip"),
        ),
        functions=Functions(
            symbols=[functions.symbols[function] for function in where(keeps_function).tolist()],
            value=new_row[functions.value[keeps_function]],
            is_defined=functions.is_defined[keeps_function],
            is_exported=(functions.is_exported | is_exported[functions.value])[keeps_function],
            is_variadic=functions.is_variadic[keeps_function],
            signature=functions.signature[keeps_function],
            parameter_count=functions.parameter_count[keeps_function],
            body_starts=new_row[functions.body_starts[keeps_function]],
            body_ends=new_row[functions.body_ends[keeps_function]],
            block_starts=starts_of(np.diff(functions.block_starts)[keeps_function]),
        ),
        initializers=Initializers(
            owner=new_row[initializers.owner[keeps_initializer]],
            value=new_row[addresses],
            **{name: getattr(initializers, name)[keeps_initializer] for name in ("offset", "stride", "span", "field")},
        ),
        block_edges=new_block[edges.compress(keeps_block[edges[0]], axis=1)],
        constructors=np.array(list(dict.fromkeys(detail[constructors].tolist())), np.uint32),
        texts=Texts(
            new_row[texts.owner[keeps_text]], texts.start[keeps_text], texts.length[keeps_text], texts.characters
        ),
        is_kept=keeps_row,
    )
