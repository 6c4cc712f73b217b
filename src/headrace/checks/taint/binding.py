"""Binds the entries of the rules to a program: first to its functions, and then to the calls of those."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import NamedTuple

import numpy as np

from headrace.checks.taint.rules import RESULT, Entry, Role, RuleSet
from headrace.files import ends_with
from headrace.llvm.code import Functions, Op, Promise
from headrace.llvm.functions import last_name, meaning, split_file
from headrace.llvm.mangling import Language, is_mangled, source_name
from headrace.llvm.symbols import readable, spellings
from headrace.memory import effects
from headrace.memory.effects import NEW, UNKNOWN, Assign, Model, argument
from headrace.memory.models import Models
from headrace.memory.program import AnalysedProgram
from headrace.ops.arrays import NONE, Mask, Words, lookup, mask_of, where
from headrace.ops.tables import rows_at

_FORTIFIED = {
    **dict.fromkeys(("printf", "vprintf", "wprintf", "vwprintf"), (0, 1)),
    **dict.fromkeys(("fprintf", "vfprintf", "fwprintf", "vfwprintf", "dprintf", "vdprintf"), (1, 1)),
    **dict.fromkeys(("syslog", "vsyslog", "asprintf", "vasprintf", "fgets", "fgetws", "fread"), (1, 1)),
    **dict.fromkeys(("sprintf", "vsprintf"), (1, 2)),
    **dict.fromkeys(("snprintf", "vsnprintf", "swprintf", "vswprintf"), (2, 2)),
    **dict.fromkeys(("recv", "recvfrom"), (3, 1)),
}
"""The position and count of the extra arguments of `__NAME_chk`. The other fortified functions take theirs last."""


@dataclass(frozen=True)
class Matches:
    """The functions that each entry describes."""

    entries: list[tuple[Entry, list[int]]]
    names: list[str]
    """For each function, the name that the source uses."""
    is_wrapper: Mask
    """For each function, whether it is a header's inline copy of a libc function. The rules replace its body."""
    has_result_rule: Mask
    """For each function, whether a propagator names its result."""

    def having(self, role: Role) -> list[tuple[Entry, list[int]]]:
        return [(entry, functions) for entry, functions in self.entries if entry.role is role]


class Binding(NamedTuple):
    """An entry, and the calls that it applies to. Its selectors count any extra arguments of a fortified callee."""

    entry: Entry
    rows: Words
    callees: Words
    is_certain: Mask
    """Whether the call has no other target."""

    def only(self, is_kept: Mask) -> "Binding":
        return Binding(self.entry, self.rows[is_kept], self.callees[is_kept], self.is_certain[is_kept])


class Endpoint(NamedTuple):
    """A source or a sink, at the instruction or function `row`."""

    entry: Entry
    name: str
    """Of the function or variable."""
    node: int
    row: int
    callee: int = NONE
    room: int = 0
    """The bytes of the buffer that a sink fills, or 0 if that is unknown."""


@dataclass(frozen=True)
class Bindings:
    matches: Matches
    calls: dict[Role, list[Binding]]
    values: list[Endpoint]
    """The parameters, and the uses of global variables, that are sources. A node is still a value of the program."""


def match_functions(program: AnalysedProgram, rules: RuleSet) -> Matches:
    functions, names, libc = program.code.functions, program.function_names, program.models.functions
    is_defined, is_wrapper = functions.is_defined.tolist(), np.zeros(len(functions), np.bool_)

    def file_of(function: int) -> str:
        file, _, _ = program.listing.place(int(functions.value[function]))
        return file or ""

    named, scoped = defaultdict(list), defaultdict(list)
    for function, (name, symbol) in enumerate(zip(names, functions.symbols, strict=True)):
        if source := source_name(symbol):
            for each in {symbol, *(last_name(path) for path in source.paths)}:
                scoped[each].append(function)
            continue
        if is_defined[function] and name in libc and not functions.is_exported[function]:
            is_wrapper[function] = ".inline" in symbol or file_of(function).endswith(".h")
        for each in {name, symbol} if is_defined[function] else {name, *spellings(symbol)}:
            named[each].append(function)

    def in_scopes(name: str, *, is_built_in: bool) -> Iterator[int]:
        """A bare name is none of the standard library's, whose methods have such common names as `read`."""
        for function in scoped.get(name if is_mangled(name) else last_name(name), ()):
            is_standard, symbol = functions.is_library[function], functions.symbols[function]
            is_meant = is_standard and "::" in name if is_built_in else "::" in name or not is_standard
            if symbol == name or (is_meant and meaning(symbol, name)):
                yield function

    def described_by(entry: Entry) -> Iterator[int]:
        for file, name in map(split_file, entry.functions):
            for function in (*named.get(name, ()), *in_scopes(name, is_built_in=entry.is_built_in)):
                # The built-in rules for libc's `error` or `getline` say nothing about a program's own.
                is_own = entry.is_built_in and name in libc and is_defined[function] and not is_wrapper[function]
                if not is_own and (not file or not PurePath(file).parts or ends_with(file_of(function), file)):
                    yield function

    entries = [(entry, list(dict.fromkeys(described_by(entry)))) for entry in rules.entries]
    has_result_rule = np.zeros(len(functions), np.bool_)
    for entry, described in entries:
        has_result_rule[described] |= entry.role is Role.PROPAGATOR and RESULT in entry.outputs
    return Matches(entries, names, is_wrapper, has_result_rule)


def with_models_from_rules(program: AnalysedProgram, matches: Matches) -> Models:
    """Adds models for the unknown functions that the rules describe. Gives the same models if there are none.

    Unknown code may return any pointer that it was ever given, so an escaped string would alias the raw one. In these
    models a result is new memory, and a sink does not keep its text, though a user's sink may return it.
    """
    functions, models = program.code.functions, program.models
    unknown = {each for each in where(~functions.is_defined).tolist() if models.find(functions.symbols[each]) is None}
    added: dict[str, Model] = {}
    for role in (Role.SOURCE, Role.PROPAGATOR, Role.SANITIZER):
        for entry, described in matches.having(role):
            for function in unknown.intersection(described) if RESULT in entry.outputs else ():
                given = map(argument, range(functions.parameter_count[function]))
                escapes = (Assign(UNKNOWN, each) for each in given if not entry.is_built_in)
                added[functions.symbols[function]] = (Assign(effects.RESULT, NEW), *escapes)
    for entry, described in matches.having(Role.SINK):
        for function in unknown.intersection(described):
            texts = {each.position for each in entry.inputs}
            kept = set(range(functions.parameter_count[function])) - texts
            returned = [UNKNOWN, *(argument(each) for each in sorted(texts) if not entry.is_built_in)]
            results = (Assign(effects.RESULT, each) for each in returned)
            escapes = (Assign(UNKNOWN, argument(each)) for each in sorted(kept))
            added.setdefault(functions.symbols[function], (*results, *escapes))
    return replace(models, functions=models.functions | added) if added else models


def bind(program: AnalysedProgram, matches: Matches) -> Bindings:
    """Leaves out the calls inside wrappers."""
    values, calls = program.values, program.calls
    bound: dict[Role, list[Binding]] = {role: [] for role in Role}
    for entry, functions in _by_form(matches, program.code.functions):
        edges = calls.sites_of(functions)
        site, callee = rows_at(edges, ~matches.is_wrapper[calls.caller[edges.site]])
        if entry.is_built_in and entry.role is Role.SOURCE and "mmap" in entry.functions:
            # An anonymous mapping has a constant for its descriptor, and is no input.
            maps_file = lookup(values.op, values.argument(calls.row[site], 4), Op.INTEGER) != Op.INTEGER
            site, callee = site[maps_file], callee[maps_file]
        if entry.into or entry.format:
            # The standard library checks its own copies, and so do Rust's dependencies, in ways that are not followed.
            own, is_dependency = program.code.functions, program.listing.provenance.is_dependency
            is_own = ~(own.is_library | is_dependency & (own.language == Language.RUST))[calls.caller[site]]
            site, callee = site[is_own], callee[is_own]
        if len(site):
            bound[entry.role].append(Binding(entry, calls.row[site], callee, calls.is_certain[site]))
    sources = []
    for entry, described in matches.having(Role.SOURCE):
        sources += [*_parameters(program, entry, described, matches.names), *_variable_uses(program, entry)]
    return Bindings(matches, bound, sources)


def _by_form(matches: Matches, functions: Functions) -> Iterator[tuple[Entry, Words]]:
    """Each entry with its functions, and a copy of it for those that take their arguments at other positions."""
    in_memory = functions.promise(Promise.RETURNS_IN_MEMORY)
    for entry, described in matches.entries:
        by_form = defaultdict(list)
        for function in described:
            symbol, form = functions.symbols[function], entry
            if is_mangled(symbol) and in_memory[function]:
                form = entry.returning_in_memory()
            elif symbol.endswith("_chk") and symbol not in entry.functions and matches.names[function] in _FORTIFIED:
                form = entry.with_arguments_inserted(*_FORTIFIED[matches.names[function]])
            by_form[form].append(function)
        yield from ((form, np.array(each, np.uint32)) for form, each in by_form.items())


def _parameters(program: AnalysedProgram, entry: Entry, described: list[int], names: list[str]) -> Iterator[Endpoint]:
    functions = program.code.functions
    for function in (each for each in described if functions.is_defined[each] and not functions.is_library[each]):
        first = int(functions.body_starts[function])
        is_hidden = is_mangled(functions.symbols[function]) and functions.promise(Promise.RETURNS_IN_MEMORY)[function]
        parameters = range(first + bool(is_hidden), first + int(functions.parameter_count[function]))
        for selector in (each for each in entry.outputs if each.kind == "parameter"):
            for parameter in parameters[selector.position : None if selector.is_onward else selector.position + 1]:
                yield Endpoint(entry, names[function], parameter, int(functions.value[function]))


def _variable_uses(program: AnalysedProgram, entry: Entry) -> Iterator[Endpoint]:
    """Each instruction that loads one of the entry's variables, or takes its address. For a call, the address."""
    if not entry.variables:
        return
    uses, values, names = program.uses, program.values, program.code.names
    rows = values.having(Op.GLOBAL)
    is_named = np.array([readable(name) in entry.variables for name in names], np.bool_)
    if not len(rows := rows[lookup(is_named, values.name[rows], False)]):
        return
    slots = where((values.block[uses.user] != NONE) & ~(uses.is_first & (uses.user_op == Op.STORE)))
    variables = uses.places(uses.used[slots]).base
    is_source = mask_of(rows, len(values))[variables]
    for slot, variable in zip(slots[is_source].tolist(), variables[is_source].tolist(), strict=True):
        value = uses.used[slot] if uses.user_op[slot] == Op.CALL else uses.user[slot]
        yield Endpoint(entry, readable(names[values.name[variable]]), int(value), int(uses.user[slot]))
