"""Each relation's columns, and the function that computes it."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

from headrace.checks.facts import calls, control, members, memory, values
from headrace.checks.facts.columns import Columns
from headrace.memory.program import AnalysedProgram
from headrace.relations.columns import Symbols, Tuples
from headrace.relations.engine import evaluate
from headrace.relations.reading import read_rules
from headrace.relations.rules import Declaration, RuleProgram, Type


class _Relation(NamedTuple):
    declaration: Declaration
    compute: Callable[[AnalysedProgram], Columns]


def _relation(compute: Callable[[AnalysedProgram], Columns], **columns: Type) -> _Relation:
    """The relation has the name of its function."""
    return _Relation(Declaration(compute.__name__, tuple(columns), tuple(columns.values())), compute)


def zero_test(program: AnalysedProgram) -> Columns:
    rules = read_rules(Path(__file__).with_name("zero_test.dl"), SCHEMA)
    return evaluate(rules, inputs_of(program, rules), device=program.device).outputs["zero_test"].columns


_NUMBER, _SYMBOL = Type.NUMBER, Type.SYMBOL
_RELATIONS = {
    each.declaration.name: each
    for each in (
        _relation(calls.function, f=_NUMBER, name=_SYMBOL, file=_SYMBOL, line=_NUMBER),
        _relation(calls.linker_name, f=_NUMBER, name=_SYMBOL),
        _relation(calls.function_path, f=_NUMBER, path=_SYMBOL),
        _relation(calls.language, f=_NUMBER, name=_SYMBOL),
        _relation(calls.library, f=_NUMBER, name=_SYMBOL),
        _relation(calls.defined, f=_NUMBER),
        _relation(calls.entry, f=_NUMBER),
        _relation(calls.direct_call, i=_NUMBER, f=_NUMBER),
        _relation(calls.call_target, i=_NUMBER, f=_NUMBER),
        _relation(calls.callback, i=_NUMBER, f=_NUMBER),
        _relation(calls.intrinsic, i=_NUMBER, name=_SYMBOL),
        _relation(calls.argument, i=_NUMBER, position=_NUMBER, v=_NUMBER),
        _relation(values.parameter, v=_NUMBER, f=_NUMBER, position=_NUMBER),
        _relation(values.instruction, i=_NUMBER, f=_NUMBER, opcode=_SYMBOL, file=_SYMBOL, line=_NUMBER),
        _relation(values.location, v=_NUMBER, file=_SYMBOL, line=_NUMBER, column=_NUMBER),
        _relation(values.unsafe_code, i=_NUMBER),
        _relation(values.operand, i=_NUMBER, position=_NUMBER, v=_NUMBER),
        _relation(values.load, i=_NUMBER, address=_NUMBER),
        _relation(values.store, i=_NUMBER, address=_NUMBER, v=_NUMBER),
        _relation(values.address_base, address=_NUMBER, base=_NUMBER),
        _relation(values.expression, v=_NUMBER, first=_NUMBER),
        _relation(values.comparison, i=_NUMBER, predicate=_SYMBOL, left=_NUMBER, right=_NUMBER),
        _relation(values.integer, v=_NUMBER, value=_NUMBER),
        _relation(values.string, v=_NUMBER, text=_SYMBOL),
        _relation(values.local_variable, v=_NUMBER, f=_NUMBER, name=_SYMBOL),
        _relation(values.global_variable, v=_NUMBER, name=_SYMBOL),
        _relation(values.initializer, variable=_NUMBER, v=_NUMBER),
        _relation(control.first_instruction, f=_NUMBER, i=_NUMBER),
        _relation(control.successor, i=_NUMBER, next=_NUMBER),
        _relation(control.branch, i=_NUMBER, condition=_NUMBER, if_true=_NUMBER, if_false=_NUMBER),
        _relation(zero_test, i=_NUMBER, v=_NUMBER, if_zero=_NUMBER, if_nonzero=_NUMBER),
        _relation(members.member_access, i=_NUMBER, struct=_SYMBOL, member=_SYMBOL),
        _relation(members.member_read, i=_NUMBER, struct=_SYMBOL, member=_SYMBOL),
        _relation(members.member_write, i=_NUMBER, struct=_SYMBOL, member=_SYMBOL),
        _relation(members.member_address, v=_NUMBER, struct=_SYMBOL, member=_SYMBOL),
        _relation(memory.reaching_store, load=_NUMBER, store=_NUMBER),
        _relation(memory.writer, read=_NUMBER, write=_NUMBER),
        _relation(memory.points_to, v=_NUMBER, object=_NUMBER),
        _relation(memory.pointer_set, v=_NUMBER, set=_NUMBER),
        _relation(memory.set_object, set=_NUMBER, object=_NUMBER),
        _relation(memory.memory_object, object=_NUMBER, kind=_SYMBOL),
    )
}

SCHEMA: Mapping[str, Declaration] = {name: each.declaration for name, each in _RELATIONS.items()}


def facts_of(program: AnalysedProgram, relation: str) -> Tuples:
    columns = _RELATIONS[relation].compute(program)
    return Tuples(len(columns[0].codes if isinstance(columns[0], Symbols) else columns[0]), columns)


def inputs_of(program: AnalysedProgram, rules: RuleProgram) -> dict[str, Tuples]:
    """The facts that these rules read, and no others."""
    return {name: facts_of(program, name) for name in dict.fromkeys(each.relation for each in rules.inputs)}
