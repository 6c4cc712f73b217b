"""A program as WGSL. Drivers differ on bad indices, division by zero and float conversion, so we guard them all.

All memory is arrays of 32-bit words, which lets `u8`, the 64-bit types and shared bindings take one path.
"""

import math
import re
from collections.abc import Iterator, Mapping, Sequence

from headrace.backends.c_family import Memory, Printer, Text, operand_names
from headrace.backends.webgpu import layout
from headrace.errors import DeviceError
from headrace.ir.nodes import IdKind
from headrace.ir.operators import APPROXIMATE, AtomicOperator, UnaryOperator
from headrace.ir.types import Scalar
from headrace.ir.validation import ValidatedProgram

ENTRY = "main"

_MAIN = """\
@compute @workgroup_size({size})
fn main(
  @builtin(workgroup_id) group: vec3u,
  @builtin(num_workgroups) grid: vec3u,
  @builtin(local_invocation_index) thread: u32,
) {{
  let number = (group.z * grid.y + group.y) * grid.x + group.x;
  group_id = number;
  local_id = thread;
  global_id = group_id * {size}u + thread;
  {clearing}if ({first} < launch[0].x) {{ {call}; }}
}}"""
_BIT_COUNTS = {
    UnaryOperator.POPCOUNT: ("countOneBits", "countOneBits(low) + countOneBits(high)"),
    UnaryOperator.LEADING_ZEROS: (
        "countLeadingZeros",
        "countLeadingZeros(high) + select(0u, countLeadingZeros(low), high == 0u)",
    ),
    UnaryOperator.TRAILING_ZEROS: (
        "countTrailingZeros",
        "countTrailingZeros(low) + select(0u, countTrailingZeros(high), low == 0u)",
    ),
}


def render(program: ValidatedProgram, storage_limit: int = layout.GUARANTEED_STORAGE_BINDINGS) -> str:
    return _WgslPrinter(program.without_subgroups(), storage_limit).module()


def wide_types(code: str) -> list[Scalar]:
    """The 64-bit types that the code names."""
    spellings = {Scalar.F64: r"f64|[\d.e+-]+lf", Scalar.U64: r"u64|\d+lu", Scalar.I64: r"i64|\d+li"}
    return [kind for kind, spelling in spellings.items() if re.search(rf"\b({spelling})\b", code)]


def _typed(names: Mapping[str, str]) -> str:
    return ", ".join(f"{name}: {kind}" for name, kind in names.items())


def _fixed_words(memory: Memory) -> int:
    return -(-(memory.fixed_length or 0) * memory.type.element.bits // 32)


def _launch_word(position: int) -> str:
    return f"launch[{position // 4}].{'xyzw'[position % 4]}"


class _WgslPrinter(Printer):
    barrier = "storageBarrier(); workgroupBarrier();"
    select = "select({if_false}, {if_true}, {condition})"
    construct = "{record}({values})"
    suffixes = {Scalar.U32: "u", Scalar.U64: "lu", Scalar.I64: "li", Scalar.F32: "f", Scalar.F64: "lf"}  # noqa: RUF012

    def __init__(self, program: ValidatedProgram, storage_limit: int) -> None:
        super().__init__(program)
        parameters = program.entry.parameters
        self._words = {
            each.name: [_launch_word(layout.HEADER_WORDS + 2 * position + half) for half in (0, 1)]
            for position, each in enumerate(parameters)
        }
        self._bindings = [
            [self.memories[parameters[position].name] for position in binding]
            for binding in layout.storage_bindings(program.entry, storage_limit)
        ]
        self._array_of = {memory: binding[0].name for binding in self._bindings for memory in binding}
        self._shared = {memory for binding in self._bindings if len(binding) > 1 for memory in binding}
        self._parameter_of = {memory: name for name, memory in self.memories.items()}
        self._atomic_arrays: set[str] = set()

    def module(self) -> str:
        entry = self.program.entry
        uniforms = [
            self._from_words(each.type, *self._words[each.name])
            for each in entry.parameters
            if isinstance(each.type, Scalar)
        ]
        functions, call = self.functions(uniforms)
        declarations = [f"@group(0) @binding(0) var<uniform> launch: array<vec4u, {layout.uniform_vectors(entry)}>;"]
        declarations += [f"var<private> {kind.value}: u32;" for kind in IdKind]
        size = self.program.workgroup_size
        clearing = []
        for memory in self.memories.values():
            if self._array(memory) == memory.name:
                declarations += self._declare(memory)
            if (count := _fixed_words(memory)) and not memory.is_local:
                # WGSL promises zeros, but wgpu's native library turns that off.
                clearing.append(
                    f"for (var at = thread; at < {count}u; at += {size}u) {{ write_{memory.name}(at, 0u); }}"
                )
        # A kernel with a barrier runs whole workgroups, and WGSL must be able to see that they stay together.
        first = f"number * {size}u" if self.program.has_barrier else "global_id"
        lines = [*clearing, "workgroupBarrier();", ""] if clearing else []
        main = _MAIN.format(size=size, clearing="\n  ".join(lines), first=first, call=call)
        return "\n\n".join(["\n".join(declarations), *self.helpers.values(), functions, main]) + "\n"

    def _declare(self, memory: Memory) -> Iterator[str]:
        """An array of words, and functions to read and write one. Only after printing is it known which are atomic."""
        name, is_atomic = memory.name, memory.name in self._atomic_arrays
        word, cell = "atomic<u32>" if is_atomic else "u32", f"{name}[at]"
        if memory.fixed_length:
            yield f"var<{'private' if memory.is_local else 'workgroup'}> {name}: array<{word}, {_fixed_words(memory)}>;"
        else:
            number = 1 + [binding[0] for binding in self._bindings].index(memory)
            access = "read" if memory.is_read_only else "read_write"
            yield f"@group(0) @binding({number}) var<storage, {access}> {name}: array<{word}>;"
        yield f"fn read_{name}(at: u32) -> u32 {{ return {f'atomicLoad(&{cell})' if is_atomic else cell}; }}"
        if not memory.is_read_only:
            write = f"atomicStore(&{cell}, word)" if is_atomic else f"{cell} = word"
            yield f"fn write_{name}(at: u32, word: u32) {{ {write}; }}"

    def variable(self, name: str, kind: str, value: str | None = None) -> str:
        return f"var {name}: {kind}{f' = {value}' if value else ''};"

    def heading(self, name: str, parameters: Mapping[str, str], result: str | None) -> str:
        return f"fn {name}({_typed(parameters)}){f' -> {result}' if result else ''}"

    def record(self, name: str, fields: Mapping[str, str]) -> str:
        return f"struct {name} {{ {_typed(fields)} }}"

    def id(self, kind: IdKind) -> str:
        return kind.value

    def length(self, memory: Memory) -> str:
        if memory.fixed_length:
            # Behind a call, so that arithmetic on it is no constant expression.
            return self.helper(f"length_{memory.name}", {}, Scalar.U32, [f"return {memory.fixed_length}u;"])
        return self._words[self._parameter_of[memory]][0]

    def _array(self, memory: Memory) -> str:
        return self._array_of.get(memory, memory.name)

    def _from_words(self, kind: Scalar, low: str, high: str) -> str:
        if kind.bits == 64:
            return f"bitcast<{kind}>(u64({low}) | (u64({high}) << 32u))"
        return f"({low} != 0u)" if kind is Scalar.BOOL else low if kind is Scalar.U32 else f"bitcast<{kind}>({low})"

    def _access(self, verb: str, memory: Memory, lines: Sequence[str], index: str, *operands: str) -> str:
        """A function that guards the index, and runs the lines with `at` as the element's first word."""
        kind = memory.type.value_type
        result = None if verb == "store" else kind
        at = {8: "index / 4u", 64: "index * 2u"}.get(memory.type.element.bits, "index")
        start = f" + {self._words[self._parameter_of[memory]][1]}" if memory in self._shared else ""
        guard = f"if (index >= {self.length(memory)}) {{ return{f' {kind}()' if result else ''}; }}"
        parameters = {"index": "u32", **operand_names(memory, operands)}
        body = [guard, f"let at = {at}{start};", *lines]
        return self.helper(f"{verb}_{memory.name}", parameters, result, body, index, *operands)

    def load(self, memory: Memory, index: str) -> str:
        read, element = f"read_{self._array(memory)}", memory.type.element
        if element is Scalar.U8:
            value = f"({read}(at) >> (index % 4u * 8u)) & 255u"
        else:
            value = self._from_words(element, f"{read}(at)", f"{read}(at + 1u)")
        return self._access("load", memory, [f"return {value};"], index)

    def store(self, memory: Memory, index: str, value: str) -> str:
        array, element = self._array(memory), memory.type.element
        if element is Scalar.U8 and memory.is_local:
            lines = [f"write_{array}(at, insertBits(read_{array}(at), value, index % 4u * 8u, 8u));"]
        elif element is Scalar.U8:
            # Other invocations may be storing the word's other bytes.
            self._atomic_arrays.add(array)
            lines = [
                "let shift = index % 4u * 8u;",
                f"atomicXor(&{array}[at], (((read_{array}(at) >> shift) ^ value) & 255u) << shift);",
            ]
        elif element.bits == 64:
            lines = [
                "let bits = bitcast<u64>(value);",
                f"write_{array}(at, u32(bits));",
                f"write_{array}(at + 1u, u32(bits >> 32u));",
            ]
        else:
            lines = [f"write_{array}(at, bitcast<u32>(value));"]
        return self._access("store", memory, lines, index, value)

    def atomic(self, operator: AtomicOperator, memory: Memory, index: str, operands: Sequence[str]) -> str:
        kind, cell = memory.type.element, f"&{self._array(memory)}[at]"
        self._atomic_arrays.add(self._array(memory))
        keeps = {AtomicOperator.COMPARE_EXCHANGE: "old != expected"}
        if kind is Scalar.I32:
            keeps |= {AtomicOperator.MIN: "old <= value", AtomicOperator.MAX: "old >= value"}
        if operator in keeps:
            # WGSL's compare-exchange is weak, and its words here are unsigned.
            lines = [
                f"var old: {kind};",
                "loop {",
                f"  old = bitcast<{kind}>(atomicLoad({cell}));",
                f"  if ({keeps[operator]}) {{ break; }}",
                f"  let attempt = atomicCompareExchangeWeak({cell}, bitcast<u32>(old), bitcast<u32>(value));",
                "  if (attempt.exchanged) { break; }",
                "}",
                "return old;",
            ]
        else:
            arguments = cell + ", bitcast<u32>(value)" * len(operands)
            lines = [f"return bitcast<{kind}>(atomic{operator.value.capitalize()}({arguments}));"]
        return self._access(f"atomic_{operator.value}", memory, lines, index, *operands)

    def count_bits(self, operator: UnaryOperator, operand: Text) -> str:
        builtin, from_halves = _BIT_COUNTS[operator]
        if operand.type.bits == 32:
            return f"{builtin}(bitcast<u32>({operand.code}))"
        lines = ["let low = u32(value);", "let high = u32(value >> 32u);", f"return {from_halves};"]
        return self.helper(
            f"{operator.value}_u64", {"value": Scalar.U64}, Scalar.U32, lines, f"bitcast<u64>({operand.code})"
        )

    def mathematical(self, name: str, kind: Scalar, *operands: str) -> str:
        if kind is Scalar.F64 and name in (each.value for each in APPROXIMATE):
            raise DeviceError(
                f"`{self.program.entry.name}` takes `{name}` of an f64, which WebGPU has only for f32. "
                "Cast with `hr.f32(...)`, or use another device."
            )
        if name != "pow":
            return f"{name}({', '.join(operands)})"
        infinity, not_a_number = (self.constant(kind, each) for each in (math.inf, math.nan))
        lines = [
            # WGSL's own is defined only for a base above zero.
            "if (exponent == 0.0f) { return 1.0f; }",
            f"if (base == 0.0f) {{ return select({infinity}, 0.0f, exponent > 0.0f); }}",
            f"if (base < 0.0f && floor(exponent) != exponent) {{ return {not_a_number}; }}",
            "let magnitude = pow(abs(base), exponent);",
            "return select(magnitude, -magnitude, base < 0.0f && floor(exponent / 2.0f) * 2.0f != exponent);",
        ]
        return self.helper("power_f32", {"base": kind, "exponent": kind}, kind, lines, *operands)

    def infix(self, symbol: str, left: Text, right: str) -> str:
        code, kind = left
        if kind.bits == 64 and symbol == "<<":
            # Lavapipe misreads some large constant counts through their mask, but not through this as well.
            right = f"min({right}, 63u)"
        if kind.is_float and symbol == "!=":
            # On Vulkan, WGSL's own is false for NaN.
            return f"(!({code} == {right}))"
        if kind is Scalar.F32 and symbol == "/":
            # WGSL promises nothing for a divisor past 2**126, whose reciprocal a GPU flushes to zero.
            lines = [
                "let scale = select(1.0f, 0.25f, abs(right) > 0x1p126f);",
                "return (left * scale) / (right * scale);",
            ]
            return self.helper("divide_f32", {"left": kind, "right": kind}, kind, lines, code, right)
        return f"({code} {symbol} {right})"

    def convert(self, operand: Text, target: Scalar) -> str:
        code, source = operand
        if source.is_float and target is Scalar.U64:
            # On NVIDIA's driver, WGSL's own gives a wrong lower half.
            scale = self.constant(source, 2.0**32)
            lines = [
                f"let high = floor(value * {self.constant(source, 2.0**-32)});",
                f"return (u64(u32(high)) << 32u) | u64(u32(value - high * {scale}));",
            ]
            return self.helper(f"u64_of_{source}", {"value": source}, target, lines, code)
        if source.is_float and target is Scalar.I64:
            magnitude = f"bitcast<i64>({self.convert(Text('abs(value)', source), Scalar.U64)})"
            lines = [f"let magnitude = {magnitude};", "return select(magnitude, 0li - magnitude, value < 0);"]
            return self.helper(f"i64_of_{source}", {"value": source}, target, lines, code)
        if source.is_integer and target.is_integer:
            # Only the source's sign decides how it is widened.
            return f"bitcast<{target}>({source[0]}{target.bits}({code}))"
        return f"{target}({code})"

    def bitcast(self, operand: Text, target: Scalar) -> str:
        return f"bitcast<{target}>({operand.code})"
