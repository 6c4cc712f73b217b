"""Reads rules in Soufflé's syntax, checks them, and gives them in normal form."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from types import MappingProxyType

from headrace.relations.rules import RANGES, Atom, Clause, Constant, Declaration, Rule, RuleProgram, Transfer, Variable
from headrace.relations.syntax.alternatives import alternatives
from headrace.relations.syntax.includes import all_statements, read_source
from headrace.relations.syntax.lowering import lower
from headrace.relations.syntax.schema import Schema
from headrace.relations.syntax.source import Place, Source
from headrace.relations.syntax.statements import Directive, PlainFacts, RelationDeclaration, TypeDeclaration
from headrace.relations.syntax.strata import stratify
from headrace.relations.syntax.transfers import transfers
from headrace.relations.syntax.tree import Kind, WrittenRule, walk

_NOTHING_GIVEN: Mapping[str, Declaration] = MappingProxyType({})


def read_rules(path: Path, given: Mapping[str, Declaration] = _NOTHING_GIVEN) -> RuleProgram:
    """`given` are inputs that need no declaration. The rules take over such a name by giving it rows."""
    return _program(read_source(path), path, given)


def parse_rules(text: str, given: Mapping[str, Declaration] = _NOTHING_GIVEN) -> RuleProgram:
    """As `read_rules`, with the paths of `.include` relative to the current folder."""
    return _program(Source("<rules>", text), None, given)


def _program(source: Source, path: Path | None, given: Mapping[str, Declaration]) -> RuleProgram:
    statements = list(all_statements(source, path))
    declarations = [each for each in statements if isinstance(each, RelationDeclaration)]
    schema = Schema([each for each in statements if isinstance(each, TypeDeclaration)], declarations, given)
    definitions = _Definitions(schema)
    directives = []
    for statement in statements:
        match statement:
            case WrittenRule():
                definitions.add_rule(statement)
            case PlainFacts():
                definitions.add_facts(statement)
            case RelationDeclaration(is_equivalence=True):
                definitions.add_equivalence(statement)
            case Directive(relation=relation):
                schema.relation(relation.text, relation.place)
                directives.append(statement)

    outputs = transfers(directives, "output")
    printed_sizes = tuple(dict.fromkeys(each.relation.text for each in directives if each.kind == "printsize"))
    written = [each for each in statements if isinstance(each, WrittenRule)]
    wanted = [*(each.relation for each in outputs), *printed_sizes]
    strata = stratify(definitions.rules, wanted, definitions.written)
    if not wanted:
        heads = [each.heads[0] for each in written]
        place, example = (heads[-1].place, heads[-1].text) if heads else (Place(source, 0), "NAME")
        raise place.error("these rules have no output", f"name a relation to compute, as in `.output {example}`.")

    needed = {name for stratum in strata for name in stratum.relations}
    inputs = transfers(directives, "input")
    defined = definitions.facts.keys() | {head.text for rule in written for head in rule.heads}
    undefined = needed - (defined & schema.own.keys()) - {each.relation for each in inputs}
    inputs += [Transfer(name, f"{name}.facts") for name in given if name in undefined]
    warnings = [
        f"{each.name.place}: `{name}` has no input, fact or rule, so it is empty. Give it one, such as `.input {name}`"
        for each in declarations
        if (name := each.name.text) in undefined and name not in given
    ]
    warnings += [warning for rule in written for warning in _single_variables(rule)]
    return RuleProgram(
        {name: each for name, each in definitions.declarations.items() if name in needed or name in schema.own},
        strata,
        {name: rows for name, rows in definitions.facts.items() if name in needed},
        tuple(each for each in inputs if each.relation in needed),
        tuple(outputs),
        printed_sizes,
        tuple(warnings),
    )


def _single_variables(rule: WrittenRule) -> Iterator[str]:
    """A variable that joins nothing is often a misspelt one."""
    uses = [node for node in walk([*rule.heads, rule.body]) if node.kind is Kind.VARIABLE]
    counts = Counter(node.text for node in uses)
    for node in uses:
        if counts[name := node.text] == 1 and not name.startswith("_"):
            yield f"{node.place}: the variable `{name}` occurs only once. Correct it, or write `_{name}` for any value"


class _Definitions:
    """The rules and the facts of each relation."""

    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self.declarations = dict(schema.relations)
        self.rules: dict[str, list[Rule]] = {name: [] for name in schema.relations}
        self.facts: dict[str, list[tuple[int | str, ...]]] = {}
        self.written: dict[Clause, WrittenRule] = {}

    def add_rule(self, written: WrittenRule) -> None:
        self.written[written.clause] = written
        bodies = alternatives(written.body)
        for head in written.heads:
            self._schema.relation(head.text, head.place)
            for body in bodies:
                rule, projections = lower(head, body, written.clause, self._schema)
                for projection in projections:
                    self.declarations[projection.declaration.name] = projection.declaration
                    self.rules[projection.declaration.name] = [projection.rule]
                if rule.body:
                    self.rules[head.text].append(rule)
                else:
                    row = tuple(each.value for each in rule.head.arguments if isinstance(each, Constant))
                    self.facts.setdefault(head.text, []).append(row)

    def add_facts(self, facts: PlainFacts) -> None:
        declaration = self.declarations.get(facts.relation)
        ranges = [RANGES.get(each) for each in declaration.types] if declaration else []
        for index, row in enumerate(facts.rows):
            if len(row) != len(ranges) or not _fits(row, ranges):
                # This raises the error that any other rule would get.
                self.add_rule(facts.as_rule(index))
        self.facts.setdefault(facts.relation, []).extend(facts.rows)

    def add_equivalence(self, declaration: RelationDeclaration) -> None:
        name, place = declaration.name.text, declaration.name.place
        clause = Clause(place.source.name, place.line, f".decl {name}(...) eqrel")

        def pair(first: str, second: str) -> Atom:
            return Atom(name, (Variable(first), Variable(second)))

        # Symmetry and transitivity together make it reflexive on every value that it holds.
        self.rules[name].append(Rule(pair("b", "a"), (pair("a", "b"),), clause))
        self.rules[name].append(Rule(pair("a", "c"), (pair("a", "b"), pair("b", "c")), clause))


def _fits(row: Iterable[int | str], ranges: Iterable[range | None]) -> bool:
    """A column of symbols has no range."""
    for value, allowed in zip(row, ranges, strict=True):
        if not (allowed is None if isinstance(value, str) else allowed is not None and value in allowed):
            return False
    return True
