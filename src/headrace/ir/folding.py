"""Constant folding of expressions, by the IR's own semantics."""

from typing import Any

from headrace.ir import nodes, semantics
from headrace.ir.nodes import Constant, Expression
from headrace.ir.operators import BinaryOperator, result_type
from headrace.ir.walk import map_operands


def fold(expression: Expression) -> Expression:
    """An equal expression in which no operator has only constant operands."""
    return fold_operator(map_operands(expression, fold))


def fold_operator(node: Expression) -> Expression:
    """Folds only the outermost operator."""
    match node:
        case nodes.Select(Constant() as condition):
            return node.if_true if condition.value else node.if_false
        case nodes.Binary(BinaryOperator.AND | BinaryOperator.OR, Constant() as left):
            return node.right if left.value == (node.operator is BinaryOperator.AND) else left
        case nodes.Binary(_, Constant() as left, Constant() as right):
            value = semantics.binary(node.operator, left.type)(_value(left), _value(right))
            return Constant(result_type(node.operator, left.type), value, location=node.location)
        case nodes.Unary(_, Constant() as operand):
            value = semantics.unary(node.operator, operand.type)(_value(operand))
            return Constant(result_type(node.operator, operand.type), value, location=node.location)
        case nodes.FusedMultiplyAdd(Constant() as left, Constant() as right, Constant() as addend):
            value = semantics.fused_multiply_add(left.type)(_value(left), _value(right), _value(addend))
            return Constant(left.type, value, location=node.location)
        case nodes.Cast(_, Constant() as operand) | nodes.Bitcast(_, Constant() as operand):
            rule = semantics.cast if isinstance(node, nodes.Cast) else semantics.bitcast
            return Constant(node.type, rule(operand.type, node.type)(_value(operand)), location=node.location)
    return node


def _value(constant: Constant) -> Any:
    return semantics.wrapper(constant.type)(constant.value)
