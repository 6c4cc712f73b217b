"""A program as an LLVM module: the loop over its invocations, and the loop that shares them among threads.

The exported function is called with the GIL, and releases it. It takes the launch record, a thread's scratch memory,
the most chunks to run and whether this is the main thread, and returns a `Status`. The record is 64-bit words: the next
invocation to hand out, the number of invocations, the chunk size, the number finished, whether to stop, then a pointer
and a length per buffer and the bits of each uniform.
"""

from enum import IntEnum

from headrace.backends.cpu import interruption
from headrace.backends.cpu.builder import Builder, Value, constant, llvm_type
from headrace.backends.cpu.statements import Memory, StatementEmitter
from headrace.backends.cpu.streaming import invocation_streams
from headrace.ir import walk
from headrace.ir.nodes import IdKind
from headrace.ir.types import Buffer, Scalar
from headrace.ir.validation import ValidatedProgram


class Status(IntEnum):
    FINISHED = 0
    WORK_LEFT = 1
    OTHERS_RUNNING = 2


_HEADER_WORDS = 5
_FIRST, _LAST = Value(Scalar.U32, "%first"), Value(Scalar.U32, "%last")

_MODULE = """\
; {name}
@{symbol}_scratch_bytes = constant i64 {scratch_bytes}

define internal void @invocations(
  i32 %first, i32 %last, ptr %record, ptr %python, ptr noalias %scratch{parameters}
) noinline nounwind {{
  %turns = alloca i64
  store i64 {turns_per_look}, ptr %turns
{body}
stopped:
  ret void
}}

define i32 @{symbol}(ptr %record, ptr %scratch, i32 %most, i32 %is_main) nounwind {{
entry:
  %state = call ptr @PyEval_SaveThread()
  %listens = icmp ne i32 %is_main, 0
  %python = select i1 %listens, ptr %state, ptr null
  %threads.at = getelementptr i64, ptr %record, i64 1
  %threads = load i64, ptr %threads.at
  %chunk.at = getelementptr i64, ptr %record, i64 2
  %chunk = load i64, ptr %chunk.at
  %done.at = getelementptr i64, ptr %record, i64 3
{unpack}
  br label %claim
claim:
  %left = phi i32 [%most, %entry], [%fewer, %count]
  %from = atomicrmw add ptr %record, i64 %chunk monotonic
  %any = icmp ult i64 %from, %threads
  br i1 %any, label %run, label %watch
run:
  %end = add i64 %from, %chunk
  %more = icmp ult i64 %end, %threads
  %to = select i1 %more, i64 %end, i64 %threads
  %first = trunc i64 %from to i32
  %last = trunc i64 %to to i32
  call void @invocations(i32 %first, i32 %last, ptr %record, ptr %python, ptr %scratch{parameters})
  %stopped = call i1 @is_stopped(ptr %record)
  br i1 %stopped, label %leave_early, label %count
count:
  %ran = sub i64 %to, %from
  atomicrmw add ptr %done.at, i64 %ran release
  %fewer = sub i32 %left, 1
  %again = icmp ne i32 %fewer, 0
  br i1 %again, label %claim, label %paused
leave_early:
  call void @PyEval_RestoreThread(ptr %state)
  ret i32 2
paused:
  call void @PyEval_RestoreThread(ptr %state)
  ret i32 1
watch:
  ; The last chunks usually end sooner than a sleeping thread could be woken.
  %looks = phi i32 [0, %claim], [%looked, %watch]
  %done = load atomic i64, ptr %done.at acquire, align 8
  %running = icmp ult i64 %done, %threads
  %looked = add i32 %looks, %most
  %patient = icmp ult i32 %looked, 200000
  %spin = and i1 %running, %patient
  br i1 %spin, label %watch, label %leave
leave:
  %status = select i1 %running, i32 2, i32 0
  call void @PyEval_RestoreThread(ptr %state)
  ret i32 %status
}}

{interruption}
declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)
{declarations}
!0 = !{{!"branch_weights", i32 2000, i32 1}}
"""


def symbol(program: ValidatedProgram) -> str:
    return f"kernel_{program.digest[:32]}"


def render(program: ValidatedProgram) -> str:
    unpack, parameters, given = _parameters(program)
    code = Builder()
    emitter = StatementEmitter(program, code)
    (_by_workgroup if program.runs_by_workgroup else _by_invocation)(program, code, emitter, given)
    return _MODULE.format(
        name=program.entry.name,
        symbol=symbol(program),
        scratch_bytes=emitter.lane_bytes * program.workgroup_size,
        parameters="".join(f", {parameter}" for parameter in parameters),
        body="\n".join([*code.allocations, *code.lines]),
        unpack="\n".join(unpack.lines),
        turns_per_look=interruption.TURNS_PER_LOOK,
        interruption=interruption.DEFINITIONS,
        declarations="\n".join(code.declarations),
    )


def _parameters(program: ValidatedProgram) -> tuple[Builder, list[str], dict[str, Value | Memory]]:
    """Code that reads the record, the LLVM parameters that it fills, and the kernel's parameters in terms of those."""
    code = Builder()
    parameters: list[str] = []

    def word(description: str, attribute: str = "") -> str:
        position = _HEADER_WORDS + len(parameters)
        pointer = code.element(Scalar.U64, "%record", constant(Scalar.U32, position))
        code.emit(f"%word.{position} = load {description}, ptr {pointer}")
        parameters.append(f"{description}{attribute} %word.{position}")
        return f"%word.{position}"

    given: dict[str, Value | Memory] = {}
    for parameter in program.entry.parameters:
        kind = parameter.type
        if isinstance(kind, Buffer):
            given[parameter.name] = Memory(kind.element, word("ptr", " noalias"), Value(Scalar.U32, word("i32")))
        else:
            given[parameter.name] = Value(kind, word(llvm_type(kind)))
    return code, parameters, given


def _by_invocation(
    program: ValidatedProgram, code: Builder, emitter: StatementEmitter, given: dict[str, Value | Memory]
) -> None:
    size = constant(Scalar.U32, program.workgroup_size)
    streams = [] if program.has_loops else invocation_streams(program.entry)

    def invocation(global_id: Value, proved: dict[int, Value], *_: str) -> walk.Steps[None]:
        emitter.ids = {
            IdKind.GLOBAL: global_id,
            IdKind.LOCAL: code.binary("%", global_id, size),
            IdKind.GROUP: code.binary("//", global_id, size),
        }
        frame = emitter.enter(program.entry, given, may_stream=True)
        frame.proved = proved
        yield emitter.run(frame)

    outside = emitter.enter(program.entry, given, may_stream=False)
    walk.run(emitter.counted_loop(_FIRST, _LAST, streams, outside, invocation))
    code.emit("ret void")


def _by_workgroup(
    program: ValidatedProgram, code: Builder, emitter: StatementEmitter, given: dict[str, Value | Memory]
) -> None:
    """Runs each lane up to the next barrier, phase after phase. Barriers are uniform, so lanes share one phase."""
    zero, size = constant(Scalar.U32, 0), constant(Scalar.U32, program.workgroup_size)
    base_at, lane_at, phase_at, next_phase_at = (code.allocate("i32") for _ in range(4))
    code.store(_FIRST, base_at)
    code.jump("%group", then="%group")
    base = code.load(Scalar.U32, base_at)
    code.branch(code.binary("<", base, _LAST), "%finished")
    lanes = code.binary("min", size, code.binary("-", _LAST, base))
    for array in program.entry.workgroup_arrays:
        pointer = code.allocate(f"[{array.length} x {llvm_type(array.element)}], align 64")
        code.emit(
            f"call void @llvm.memset.p0.i64(ptr {pointer}, i8 0, i64 {array.length * array.element.bits // 8}, i1 0)"
        )
        given[array.name] = Memory(array.element, pointer, constant(Scalar.U32, array.length))
    code.store(zero, phase_at)

    code.jump("%phase", then="%phase")
    phase = code.load(Scalar.U32, phase_at)
    code.store(zero, lane_at)
    code.store(zero, next_phase_at)
    code.jump("%lane", then="%lane")
    lane = code.load(Scalar.U32, lane_at)
    code.branch(code.binary("<", lane, lanes), "%phase.end")
    code.store(code.binary("+", lane, constant(Scalar.U32, 1)), lane_at)
    emitter.ids = {
        IdKind.GLOBAL: code.binary("+", base, lane),
        IdKind.LOCAL: lane,
        IdKind.GROUP: code.binary("//", base, size),
    }
    code.jump("%dispatch", then="%start")
    walk.run(emitter.run(emitter.enter(program.entry, given, may_stream=not program.has_barrier)))
    code.emit("br label %lane")

    cases = []
    for number, (pause, resume) in enumerate(emitter.barriers, start=1):
        code.start(pause)
        code.store(constant(Scalar.U32, number), next_phase_at)
        code.emit("br label %lane")
        cases.append(f"i32 {number}, label {resume}")
    code.start("%dispatch")
    code.emit(f"%lane.scratch = getelementptr [{emitter.lane_bytes} x i8], ptr %scratch, {lane}")
    code.emit(f"switch {phase}, label %start [{' '.join(cases)}]")

    code.start("%phase.end")
    next_phase = code.load(Scalar.U32, next_phase_at)
    code.store(next_phase, phase_at)
    code.branch(code.binary("==", next_phase, zero), "%phase")
    code.store(code.binary("+", base, size), base_at)
    code.jump("%group", then="%finished")
    code.emit("ret void")
