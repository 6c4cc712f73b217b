"""Resolves the symbols of units against one another, as a linker does, and joins the units into one program."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from headrace.errors import InputError
from headrace.files import shared_depth
from headrace.llvm.bitcode import Unit
from headrace.llvm.bitcode.symbols import ALIAS, VARIABLE, Binding
from headrace.llvm.code import Code, GlobalFlag, Op
from headrace.llvm.columns import Shift, filtered, interned, shift_by, stacked, stacked_column
from headrace.llvm.type_linking import link_typings
from headrace.ops.arrays import NONE, Mask, Words, lookup, mask_of, starts_of, where
from headrace.ops.relations import Multimap, select

_MOST_LISTED = 10
_OVERRIDABLE = (Binding.WEAK_REFERENCE, Binding.WEAK, Binding.COMMON)
_PLAIN_CONSTANTS = mask_of(np.array([Op.INTEGER, Op.OTHER_CONSTANT, Op.AGGREGATE]), len(Op))


def pull(units: Sequence[Unit], roots: Sequence[int]) -> list[Unit]:
    """The roots, then the units that their undefined symbols draw in, as from an archive. Link with `first_wins`."""
    providers = defaultdict(list)
    for unit in units:
        for name in unit.defines:
            providers[name].append(unit)
    chosen = [units[root] for root in dict.fromkeys(roots)]
    defined = {name for unit in chosen for name in unit.defines}
    origins = [Path(unit.name).parent for unit in chosen]
    # Both lists grow as the loop runs.
    for unit, origin in zip(chosen, origins, strict=True):
        for name in unit.needs:
            if name not in defined and name in providers:
                provider = min(providers[name], key=lambda each: _remoteness(each, origin))
                chosen.append(provider)
                origins.append(origin)
                defined |= provider.defines
    return chosen


def pull_program(units: Sequence[Unit], roots: Sequence[int]) -> list[Unit]:
    """Like `pull`, with the units that a program has although it names nothing in them.

    Those override its weak symbols, or have constructors. They are left out if they seem to be another program's.
    """
    number = {unit: index for index, unit in enumerate(units)}
    rivals = [index for index, unit in enumerate(units) if "main" in unit.defines and index not in roots]
    of_rivals = set(pull(units, rivals))

    def is_nearest(unit: Unit) -> bool:
        own, *others = (
            shared_depth(Path(unit.name).parent, Path(units[each].name).parent) for each in (roots[0], *rivals)
        )
        return own >= max(others, default=0)

    chosen = pull(units, roots)
    while True:
        strong = {name for unit in chosen for name in unit.insists_on}
        weak = {symbol.name for unit in chosen for symbol in unit.symbols if symbol.binding in _OVERRIDABLE} - strong
        taken, added = set(chosen), []
        for unit in sorted(units, key=lambda each: _remoteness(each, Path(chosen[0].name).parent)):
            if unit in taken or "main" in unit.defines or not strong.isdisjoint(unit.insists_on):
                continue
            runs_by_itself = len(unit.code.constructors) > 0 and unit not in of_rivals
            if (runs_by_itself or not weak.isdisjoint(unit.insists_on)) and is_nearest(unit):
                added.append(unit)
                strong |= unit.insists_on
        if not added:
            return chosen
        chosen = pull(units, [number[unit] for unit in (*chosen, *added)])


def _remoteness(unit: Unit, origin: Path) -> tuple[bool, int]:
    """A symbol is best taken from a unit that is no other program, and lies near the root that needs it."""
    return "main" in unit.defines, -shared_depth(Path(unit.name).parent, origin)


def link(units: Sequence[Unit], *, first_wins: bool = False) -> Code:
    """With `first_wins`, a symbol's second strong definition is dropped. Without it, that is an error."""
    if not units:
        raise InputError("There is nothing to link. Give at least one C, IR or bitcode file.")
    if other := next((unit for unit in units if unit.code.pointer_size != units[0].code.pointer_size), None):
        raise InputError(
            f"{units[0].name} has pointers of {units[0].code.pointer_size} bytes, and {other.name} of "
            f"{other.code.pointer_size}. Compile both for one target, or leave one out with `--exclude GLOB`."
        )
    if not first_wins:
        check_one_main(units)
    rows = shift_by((len(unit.code.values) for unit in units), "values")
    return _prune(_concatenate(units, rows), _resolve(units, rows.starts, first_wins))


def check_one_main(units: Sequence[Unit]) -> None:
    if len(mains := [unit.name for unit in units if "main" in unit.insists_on]) > 1:
        more = f" and {len(mains) - _MOST_LISTED} more" if len(mains) > _MOST_LISTED else ""
        listed = ", ".join(mains[:_MOST_LISTED]) + more
        raise InputError(
            f"{len(mains)} units define `main`: {listed}. Pick one program with `--main FILE`. "
            "For the library alone, leave the programs out with `--exclude GLOB`."
        )


@dataclass(frozen=True)
class _Resolution:
    """In terms of the rows of all units, one after another."""

    target: Words
    """For each row, the one that its uses should name: itself, unless it is a symbol that resolved to another."""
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
                    old_c = "If it is a variable that a header defines, give `-- -fcommon`, as old compilers assumed. "
                    raise InputError(
                        f"`{symbol.name}` is defined in both {best[2].name} and {unit.name}. "
                        f"{old_c if symbol.tag == VARIABLE else ''}"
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


def _concatenate(units: Sequence[Unit], rows: Shift) -> Code:
    """All units side by side, with nothing resolved. `constructors` still holds rows."""
    codes = [unit.code for unit in units]
    values, functions = [code.values for code in codes], [code.functions for code in codes]
    blocks = shift_by((each.block_starts[-1] for each in functions), "blocks")
    names, name = interned([code.names for code in codes], [each.name for each in values])
    files, file = interned([code.files for code in codes], [each.file for each in values])
    operands = Multimap(
        starts_of(stacked_column([each.operands.counts for each in values]), "operands"),
        stacked_column([each.operands.values for each in values], rows),
    )
    all_values = stacked(
        values,
        function=shift_by(map(len, functions)),
        block=blocks,
        detail=np.concatenate([each.detail for each in values]),
        operands=operands,
        name=name,
        file=file,
    )
    types = [code.signatures for code in codes]
    signatures, signature = interned(types, [each.signature for each in functions])
    _, called = interned(types, [each.signature(each.having(Op.CALL)) for each in values])
    all_values.detail[all_values.having(Op.CALL)] = called
    block_starts = np.append(stacked_column([each.block_starts[:-1] for each in functions], blocks), blocks.starts[-1])
    texts = {int(rows.starts[at]) + row: text for at, code in enumerate(codes) for row, text in code.texts.items()}
    sections = {
        int(rows.starts[at]) + row: name for at, each in enumerate(codes) for row, name in each.sections.items()
    }
    return stacked(
        codes,
        values=all_values,
        functions=stacked(
            functions, value=rows, body_starts=rows, body_ends=rows, signature=signature, block_starts=block_starts
        ),
        initializers=stacked([code.initializers for code in codes], owner=rows, value=rows),
        texts=texts,
        sections=sections,
        block_edges=blocks,
        case_edges=blocks,
        constructors=rows,
        names=names,
        files=files,
        signatures=signatures,
        typing=link_typings([code.typing for code in codes]),
        pointer_size=codes[0].pointer_size,
    )


def _prune(code: Code, resolution: _Resolution) -> Code:
    """Points each use at its resolved symbol. Removes the other symbols, their bodies, and unused constants."""
    values, functions, initializers, target = code.values, code.functions, code.initializers, resolution.target
    keeps_function = ~resolution.is_dropped[functions.value]
    keeps_block = np.repeat(keeps_function, np.diff(functions.block_starts))
    keeps_row = ~resolution.is_dropped
    for function in where(~keeps_function & functions.is_defined).tolist():
        keeps_row[functions.body_starts[function] : functions.body_ends[function]] = False
    counts = values.operands.counts
    operands = target.take(values.operands.values[np.repeat(keeps_row, counts)])
    is_used = mask_of(operands, len(values))
    keeps_row &= ~_PLAIN_CONSTANTS.take(values.op)
    keeps_row |= is_used & (counts == 0)
    kept_initializers = np.flatnonzero(keeps_row[initializers.owner])
    addresses = target[initializers.value[kept_initializers]]
    # A list such as `llvm.used` can be named after all, in IR that is written by hand.
    keeps_row[addresses[counts[addresses] == 0]] = True

    rows, kept_functions = np.flatnonzero(keeps_row), np.flatnonzero(keeps_row[functions.value])
    new_row, new_function, new_block = map(starts_of, (keeps_row, keeps_row[functions.value], keeps_block))
    exported, detail = np.array(resolution.exported, np.intp), values.detail.copy()
    detail[exported[values.op[exported] == Op.GLOBAL]] |= GlobalFlag.EXPORTED.value
    detail[functions.value] = new_function[:-1]
    constructors = target[code.constructors]
    constructors = constructors[(values.op[constructors] == Op.FUNCTION) & keeps_row[constructors]]
    return replace(
        code,
        values=filtered(
            values,
            rows,
            detail=detail.take(rows),
            operands=Multimap(starts_of(counts.take(rows)), new_row.take(operands)),
            function=lookup(new_function, values.function.take(rows), NONE),
            block=lookup(new_block, values.block.take(rows), NONE),
        ),
        functions=filtered(
            functions,
            kept_functions,
            symbols=[functions.symbols[function] for function in kept_functions.tolist()],
            value=new_row[functions.value[kept_functions]],
            is_exported=(functions.is_exported | mask_of(exported, len(values))[functions.value])[kept_functions],
            body_starts=new_row[functions.body_starts[kept_functions]],
            body_ends=new_row[functions.body_ends[kept_functions]],
            block_starts=starts_of(np.diff(functions.block_starts)[kept_functions]),
        ),
        initializers=filtered(
            initializers,
            kept_initializers,
            owner=new_row[initializers.owner[kept_initializers]],
            value=new_row[addresses],
        ),
        block_edges=new_block[select(code.block_edges, keeps_block[code.block_edges[0]])],
        case_edges=new_block[select(code.case_edges, keeps_block[code.case_edges[0]])],
        case_values=code.case_values[keeps_block[code.case_edges[0]]],
        constructors=np.array(list(dict.fromkeys(detail[constructors].tolist())), np.uint32),
        texts={int(new_row[row]): text for row, text in code.texts.items() if keeps_row[row]},
        sections={int(new_row[row]): name for row, name in code.sections.items() if keeps_row[row]},
        typing=replace(code.typing, evidence=filtered(code.typing.evidence, rows)),
    )
