"""A program as WGSL. Drivers differ on bad indices, division by zero and float conversion, so we guard them all.

All memory is arrays of 32-bit words, which lets `u8`, `u64` and shared bindings take one path.
"""

import re
from collections.abc import Iterator, Mapping, Sequence

from headrace.backends.c_family import Memory, Printer, Text, operand_names
from headrace.backends.webgpu import layout
from headrace.ir.nodes import IdKind
from headrace.ir.operators import AtomicOperator, UnaryOperator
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
    return _WgslPrinter(program, storage_limit).module()


def needs_u64(code: str) -> bool:
    return re.search(r"\b(u64|\d+lu)\b", code) is not None


def _typed(names: Mapping[str, str]) -> str:
    return ", ".join(f"{name}: {kind}" for name, kind in names.items())


def _workgroup_words(memory: Memory) -> int:
    return -(-(memory.workgroup_length or 0) * memory.type.element.bits // 32)


def _launch_word(position: int) -> str:
    return f"launch[{position // 4}].{'xyzw'[position % 4]}"


class _WgslPrinter(Printer):
    barrier = "storageBarrier(); workgroupBarrier();"
    select = "select({if_false}, {if_true}, {condition})"
    construct = "{record}({values})"
    u64_suffix, f32_suffix = "lu", ""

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
            if count := _workgroup_words(memory):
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
        if memory.workgroup_length:
            yield f"var<workgroup> {name}: array<{word}, {_workgroup_words(memory)}>;"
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
        if memory.workgroup_length:
            # Behind a call, so that arithmetic on it is no constant expression.
            return self.helper(f"length_{memory.name}", {}, Scalar.U32, [f"return {memory.workgroup_length}u;"])
        return self._words[self._parameter_of[memory]][0]

    def _array(self, memory: Memory) -> str:
        return self._array_of.get(memory, memory.name)

    def _from_words(self, kind: Scalar, low: str, high: str) -> str:
        if kind is Scalar.U64:
            return f"(u64({low}) | (u64({high}) << 32u))"
        return f"({low} != 0u)" if kind is Scalar.BOOL else low if kind is Scalar.U32 else f"bitcast<{kind}>({low})"

    def _access(self, verb: str, memory: Memory, lines: Sequence[str], index: str, *operands: str) -> str:
        """A function that guards the index, and runs the lines with `at` as the element's first word."""
        kind = memory.type.value_type
        result = None if verb == "store" else kind
        at = {Scalar.U8: "index / 4u", Scalar.U64: "index * 2u"}.get(memory.type.element, "index")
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
        if element is Scalar.U8:
            # Other invocations may be storing the word's other bytes.
            self._atomic_arrays.add(array)
            lines = [
                "let shift = index % 4u * 8u;",
                f"atomicXor(&{array}[at], (((read_{array}(at) >> shift) ^ value) & 255u) << shift);",
            ]
        elif element is Scalar.U64:
            lines = [f"write_{array}(at, u32(value));", f"write_{array}(at + 1u, u32(value >> 32u));"]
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
        if operand.type is not Scalar.U64:
            return f"{builtin}(bitcast<u32>({operand.code}))"
        lines = ["let low = u32(value);", "let high = u32(value >> 32u);", f"return {from_halves};"]
        return self.helper(f"{operator.value}_u64", {"value": Scalar.U64}, Scalar.U32, lines, operand.code)

    def infix(self, symbol: str, left: Text, right: str) -> str:
        code, kind = left
        if kind is Scalar.U64 and symbol == "<<":
            # Lavapipe misreads some large constant counts through their mask, but not through this as well.
            right = f"min({right}, 63u)"
        if kind is Scalar.F32 and symbol == "!=":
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
        if (source, target) == (Scalar.F32, Scalar.U64):
            # On NVIDIA's driver, WGSL's own gives a wrong lower half.
            lines = [
                "let high = floor(value * 0x1p-32f);",
                "return (u64(u32(high)) << 32u) | u64(u32(value - high * 0x1p32f));",
            ]
            return self.helper("u64_of_f32", {"value": source}, target, lines, code)
        if (source, target) == (Scalar.I32, Scalar.U64):
            return f"bitcast<u64>(i64({code}))"
        return f"bitcast<i32>(u32({code}))" if (source, target) == (Scalar.U64, Scalar.I32) else f"{target}({code})"

    def bitcast(self, operand: Text, target: Scalar) -> str:
        return f"bitcast<{target}>({operand.code})"
