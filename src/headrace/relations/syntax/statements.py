"""Parses the statements of one source: directives, rules and facts."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from headrace.relations.rules import Clause
from headrace.relations.syntax.expressions import RESERVED, BodyParser, reserved_word
from headrace.relations.syntax.scanner import DIRECTIVES, NAME, SPACE, Scanner, Token, refuse_components
from headrace.relations.syntax.source import Place, Source, suggestion
from headrace.relations.syntax.tree import Kind, Node, WrittenRule


@dataclass(frozen=True, slots=True)
class Name:
    text: str
    place: Place


@dataclass(frozen=True, slots=True)
class TypeDeclaration:
    name: Name
    parts: tuple[Name, ...]
    """The type that it is a subtype or an alias of, or the members of a union."""


@dataclass(frozen=True, slots=True)
class RelationDeclaration:
    name: Name
    columns: tuple[Name, ...]
    types: tuple[Name, ...]
    is_equivalence: bool


@dataclass(frozen=True, slots=True)
class Directive:
    kind: str
    """`input`, `output` or `printsize`."""
    relation: Name
    parameters: tuple[tuple[Name, str], ...] = ()


@dataclass(frozen=True, slots=True)
class PlainFacts:
    """The facts of one relation in one source that hold only decimal numbers, and symbols with no escapes."""

    relation: str
    source: Source
    rows: list[tuple[int | str, ...]] = field(default_factory=list)
    offsets: list[int] = field(default_factory=list)

    def as_rule(self, index: int) -> WrittenRule:
        """Parses one of them in full, which is the way to find what is wrong with it."""
        parser = StatementParser(self.source)
        parser.scanner.restart(self.offsets[index])
        return parser.rule()


@dataclass(frozen=True, slots=True)
class Include:
    file: Name


@dataclass(frozen=True, slots=True)
class Once:
    pass


Statement = TypeDeclaration | RelationDeclaration | Directive | WrittenRule | PlainFacts

# These choose how Soufflé stores or optimises a relation, and leave its rows as they are.
_HINTS = ("brie", "btree", "btree_delete", "inline", "no_inline", "magic", "no_magic", "overridable")
_TRANSFERS = ("input", "output", "printsize")
_LEFT_OUT = {
    ".functor": ("user-defined functors", "compute the values beforehand, and give them as an input relation."),
    ".lattice": ("lattices", "derive every value, and choose among them with `min` or `max`."),
    ".limitsize": ("`.limitsize`", "bound the recursion with a comparison."),
    ".pragma": ("`.pragma`", "remove it. It sets an option of Soufflé's own command."),
}

# A program may hold a million facts. One match for each is several times quicker than a tree for each.
_CONSTANT = r'-?[0-9]{1,10}|"[^"\\\n]*+"'
_PLAIN_FACT = re.compile(rf"{SPACE}({NAME})\(\s*+((?:{_CONSTANT})(?:\s*+,\s*+(?:{_CONSTANT}))*+)\s*+\)\.")
_PLAIN_CONSTANT = re.compile(_CONSTANT)


class StatementParser:
    def __init__(self, source: Source) -> None:
        self.scanner = Scanner(source)
        self._bodies = BodyParser(self.scanner)

    def statements(self) -> Iterator[Statement | Include | Once]:
        scanner = self.scanner
        facts: dict[str, PlainFacts] = {}
        while self._read_plain_facts(facts) is not Token.END:
            if scanner.kind is Token.DIRECTIVE:
                yield from self._directive()
            elif scanner.text == ".":
                raise self._unknown_directive()
            else:
                yield self.rule()
        yield from facts.values()

    def rule(self) -> WrittenRule:
        scanner, place = self.scanner, self.scanner.place
        if scanner.kind is not Token.NAME:
            raise place.error(f"`{scanner.text[:40]}` starts no statement", "remove it. A comment starts with `//`.")
        heads = [self._bodies.atom()]
        if scanner.text == "<=":
            raise scanner.place.unsupported("subsumption", "derive every row, and keep the best with `min` or `max`.")
        while scanner.accept(","):
            heads.append(self._bodies.atom())
        if scanner.accept(":-"):
            body = self._bodies.body()
            cure = "put `,` between conditions, and end the rule with `.`"
        else:
            body = Node(Kind.AND, "", place)
            cure = "end a fact with `.`, or start a rule's body with `:-`."
        scanner.expect(".", cure)
        text = scanner.source.text[place.offset : scanner.taken_end]
        return WrittenRule(tuple(heads), body, Clause(scanner.source.name, place.line, text))

    def _read_plain_facts(self, facts: dict[str, PlainFacts]) -> Token:
        """Gives the kind of the token that follows them."""
        source, offset = self.scanner.source, self.scanner.start
        while found := _PLAIN_FACT.match(source.text, offset):
            relation, constants = found.groups()
            if relation not in facts:
                facts[relation] = PlainFacts(relation, source)
            row = [each[1:-1] if each[0] == '"' else int(each) for each in _PLAIN_CONSTANT.findall(constants)]
            facts[relation].rows.append(tuple(row))
            facts[relation].offsets.append(found.start(1))
            offset = found.end()
        if offset != self.scanner.start:
            self.scanner.restart(offset)
        return self.scanner.kind

    def _directive(self) -> Iterator[Statement | Include | Once]:
        scanner, place = self.scanner, self.scanner.place
        # The directive is judged before it is taken, since what follows one that we leave out may not even scan.
        word = "".join(scanner.text.split())
        if word in _LEFT_OUT:
            raise place.unsupported(*_LEFT_OUT[word])
        if word in (".comp", ".init", ".override"):
            raise refuse_components(place, f"components (`{word}`)")
        if word == "#pragma" and scanner.is_followed_by("once"):
            scanner.take()
            word = ".once"
        if word.startswith("#") and word != "#include":
            cure = "run the rules through `cpp -P` first. A comment starts with `//`."
            raise place.unsupported(f"the preprocessor (`{word}`), apart from `#include`", cure)
        if word.endswith("include") and scanner.is_followed_by("<"):
            raise place.unsupported("`#include <...>`", "put the path in double quotes, relative to this file.")
        scanner.take()
        match word[1:]:
            case "decl":
                yield from self._relations()
            case "type":
                yield self._type()
            case "number_type" | "symbol_type":
                base = Name(word[1:].removesuffix("_type"), place)
                yield TypeDeclaration(self._name("a type", f"write it like `.type Id <: {base.text}`."), (base,))
            case "include":
                if scanner.kind is not Token.STRING:
                    raise scanner.unexpected("a path", 'write it like `.include "graph.dl"`.')
                yield Include(Name(scanner.take()[1:-1], place))
            case "once":
                yield Once()
            case "plan":
                self._skip_plan()
            case kind:
                yield from self._transfers(kind)

    def _unknown_directive(self) -> Exception:
        place = self.scanner.place
        self.scanner.take()
        if self.scanner.kind is not Token.NAME or self.scanner.start != place.offset + 1:
            return place.error("`.` starts no statement", "remove it.")
        word, known = f".{self.scanner.text}", [f".{each}" for each in DIRECTIVES]
        cure = "put a space after it." if word in known else suggestion(word, known, "remove it.")
        return place.error(f"unknown directive `{word}`", cure)

    def _name(self, role: str, cure: str) -> Name:
        place = self.scanner.place
        return Name(self.scanner.name(role, cure), place)

    def _names(self, separator: str, role: str, cure: str) -> list[Name]:
        names = [self._name(role, cure)]
        while self.scanner.accept(separator):
            names.append(self._name(role, cure))
        return names

    def _relations(self) -> Iterator[Statement]:
        scanner, cure = self.scanner, "write it like `.decl edge(a: number, b: symbol)`."
        names = self._names(",", "a relation", cure)
        scanner.expect("(", cure)
        columns: list[Name] = []
        types = []
        while not scanner.accept(")"):
            if columns and not scanner.accept(","):
                raise scanner.unexpected("`,` or `)`", cure)
            columns.append(self._name("a column", cure))
            scanner.expect(":", cure)
            types.append(self._name("a type", cure))
        qualifiers = set()
        while scanner.text in (*_HINTS, *_TRANSFERS, "eqrel") and not scanner.is_followed_by("("):
            qualifiers.add(scanner.take())
        if scanner.text == "choice-domain":
            raise scanner.place.unsupported("`choice-domain`", "choose one row for each key with `min` or `max`.")
        for name in names:
            if name.text in RESERVED:
                raise reserved_word(name.place, name.text)
            yield RelationDeclaration(name, tuple(columns), tuple(types), "eqrel" in qualifiers)
            yield from (Directive(kind, name) for kind in _TRANSFERS if kind in qualifiers)

    def _type(self) -> TypeDeclaration:
        scanner, cure = self.scanner, "write it like `.type Name <: symbol` or `.type Node = Leaf | Branch`."
        name = self._name("a type", cure)
        if scanner.accept("<:"):
            return TypeDeclaration(name, (self._name("a type", cure),))
        if not scanner.accept("="):
            # An old form, which Soufflé still reads as a kind of symbol.
            return TypeDeclaration(name, (Name("symbol", name.place),))
        if scanner.text == "[":
            raise scanner.place.unsupported("records", "give each field a column.")
        parts = self._names("|", "a type", cure)
        if scanner.text == "{":
            raise scanner.place.unsupported("algebraic data types", "give each branch a relation.")
        return TypeDeclaration(name, tuple(parts))

    def _transfers(self, kind: str) -> Iterator[Directive]:
        scanner, cure = self.scanner, f'write it like `.{kind} edge` or `.{kind} edge(filename="edges.tsv")`.'
        names = self._names(",", "a relation", cure)
        parameters: list[tuple[Name, str]] = []
        if scanner.accept("("):
            while not scanner.accept(")"):
                if parameters and not scanner.accept(","):
                    raise scanner.unexpected("`,` or `)`", cure)
                key = self._name("a parameter", cure)
                scanner.expect("=", cure)
                if scanner.kind not in (Token.STRING, Token.NAME, Token.INTEGER):
                    raise scanner.unexpected("a value", cure)
                parameters.append((key, scanner.string() if scanner.kind is Token.STRING else scanner.take()))
        yield from (Directive(kind, name, tuple(parameters)) for name in names)

    def _skip_plan(self) -> None:
        """The engine chooses its own order of joins."""
        while self.scanner.kind is Token.INTEGER or self.scanner.text in (":", "(", ")", ","):
            self.scanner.take()
