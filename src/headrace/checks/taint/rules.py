"""Sources, sinks, propagators and sanitisers, read from TOML."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cache
from pathlib import Path

from headrace.checks.taint.findings import SourceKind
from headrace.checks.taint.formats import Dialect
from headrace.memory.toml_tables import Table, nearest, read_document

VERSION = 1
_BUILT_IN = [Path(__file__).with_name(f"rules{each}.toml") for each in ("", "_cxx", "_rust")]
_SELECTOR = re.compile(r"(?P<behind>\*)?(?P<kind>arg|parameter)(?P<position>[0-9]{1,2})(?P<onward>\.\.\.)?")
_IDENTIFIER = re.compile(r"[A-Za-z0-9][A-Za-z0-9_./-]*")
_SYMBOL = re.compile(r"(.+:)?[\w$.]+|(?>.*?::).+")
_EXAMPLES = {
    "arg": '"arg0", "arg1...", "*arg0"',
    "parameter": '"parameter1"',
    "result": '"result"',
    "input": '"input"',
}
_WRITING = ("functions", "to", "size", "replaces", "number", "format", "dialect")
_KEYS = {
    "rule": ("id", "cwe", "message"),
    "source": (*_WRITING, "variables", "rules", "message", "kind", "descriptor"),
    "sink": ("functions", "rules", "from", "into", "size", "number", "format", "dialect"),
    "propagator": (*_WRITING, "from", "cleans"),
    "sanitizer": ("functions", "to", "rules"),
}


class Role(StrEnum):
    """The kind of an entry, as its table is titled."""

    SOURCE = "source"
    SINK = "sink"
    PROPAGATOR = "propagator"
    SANITIZER = "sanitizer"


@dataclass(frozen=True)
class Selector:
    """`arg1`, `arg1...` for all from there on, `*arg1` for what lies behind it, `parameter1`, `result` or `input`."""

    kind: str
    position: int = 0
    is_onward: bool = False
    is_behind: bool = False
    is_result: bool = False
    """Whether the argument is the hidden address that a large result goes to."""


RESULT, INPUT = Selector("result"), Selector("input")


@dataclass(frozen=True, slots=True)
class Rule:
    id: str
    cwe: int | None
    message: str
    """What the input becomes, such as "a shell command"."""


@dataclass(frozen=True)
class Entry:
    """What some functions do: they read `inputs`, and write `outputs`."""

    role: Role
    functions: tuple[str, ...]
    variables: tuple[str, ...]
    inputs: tuple[Selector, ...]
    outputs: tuple[Selector, ...]
    rules: frozenset[str]
    """The rules that it applies to. If this is empty, it applies to all."""
    size: tuple[Selector, ...]
    """The arguments whose product is the count of bytes written."""
    replaces: bool
    message: str
    is_number: bool
    """Whether it writes a number. For a sink, whether a number is dangerous to it."""
    cleans: frozenset[str]
    format: Selector | None
    dialect: Dialect
    into: Selector | None
    """The buffer that a sink may overflow."""
    is_built_in: bool
    kind: SourceKind
    descriptor: Selector | None
    """The descriptor or stream that a source reads. Where it is known how that was opened, that decides the kind."""

    def applies_to(self, rule: str) -> bool:
        return not self.rules or rule in self.rules

    def returning_in_memory(self) -> "Entry":
        moved = self.with_arguments_inserted(0, 1)
        outputs = (Selector("arg", is_result=True) if each == RESULT else each for each in moved.outputs)
        return replace(moved, outputs=tuple(outputs))

    def with_arguments_inserted(self, position: int, count: int) -> "Entry":
        def moved(each: Selector) -> Selector:
            is_later = each.kind == "arg" and each.position >= position
            return replace(each, position=each.position + count) if is_later else each

        return replace(
            self,
            inputs=tuple(map(moved, self.inputs)),
            outputs=tuple(map(moved, self.outputs)),
            size=tuple(map(moved, self.size)),
            format=self.format and moved(self.format),
            into=self.into and moved(self.into),
            descriptor=self.descriptor and moved(self.descriptor),
        )


@dataclass(frozen=True)
class RuleSet:
    rules: dict[str, Rule] = field(default_factory=dict)
    entries: tuple[Entry, ...] = ()


def read_rules(paths: Iterable[Path] = ()) -> RuleSet:
    """The built-in rules, and what the files add. An entry may name a rule of any file."""
    return _extended(_built_in(), paths)


@cache
def _built_in() -> RuleSet:
    return _extended(RuleSet(), _BUILT_IN)


def _extended(known: RuleSet, paths: Iterable[Path]) -> RuleSet:
    files = [read_document(path, VERSION, _KEYS)[1] for path in paths]
    rules = known.rules | {rule.id: rule for tables in files for rule in map(_rule, tables["rule"])}
    entries = (_entry(table, role, rules) for role in Role for tables in files for table in tables[role])
    return RuleSet(rules, (*known.entries, *entries))


def _rule(table: Table) -> Rule:
    name, cwe = table.values.get("id"), table.values.get("cwe")
    if not isinstance(name, str) or not _IDENTIFIER.fullmatch(name):
        found = "missing" if name is None else repr(name)
        raise table.error("id", f'is {found}. Give a name without spaces, such as "log-injection".')
    if cwe is not None and (type(cwe) is not int or cwe < 1):
        raise table.error("cwe", f"is {cwe!r}. Give its number alone, such as 78.")
    return Rule(name, cwe, table.get("message", "a sink"))


def _entry(table: Table, role: Role, rules: Collection[str]) -> Entry:
    if table.strings("functions") or not table.strings("variables"):
        for key in ("functions", *(("rules", "from") if role is Role.SINK else ("to",))):
            if not table.strings(key):
                raise table.error(key, "is missing or empty. Give it a list of strings.")
    for key in ("functions", "variables"):
        for name in (name for name in table.strings(key) if not _SYMBOL.fullmatch(name)):
            raise table.error(key, f'has {name!r}. Give each name alone, such as "run" or "shell.c:run".')
    for key in ("rules", "cleans"):
        for name in (name for name in table.strings(key) if name not in rules):
            raise table.error(key, f"has the unknown rule `{name}`. Use {nearest(name, rules)}, or add a `[[rule]]`.")
    dialects = [each.value for each in Dialect]
    if (dialect := table.get("dialect", "printf")) not in dialects:
        raise table.error("dialect", f"is {dialect!r}. Use {nearest(dialect, dialects)}.")
    kinds = [each.value for each in SourceKind]
    if (kind := table.get("kind", SourceKind.NETWORK.value)) not in kinds:
        raise table.error("kind", f"is {kind!r}. Use {nearest(kind, kinds)}.")
    if "dialect" in table.values and "format" not in table.values:
        raise table.error("dialect", 'describes no format. Add one, such as `format = "arg1"`.')
    readable = ("arg", "input") if role is Role.SINK else ("arg",)
    writable = ("result", "arg", "parameter") if role is Role.SOURCE else ("result", "arg")
    inputs = tuple(_selectors(table, "from", table.strings("from"), *readable))
    outputs = tuple(_selectors(table, "to", table.strings("to"), *writable))
    if role is Role.PROPAGATOR and not inputs and not table.get("replaces", False) and RESULT not in outputs:
        raise table.error("from", "is missing, so this does nothing. Add it, or `replaces = true` to clear `to`.")
    if role is Role.SANITIZER and any(each.is_behind for each in outputs):
        raise table.error("to", 'has a `*`. Name the pointer that is cleaned, such as "arg0".')
    return Entry(
        role=role,
        functions=tuple(table.strings("functions")),
        inputs=inputs,
        outputs=outputs,
        rules=frozenset(table.strings("rules")),
        size=_arguments(table, "size", most=2),
        replaces=table.get("replaces", False),
        message=table.get("message", ""),
        variables=tuple(table.strings("variables")),
        is_number=table.get("number", False),
        cleans=frozenset(table.strings("cleans")),
        format=next(iter(_arguments(table, "format", most=1)), None),
        dialect=Dialect(dialect),
        into=next(_selectors(table, "into", [table.get("into", "")] * ("into" in table.values), "arg"), None),
        is_built_in=table.path in _BUILT_IN,
        kind=SourceKind(kind),
        descriptor=next(iter(_arguments(table, "descriptor", most=1)), None),
    )


def _arguments(table: Table, key: str, *, most: int) -> tuple[Selector, ...]:
    if key not in table.values:
        return ()
    matches = [re.fullmatch(r"\s*arg([0-9]{1,2})\s*", each) for each in table.get(key, "").split("*")]
    if not all(matches) or len(matches) > most:
        product = ', or a product, such as "arg1 * arg2"' if most > 1 else ""
        raise table.error(key, f'is {table.values[key]!r}. Name an argument, such as "arg2"{product}.')
    return tuple(Selector("arg", int(match[1])) for match in matches if match)


def _selectors(table: Table, key: str, texts: list[str], *kinds: str) -> Iterator[Selector]:
    for text in texts:
        match = _SELECTOR.fullmatch(text)
        if text in ("result", "input") and text in kinds:
            yield Selector(text)
        elif match and match["kind"] in kinds:
            yield Selector(match["kind"], int(match["position"]), bool(match["onward"]), bool(match["behind"]))
        else:
            raise table.error(key, f"has {text!r}. Use a form such as {', '.join(_EXAMPLES[each] for each in kinds)}.")
