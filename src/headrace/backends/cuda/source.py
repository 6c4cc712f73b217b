"""A program as CUDA C++ that needs no header.

The kernel takes one struct of 64-bit words: the number of threads, then a pointer and a length per buffer and the bits
of each uniform.
"""

from collections.abc import Mapping, Sequence

from headrace.backends.c_family import Memory, Printer, Text, braces, identifier, operand_names
from headrace.ir.nodes import IdKind
from headrace.ir.operators import AtomicOperator, SubgroupOperator, UnaryOperator
from headrace.ir.types import SUBGROUP_SIZE, Scalar
from headrace.ir.validation import ValidatedProgram

ENTRY = "headrace_kernel"

_TYPES = """\
typedef unsigned char u8;
typedef unsigned int u32;
typedef int i32;
typedef unsigned long long u64;
typedef long long i64;
typedef float f32;
typedef double f64;"""
_IDS = {IdKind.LOCAL: "threadIdx.x", IdKind.GROUP: "blockIdx.x", IdKind.GLOBAL: "(blockIdx.x * {size}u + threadIdx.x)"}
_ATOMICS = {AtomicOperator.EXCHANGE: "Exch", AtomicOperator.COMPARE_EXCHANGE: "CAS"}
_ALL_LANES = "0xffffffffu"
_FROM_BITS = {Scalar.F32: "__uint_as_float", Scalar.F64: "__longlong_as_double"}
_TO_BITS = {Scalar.F32: "__float_as_uint", Scalar.F64: "__double_as_longlong"}
_BIT_COUNTS = {
    UnaryOperator.POPCOUNT: "__popc{suffix}(value)",
    UnaryOperator.LEADING_ZEROS: "__clz{suffix}(value)",
    UnaryOperator.TRAILING_ZEROS: "__popc{suffix}(~value & (value - 1))",
}


def render(program: ValidatedProgram) -> str:
    return _CudaPrinter(program).module()


class _CudaPrinter(Printer):
    barrier = "__syncthreads();"
    select = "({condition} ? {if_true} : {if_false})"
    construct = "{record}{{{values}}}"
    suffixes = {Scalar.U32: "u", Scalar.U64: "ull", Scalar.I64: "ll", Scalar.F32: "f", Scalar.F64: ""}  # noqa: RUF012

    def module(self) -> str:
        fields, uniforms, size = {"threads": "u64"}, [], self.program.workgroup_size
        for number, parameter in enumerate(self.program.entry.parameters):
            if isinstance(kind := parameter.type, Scalar):
                bits = identifier(parameter.name, number) + "_bits"
                fields[bits] = "u64"
                uniforms.append(self.bitcast(Text(f"launch.{bits}", Scalar.U64), kind))
            else:
                memory = self.memories[parameter.name]
                fields[memory.name] = f"{'const ' * memory.is_read_only}{kind.element}*"
                fields[f"{memory.name}_length"] = "u64"
        own = {
            f"{each.name}[{each.fixed_length}]": each.type.element for each in self.memories.values() if each.is_local
        }
        self.context = ("launch", "const Launch&"), *[("own", "LocalArrays&")] * bool(own)
        functions, call = self.functions(uniforms)
        shared = [memory for memory in self.memories.values() if memory.fixed_length and not memory.is_local]
        zeroing = [
            f"for (u32 index = threadIdx.x; index < {each.fixed_length}u; index += {size}u) {each.name}[index] = 0;"
            for each in shared
        ]
        body = [
            *["LocalArrays own;"] * bool(own),
            *zeroing,
            *[self.barrier] * bool(shared),
            f"if ({self.id(IdKind.GLOBAL)} < (u32)launch.threads) {call};",
        ]
        parts = [
            _TYPES,
            self.record("Launch", fields),
            *[self.record("LocalArrays", own)] * bool(own),
            *(f"static __shared__ {each.type.element} {each.name}[{each.fixed_length}];" for each in shared),
            *self.helpers.values(),
            functions,
            braces(f'extern "C" __global__ void __launch_bounds__({size}) {ENTRY}(const Launch launch)', body),
        ]
        return "\n\n".join(parts) + "\n"

    def variable(self, name: str, kind: str, value: str | None = None) -> str:
        return f"{kind} {name} = {value or 0};"

    def heading(self, name: str, parameters: Mapping[str, str], result: str | None) -> str:
        listed = ", ".join(f"{kind} {each}" for each, kind in parameters.items())
        return f"static __device__ __forceinline__ {result or 'void'} {name}({listed})"

    def record(self, name: str, fields: Mapping[str, str]) -> str:
        return braces(f"struct {name}", [f"{kind} {each};" for each, kind in fields.items()]) + ";"

    def id(self, kind: IdKind) -> str:
        return _IDS[kind].format(size=self.program.workgroup_size)

    def length(self, memory: Memory) -> str:
        return f"{memory.fixed_length}u" if memory.fixed_length else f"((u32)launch.{memory.name}_length)"

    def _access(self, verb: str, memory: Memory, body: str, index: str, *operands: str) -> str:
        element = memory.type.element
        pointer = f"{'const ' * (verb == 'load')}{element}*"
        parameters = {"cells": pointer, "length": "u32", "index": "u32", **operand_names(memory, operands)}
        cells = ("own." if memory.is_local else "" if memory.fixed_length else "launch.") + memory.name
        result = None if verb == "store" else memory.type.value_type
        return self.helper(
            f"{verb}_{element}", parameters, result, [body], cells, self.length(memory), index, *operands
        )

    def load(self, memory: Memory, index: str) -> str:
        return self._access("load", memory, "return index < length ? cells[index] : 0;", index)

    def store(self, memory: Memory, index: str, value: str) -> str:
        body = f"if (index < length) cells[index] = ({memory.type.element})value;"
        return self._access("store", memory, body, index, value)

    def atomic(self, operator: AtomicOperator, memory: Memory, index: str, operands: Sequence[str]) -> str:
        if operator is AtomicOperator.LOAD:
            old = f"*(volatile {memory.type.element}*)(cells + index)"
        else:
            name = _ATOMICS.get(operator, operator.value.capitalize())
            old = f"atomic{name}(cells + index, {'expected, ' * (len(operands) - 1)}value)"
        return self._access(f"atomic_{operator.value}", memory, f"return index < length ? {old} : 0;", index, *operands)

    def count_bits(self, operator: UnaryOperator, operand: Text) -> str:
        word, suffix = (Scalar.U64, "ll") if operand.type.bits == 64 else (Scalar.U32, "")
        lines = [f"return {_BIT_COUNTS[operator].format(suffix=suffix)};"]
        return self.helper(f"{operator.value}_{word}", {"value": word}, Scalar.U32, lines, operand.code)

    def mathematical(self, name: str, kind: Scalar, *operands: str) -> str:
        return f"{'fabs' if name == 'abs' else name}{'f' * (kind is Scalar.F32)}({', '.join(operands)})"

    def subgroup(self, operator: SubgroupOperator, operands: Sequence[Text]) -> str:
        """A subgroup is a warp, and all its lanes are here, because control flow is uniform in the workgroup."""
        (code, kind), *lane = operands
        if operator is SubgroupOperator.BALLOT:
            return f"__ballot_sync({_ALL_LANES}, {code})"
        if operator is SubgroupOperator.SHUFFLE:
            return f"__shfl_sync({_ALL_LANES}, {code}, (int)({lane[0].code} % {SUBGROUP_SIZE}u))"
        combined = self.binary(operator.combiner, Text("value", kind), f"__shfl_down_sync({_ALL_LANES}, value, half)")
        lines = [
            f"for (u32 half = {SUBGROUP_SIZE // 2}u; half; half /= 2) value = {combined};",
            f"return __shfl_sync({_ALL_LANES}, value, 0);",
        ]
        return self.helper(f"subgroup_{operator.value}_{kind}", {"value": kind}, kind, lines, code)

    def infix(self, symbol: str, left: Text, right: str) -> str:
        if (kind := left.type).is_signed and symbol in ("+", "-", "*", "<<"):
            # Signed overflow is undefined in C++.
            return f"(({kind})(({kind.unsigned}){left.code} {symbol} ({kind.unsigned}){right}))"
        if left.type is Scalar.BOOL and symbol in ("&", "|"):
            # The bitwise operators would give an `int`.
            return f"({left.code} {symbol * 2} {right})"
        return f"({left.code} {symbol} {right})"

    def convert(self, operand: Text, target: Scalar) -> str:
        return f"(({target}){operand.code})"

    def bitcast(self, operand: Text, target: Scalar) -> str:
        if target.is_float:
            return f"{_FROM_BITS[target]}({operand.code})"
        return f"(({target}){_TO_BITS.get(operand.type, '')}({operand.code}))"
