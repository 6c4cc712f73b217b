"""Subgroup operations in terms of workgroup memory and barriers, for a back end that has no subgroups of its own."""

from dataclasses import replace

from headrace.ir import nodes, walk
from headrace.ir.lowering.building import apply, in_each_function, pass_everywhere, replace_statements, when, word
from headrace.ir.nodes import Expression, Function, IdKind, Program, Statement
from headrace.ir.operators import BinaryOperator, SubgroupOperator
from headrace.ir.types import SUBGROUP_SIZE, Access, Buffer, Scalar

_LOCAL_ID = nodes.Id(IdKind.LOCAL)
_LANE = apply(_LOCAL_ID, "%", SUBGROUP_SIZE)
_FIRST = apply(_LOCAL_ID, "-", _LANE)
_LEVEL, _PEER = nodes.Variable("<level>"), nodes.Variable("<peer>")


def emulate_subgroups(program: Program) -> Program:
    exchanges: dict[Scalar, nodes.WorkgroupArray] = {}

    def lower(function: Function) -> Function:
        scope = function.scope()

        def statement(node: Statement) -> list[Statement]:
            if not isinstance(node, nodes.Subgroup):
                return [node]
            kind = walk.type_of(nodes.Variable(node.target), scope)
            array = nodes.WorkgroupArray(f"<exchange.{kind.bits}>", kind.unsigned, program.workgroup_size)
            return _exchange(node, kind, exchanges.setdefault(kind.unsigned, array).name)

        counters = (nodes.Declaration(each.name, Scalar.U32) for each in (_LEVEL, _PEER))
        return replace(replace_statements(function, statement), locals=(*function.locals, *counters))

    program = in_each_function(program, lower)
    program = pass_everywhere(
        program, [nodes.Declaration(each.name, Buffer(kind, Access.OUT)) for kind, each in exchanges.items()]
    )
    arrays = *program.entry.workgroup_arrays, *exchanges.values()
    return replace(program, entry=replace(program.entry, workgroup_arrays=arrays))


def _exchange(node: nodes.Subgroup, kind: Scalar, array: str) -> list[Statement]:
    def load(index: Expression) -> Expression:
        return nodes.Bitcast(kind, nodes.Load(array, index))

    def store(index: Expression, value: Expression) -> Statement:
        return nodes.Store(array, index, nodes.Bitcast(kind.unsigned, value))

    value = node.operands[0]
    if node.operator is SubgroupOperator.SHUFFLE:
        source = apply(_FIRST, "+", apply(node.operands[1], "%", SUBGROUP_SIZE))
        return [store(_LOCAL_ID, value), nodes.Barrier(), nodes.Assign(node.target, load(source)), nodes.Barrier()]
    if node.operator is SubgroupOperator.BALLOT:
        value, combiner = apply(nodes.Cast(Scalar.U32, value), "<<", _LANE), BinaryOperator.BIT_OR
    else:
        combiner = node.operator.combiner
    # One lane does it all, since a barrier costs more than the arithmetic.
    half, lower = apply(word(SUBGROUP_SIZE // 2), ">>", _LEVEL), apply(_FIRST, "+", _PEER)
    combine = store(lower, nodes.Binary(combiner, load(lower), load(apply(lower, "+", half))))
    level = nodes.For(_PEER.name, word(0), half, (combine,))
    levels = nodes.For(_LEVEL.name, word(0), word(SUBGROUP_SIZE.bit_length() - 1), (level,))
    return [
        store(_LOCAL_ID, value),
        nodes.Barrier(),
        when(apply(_LANE, "==", 0), levels),
        nodes.Barrier(),
        nodes.Assign(node.target, load(_FIRST)),
        nodes.Barrier(),
    ]
