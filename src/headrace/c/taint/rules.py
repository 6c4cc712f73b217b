"""Sources, sinks, propagators and sanitisers, read from TOML."""

import difflib
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from headrace.c.models import read_document, strings, tables
from headrace.errors import InputError

VERSION = 1
_BUILT_IN = Path(__file__).with_name("rules.toml")
_SELECTOR = re.compile(r"(?P<behind>\*)?(?P<kind>arg|parameter)(?P<position>[0-9]{1,2})(?P<onward>\.\.\.)?")
_IDENTIFIER = re.compile(r"[A-Za-z0-9][A-Za-z0-9_./-]*")


@dataclass(frozen=True)
class Selector:
    """`result`, `arg1`, `arg1...` for all from there on, `*arg1` for what lies behind it, or `parameter1`."""

    kind: str
    position: int = 0
    is_onward: bool = False
    is_behind: bool = False


@dataclass(frozen=True, slots=True)
class Rule:
    id: str
    cwe: int | None
    message: str
    """What the input becomes, such as "a shell command"."""


@dataclass(frozen=True)
class Entry:
    """What some functions do: they read `inputs`, and write `outputs`."""

    functions: tuple[str, ...]
    inputs: tuple[Selector, ...] = ()
    outputs: tuple[Selector, ...] = ()
    rules: frozenset[str] = frozenset()
    """Those that it applies to. None at all means every one."""
    size: Selector | None = None
    replaces: bool = False
    message: str = ""

    def applies_to(self, rule: str) -> bool:
        return not self.rules or rule in self.rules


@dataclass
class RuleSet:
    rules: dict[str, Rule] = field(default_factory=dict)
    sources: list[Entry] = field(default_factory=list)
    sinks: list[Entry] = field(default_factory=list)
    propagators: list[Entry] = field(default_factory=list)
    sanitizers: list[Entry] = field(default_factory=list)


def read_rules(paths: Iterable[Path] = ()) -> RuleSet:
    """The built-in rules, and what the files add. An entry may name a rule of any file."""
    documents = [
        (path, read_document(path, VERSION, ("rule", "source", "sink", "propagator", "sanitizer")))
        for path in (_BUILT_IN, *paths)
    ]
    found = RuleSet()
    for path, document in documents:
        for place, table in tables(document, "rule", path, ("id", "cwe", "message")):
            rule = _rule(table, place)
            found.rules[rule.id] = rule
    for path, document in documents:
        for key, entries, required, optional in (
            ("source", found.sources, ("to",), ("size", "replaces", "rules", "message")),
            ("sink", found.sinks, ("from", "rules"), ()),
            ("propagator", found.propagators, ("to",), ("from", "size", "replaces")),
            ("sanitizer", found.sanitizers, ("to",), ("rules",)),
        ):
            for place, table in tables(document, key, path, ("functions", *required, *optional)):
                for name in ("functions", *required):
                    if not strings(table, name, place):
                        raise InputError(f"{place}: `{name}` is missing or empty. Give it a list of strings.")
                entries.append(_entry(table, place, found.rules, is_source=key == "source"))
    return found


def _rule(table: dict[str, object], place: str) -> Rule:
    name, cwe = table.get("id"), table.get("cwe")
    if not isinstance(name, str) or not _IDENTIFIER.fullmatch(name):
        raise InputError(f'{place}: `id` is {name!r}. Give a name without spaces, such as "log-injection".')
    if cwe is not None and (type(cwe) is not int or cwe < 1):
        raise InputError(f"{place}: `cwe` is {cwe!r}. Give its number alone, such as 78.")
    return Rule(name, cwe, _text(table, place) or "a sink")


def _text(table: dict[str, object], place: str) -> str:
    if not isinstance(message := table.get("message", ""), str):
        raise InputError(f"{place}: `message` is {message!r}. Give a string.")
    return message


def _entry(table: dict[str, object], place: str, rules: dict[str, Rule], *, is_source: bool) -> Entry:
    for name in strings(table, "rules", place):
        if name not in rules:
            choices = ", ".join(difflib.get_close_matches(name, rules, 1) or rules)
            raise InputError(f"{place}: `rules` has the unknown rule `{name}`. Use {choices}, or add a `[[rule]]`.")
    if not isinstance(replaces := table.get("replaces", False), bool):
        raise InputError(f"{place}: `replaces` is {replaces!r}. Give true or false.")
    size = table.get("size")
    if size is not None and not (isinstance(size, str) and re.fullmatch(r"arg[0-9]{1,2}", size)):
        raise InputError(f'{place}: `size` is {size!r}. Name an argument, such as "arg2".')
    writable = ("result", "arg", "parameter") if is_source else ("result", "arg")
    return Entry(
        tuple(strings(table, "functions", place)),
        tuple(_selector(text, f"{place}: `from`", ("arg",)) for text in strings(table, "from", place)),
        tuple(_selector(text, f"{place}: `to`", writable) for text in strings(table, "to", place)),
        frozenset(strings(table, "rules", place)),
        _selector(size, place, ("arg",)) if isinstance(size, str) else None,
        replaces,
        _text(table, place),
    )


def _selector(text: str, place: str, kinds: tuple[str, ...]) -> Selector:
    match = _SELECTOR.fullmatch(text)
    if text == "result" and text in kinds:
        return Selector(text)
    if match and match["kind"] in kinds:
        return Selector(match["kind"], int(match["position"]), bool(match["onward"]), bool(match["behind"]))
    examples = {"result": '"result"', "arg": '"arg0", "arg1...", "*arg0"', "parameter": '"parameter1"'}
    raise InputError(f"{place} has {text!r}. Use a form such as {', '.join(examples[kind] for kind in kinds)}.")
