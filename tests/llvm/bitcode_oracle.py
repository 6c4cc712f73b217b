"""Compares our arrays with what LLVM itself reads from the same bitcode: its objects, and the text it prints."""

import re

import llvmlite.binding as llvm
import numpy as np

from headrace.llvm.code import Kind, Op
from headrace.ops.arrays import NONE
from tests.llvm.bitcode_samples import name_of, operands_of

OPCODES = {
    Op.LOCAL: "alloca",
    Op.LOAD: "load",
    Op.STORE: "store",
    Op.ADDRESS: "getelementptr",
    Op.COMPARE: "icmp fcmp",
    Op.SELECT: "select",
    Op.PHI: "phi",
    Op.CALL: "call invoke callbr",
    Op.EXTRACT: "extractvalue",
    Op.INSERT: "insertvalue",
    Op.EXCHANGE: "atomicrmw",
    Op.COMPARE_EXCHANGE: "cmpxchg",
    Op.NEXT_ARGUMENT: "va_arg",
    Op.MIX: "fneg extractelement insertelement shufflevector landingpad",
    Op.RETURN: "ret",
    Op.BRANCH: "br switch indirectbr unreachable resume",
    Op.FENCE: "fence",
}
CASTS = "trunc zext sext fptoui fptosi uitofp sitofp fptrunc fpext ptrtoint inttoptr bitcast,freeze addrspacecast"
BINARIES = "add,fadd sub,fsub mul,fmul udiv sdiv,fdiv urem srem,frem shl lshr ashr and or xor"
OPS = {name: (op, None) for op, names in OPCODES.items() for name in names.split()} | {
    name: (op, code)
    for op, listed in ((Op.CAST, CASTS), (Op.BINARY, BINARIES))
    for code, names in enumerate(listed.split())
    for name in names.split(",")
}
KINDS = {
    "void": Kind.VOID,
    "integer": Kind.INTEGER,
    "pointer": Kind.POINTER,
    "struct": Kind.AGGREGATE,
    "array": Kind.AGGREGATE,
    "vector": Kind.VECTOR,
}


def compare_with_llvm(code, bitcode):
    """Gives the opcodes that it compared."""
    module = llvm.parse_bitcode(bitcode, llvm.create_context())
    text, seen = str(module), set()
    nodes = dict(re.findall(r"^(!\d+) = (.*)$", text, re.M))
    bodies = iter(re.findall(r"^define [^\n]*\n(.*?)\n}$", text, re.M | re.S))
    functions = list(module.functions)
    assert code.functions.symbols == [function.name.removeprefix("\x01") for function in functions]
    assert code.functions.is_defined.tolist() == [not function.is_declaration for function in functions]
    rows = dict(zip(functions, code.functions.value.tolist(), strict=True))
    variables = [each for each in module.global_variables if not each.name.startswith("llvm.")]
    rows |= dict(zip(variables, code.values.having(Op.GLOBAL).tolist(), strict=True))
    layout = llvm.create_target_data(module.data_layout)
    for variable in variables:
        assert code.values.number[rows[variable]] == layout.get_abi_size(variable.global_value_type)
    for number, function in enumerate(functions):
        if not function.is_declaration:
            own = compare_body(code, number, function, rows, layout, seen)
            compare_places(code, own, next(bodies), nodes)
    return seen


def compare_body(code, number, function, rows, layout, seen):
    values, functions = code.values, code.functions
    start, end = int(functions.body_starts[number]), int(functions.body_ends[number])
    blocks = {block: int(functions.block_starts[number]) + at for at, block in enumerate(function.blocks)}
    assert len(blocks) == functions.block_starts[number + 1] - functions.block_starts[number]
    listed = [(block, each) for block in blocks for each in block.instructions]
    own = range(end - len(listed), end)
    parameters = list(function.arguments)
    assert len(parameters) == functions.parameter_count[number]
    assert (start + np.flatnonzero(values.function[start:end] == number)).tolist() == [
        *range(start, start + len(parameters)),
        *own,
    ]
    rows |= {each: start + at for at, each in enumerate(parameters)}
    rows |= {each: row for (_, each), row in zip(listed, own, strict=True)}
    edges = set()
    for (block, instruction), row in zip(listed, own, strict=True):
        seen.add(instruction.opcode)
        op, detail = OPS[instruction.opcode]
        assert (values.op[row], values.block[row]) == (op, blocks[block])
        assert detail is None or values.detail[row] == detail
        kind = KINDS.get(instruction.type.type_kind.name, Kind.FLOAT)
        assert values.kind[row] == kind
        if kind == Kind.INTEGER:
            assert values.size[row] == (instruction.type.type_width + 7) // 8
        elif kind in (Kind.POINTER, Kind.AGGREGATE):
            assert values.size[row] == layout.get_abi_size(instruction.type)
        operands = list(instruction.operands)
        edges |= {(blocks[block], blocks[each]) for each in operands if each in blocks}
        operands = [each for each in operands if each not in blocks]
        expected = expected_operands(instruction.opcode, operands, values.stride[row] != 0)
        for theirs, ours in zip(expected, operands_of(code, row), strict=True):
            if theirs in rows:
                assert ours == rows[theirs]
            else:
                assert values.function[ours] == values.block[ours] == NONE
                if theirs.value_kind.name == "constant_int":
                    assert values.op[ours] == Op.INTEGER
                    bits = min(theirs.type.type_width, 64)
                    assert (int(values.number[ours]) - theirs.get_constant_value()) % (1 << bits) == 0
    sources = code.block_edges[0]
    first, last = np.searchsorted(sources, functions.block_starts[number : number + 2])
    assert sorted(zip(*code.block_edges[:, first:last].tolist(), strict=True)) == sorted(edges)
    return own


def expected_operands(opcode, operands, is_inexact):
    if opcode in ("call", "invoke", "callbr"):
        return operands[-1:] + operands[:-1]
    if opcode == "getelementptr" and not (is_inexact and len(operands) == 2):
        constant = ("constant_int", "constant_aggregate_zero")
        return operands[:1] + [each for each in operands[1:] if each.value_kind.name not in constant]
    if opcode == "shufflevector":
        return [*operands, Mask()]
    return {"store": operands[::-1], "switch": operands[:1], "landingpad": []}.get(opcode, operands)


class Mask:
    """LLVM does not list a shuffle's mask among its operands."""

    value_kind = llvm.ValueKind.constant_vector


def compare_places(code, rows, body, nodes):
    def attribute(node, name):
        found = re.search(rf'\b{name}: "?([^,")]+)', nodes[node])
        return found and found[1]

    def file_name(node):
        return attribute(attribute(node, "file"), "filename").rpartition("/")[2]

    declared = {}
    for record in re.finditer(r"#dbg_declare\(ptr (%\S+), (!\d+)|#dbg_assign\(.*?, (!\d+), .*, ptr (%\S+),", body):
        declared.setdefault(record[1] or record[4], record[2] or record[3])
    statements = re.split(r"^  (?=[^ \]])", re.sub(r"^ *#dbg_.*$", "", body, flags=re.M), flags=re.M)[1:]
    for row, statement in zip(rows, statements, strict=True):
        values = code.values
        file = None if values.file[row] == NONE else code.files[values.file[row]].rpartition("/")[2]
        if " = alloca " in statement and (variable := declared.get(statement.split()[0])):
            assert name_of(code, row) == attribute(variable, "name")
            assert values.line[row] == int(attribute(variable, "line") or 0)
        elif location := re.search(r"!dbg (!\d+)", statement):
            line, column = (int(attribute(location[1], part) or 0) for part in ("line", "column"))
            expected = file_name(attribute(location[1], "scope")), line, column
            assert (file, values.line[row], values.column[row]) == expected
        else:
            assert (file, values.line[row], name_of(code, row)) == (None, 0, None)
