"""A program as CUDA C++ that needs no header.

The kernel takes one struct of 64-bit words: the number of threads, then a pointer and a length per buffer and the bits
of each uniform.
"""

import math
from collections.abc import Sequence

from headrace.backends.c_family import Memory, Printer, Text, identifier, is_read_only
from headrace.ir import semantics
from headrace.ir.nodes import IdKind
from headrace.ir.operators import AtomicOperator, BinaryOperator, UnaryOperator
from headrace.ir.types import Scalar
from headrace.ir.validation import ValidatedProgram

ENTRY = "headrace_kernel"

_DEVICE = "static __device__ __forceinline__"
_TYPES = """\
typedef unsigned char u8;
typedef unsigned int u32;
typedef int i32;
typedef unsigned long long u64;
typedef float f32;"""
_IDS = {IdKind.LOCAL: "threadIdx.x", IdKind.GROUP: "blockIdx.x", IdKind.GLOBAL: "(blockIdx.x * {size}u + threadIdx.x)"}
_ATOMICS = {AtomicOperator.EXCHANGE: "Exch", AtomicOperator.COMPARE_EXCHANGE: "CAS"}
_BIT_COUNTS = {
    UnaryOperator.POPCOUNT: "__popc{suffix}(value)",
    UnaryOperator.LEADING_ZEROS: "__clz{suffix}(value)",
    UnaryOperator.TRAILING_ZEROS: "__popc{suffix}(~value & (value - 1))",
}
_DIVISIONS = {
    ("//", False): "return right == 0 ? 0 : left / right;",
    ("%", False): "return right == 0 ? 0 : left % right;",
    ("//", True): (
        "if (right == 0) return 0;\n  if (right == -1) return (i32)(0u - (u32)left);\n"
        "  return left / right - (left % right != 0 && (left ^ right) < 0);"
    ),
    ("%", True): (
        "if (right == 0 || right == -1) return 0;\n  i32 rest = left % right;\n"
        "  return rest != 0 && (rest ^ right) < 0 ? rest + right : rest;"
    ),
}


def render(program: ValidatedProgram) -> str:
    return _CudaPrinter(program).module()


class _CudaPrinter(Printer):
    context = ("launch",)

    def module(self) -> str:
        fields, uniforms, size = ["u64 threads;"], [], self.program.workgroup_size
        for number, parameter in enumerate(self.program.entry.parameters):
            if isinstance(parameter.type, Scalar):
                bits = identifier(parameter.name, number) + "_bits"
                fields.append(f"u64 {bits};")
                is_float = parameter.type is Scalar.F32
                uniforms.append(
                    f"__uint_as_float((u32)launch.{bits})" if is_float else f"({parameter.type})launch.{bits}"
                )
            else:
                memory = self.memories[parameter.name]
                fields.append(
                    f"{'const ' * is_read_only(memory)}{memory.type.element}* {memory.name}; u64 {memory.name}_length;"
                )
        functions, call = self.functions(uniforms)
        shared = [memory for memory in self.memories.values() if memory.workgroup_length]
        zeroing = [
            f"for (u32 index = threadIdx.x; index < {each.workgroup_length}u; index += {size}u) {each.name}[index] = 0;"
            for each in shared
        ]
        body = [
            *zeroing,
            *[self.barrier()] * bool(shared),
            f"if ({self.id(IdKind.GLOBAL)} < (u32)launch.threads) {call};",
        ]
        parts = [
            _TYPES,
            _braces("struct Launch", fields) + ";",
            *(f"static __shared__ {each.type.element} {each.name}[{each.workgroup_length}];" for each in shared),
            *self.helpers.values(),
            functions,
            _braces(f'extern "C" __global__ void __launch_bounds__({size}) {ENTRY}(const Launch launch)', body),
        ]
        return "\n\n".join(parts) + "\n"

    def _function(self, name: str, result: str, parameters: str, body: str, *arguments: str) -> str:
        return self.helper(name, _braces(f"{_DEVICE} {result} {name}({parameters})", [body]), *arguments)

    def variable(self, name: str, kind: str, value: str | None = None) -> str:
        return f"{kind} {name} = {value or 0};"

    def heading(self, name: str, parameters: Sequence[Text], result: str | None) -> str:
        listed = ", ".join(["const Launch& launch", *(f"{kind} {code}" for code, kind in parameters)])
        return f"{_DEVICE} {result or 'void'} {name}({listed})"

    def record(self, name: str, fields: Sequence[Text]) -> str:
        return _braces(f"struct {name}", [f"{kind} {code};" for code, kind in fields]) + ";"

    def construct(self, record: str, values: str) -> str:
        return f"{record}{{{values}}}"

    def constant(self, kind: Scalar, value: float) -> str:
        if kind is Scalar.BOOL:
            return "true" if value else "false"
        if kind is Scalar.F32:
            rounded = semantics.wrapper(kind)(value)
            return f"({rounded!r}f)" if math.isfinite(rounded) else f"__uint_as_float({kind.to_bits(rounded):#x}u)"
        if kind is Scalar.I32:
            return f"((i32){value}ll)" if value < 0 else str(value)
        return f"{value}{'ull' if kind is Scalar.U64 else 'u'}"

    def id(self, kind: IdKind) -> str:
        return _IDS[kind].format(size=self.program.workgroup_size)

    def length(self, memory: Memory) -> str:
        return f"{memory.workgroup_length}u" if memory.workgroup_length else f"((u32)launch.{memory.name}_length)"

    def _access(self, verb: str, memory: Memory, body: str, index: str, *operands: str) -> str:
        element, value = memory.type.element, memory.type.value_type
        pointer = f"{'const ' * (verb == 'load')}{element}* cells"
        names = ["expected", "value"][2 - len(operands) :]
        parameters = ", ".join([pointer, "u32 length", "u32 index", *(f"{value} {name}" for name in names)])
        cells = memory.name if memory.workgroup_length else f"launch.{memory.name}"
        result = "void" if verb == "store" else value
        return self._function(
            f"{verb}_{element}", result, parameters, body, cells, self.length(memory), index, *operands
        )

    def load(self, memory: Memory, index: str) -> str:
        return self._access("load", memory, "return index < length ? cells[index] : 0;", index)

    def store(self, memory: Memory, index: str, value: str) -> str:
        return self._access(
            "store", memory, f"if (index < length) cells[index] = ({memory.type.element})value;", index, value
        )

    def atomic(self, operator: AtomicOperator, memory: Memory, index: str, operands: Sequence[str]) -> str:
        if operator is AtomicOperator.LOAD:
            old = f"*(volatile {memory.type.element}*)(cells + index)"
        else:
            name = _ATOMICS.get(operator, operator.value.capitalize())
            old = f"atomic{name}(cells + index, {'expected, ' * (len(operands) - 1)}value)"
        return self._access(f"atomic_{operator.value}", memory, f"return index < length ? {old} : 0;", index, *operands)

    def barrier(self) -> str:
        return "__syncthreads();"

    def unary(self, operator: UnaryOperator, operand: Text) -> str:
        code, kind = operand
        if operator in _BIT_COUNTS:
            word, suffix = (Scalar.U64, "ll") if kind is Scalar.U64 else (Scalar.U32, "")
            body = f"return {_BIT_COUNTS[operator].format(suffix=suffix)};"
            return self._function(f"{operator.value}_{word}", "u32", f"{word} value", body, code)
        if operator is UnaryOperator.NEGATE and kind is not Scalar.F32:
            return self.binary(BinaryOperator.SUBTRACT, Text(self.constant(kind, 0), kind), code)
        if operator in (UnaryOperator.FLOOR, UnaryOperator.SQUARE_ROOT):
            return f"{operator.value}f({code})"
        return f"({'!' if operator is UnaryOperator.NOT else operator.value}{code})"

    def binary(self, operator: BinaryOperator, left: Text, right: str) -> str:
        (code, kind), symbol = left, operator.value
        if symbol in ("//", "%", "min", "max"):
            body = (
                _DIVISIONS.get((symbol, kind is Scalar.I32))
                or f"return right {'<' if symbol == 'min' else '>'} left ? right : left;"
            )
            return self._function(
                f"{operator.name.lower()}_{kind}", kind, f"{kind} left, {kind} right", body, code, right
            )
        if kind is Scalar.I32 and symbol in ("+", "-", "*", "<<"):
            # Signed overflow is undefined in C++.
            return f"((i32)((u32){code} {symbol} (u32){right}))"
        if kind is Scalar.BOOL:
            symbol = {"and": "&&", "&": "&&", "or": "||", "|": "||", "^": "!="}.get(symbol, symbol)
        return f"({code} {symbol} {right})"

    def select(self, condition: str, if_true: str, if_false: str) -> str:
        return f"({condition} ? {if_true} : {if_false})"

    def convert(self, operand: Text, target: Scalar) -> str:
        if operand.type is not Scalar.F32:
            return f"(({target}){operand.code})"
        low, high = self.constant(target, target.minimum), self.constant(target, target.maximum)
        body = (
            f"if (value != value) return 0;\n  if (value <= {target.minimum}.0f) return {low};\n"
            f"  return value >= {target.maximum + 1}.0f ? {high} : ({target})value;"
        )
        return self._function(f"saturate_{target}", target, "f32 value", body, operand.code)

    def bitcast(self, operand: Text, target: Scalar) -> str:
        if target is Scalar.F32:
            return f"__uint_as_float((u32){operand.code})"
        return f"(({target}){f'__float_as_uint({operand.code})' if operand.type is Scalar.F32 else operand.code})"


def _braces(heading: str, lines: Sequence[str]) -> str:
    return "\n  ".join([heading + " {", *lines]) + "\n}"
