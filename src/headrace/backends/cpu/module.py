"""A program as an LLVM module: the loop over its invocations, and the entry, which shares them among threads."""

from headrace.backends.cpu import abi, interruption
from headrace.backends.cpu.builder import Builder, Value, constant, llvm_type
from headrace.backends.cpu.gangs.plan import plan_gangs
from headrace.backends.cpu.gangs.statements import GangEmitter
from headrace.backends.cpu.hoisting import invocation_accesses
from headrace.backends.cpu.outlining import outlined_functions
from headrace.backends.cpu.statements import Memory, Outlined, StatementEmitter, result_type
from headrace.backends.cpu.storage import CACHE_LINE_BYTES, FRAME, Storage
from headrace.ir import walk
from headrace.ir.nodes import IdKind
from headrace.ir.types import Buffer, Scalar
from headrace.ir.validation import ValidatedProgram

_FIRST, _LAST = Value(Scalar.U32, "%first"), Value(Scalar.U32, "%last")

_MODULE = """\
; {name}
@{symbol}_scratch_bytes = constant i64 {scratch_bytes}
@{symbol}_unit = constant i64 {unit}

define internal void @invocations(
  i32 %first, i32 %last, ptr %record, ptr %python, ptr noalias %scratch{parameters}
) noinline nounwind {{
  %fuel = alloca i64
  store i64 {poll_interval}, ptr %fuel
{body}
stopped:
  ret void
}}

define i32 @{symbol}(ptr %record, ptr %scratch, i32 %most, i32 %is_main) nounwind {{
entry:
  %state = call ptr @PyEval_SaveThread()
  %polls = icmp ne i32 %is_main, 0
  %python = select i1 %polls, ptr %state, ptr null
  %threads.at = getelementptr i64, ptr %record, i64 {abi.THREADS}
  %threads = load i64, ptr %threads.at
  %chunk.at = getelementptr i64, ptr %record, i64 {abi.CHUNK}
  %chunk = load i64, ptr %chunk.at
  %done.at = getelementptr i64, ptr %record, i64 {abi.DONE}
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
{unpack}
  call void @invocations(i32 %first, i32 %last, ptr %record, ptr %python, ptr %scratch{parameters})
  %stopped = call i1 @is_stopped(ptr %record)
  br i1 %stopped, label %leave, label %count
count:
  %ran = sub i64 %to, %from
  atomicrmw add ptr %done.at, i64 %ran release
  %fewer = sub i32 %left, 1
  %again = icmp ne i32 %fewer, 0
  br i1 %again, label %claim, label %leave
watch:
  ; Spin for a while: the other threads' last chunks usually end sooner than this one could sleep and be woken.
  %spins = phi i32 [0, %claim], [%spun, %watch]
  %done = load atomic i64, ptr %done.at acquire, align 8
  %running = icmp ult i64 %done, %threads
  %spun = add i32 %spins, %most
  %patient = icmp ult i32 %spun, 200000
  %spin = and i1 %running, %patient
  %outcome = select i1 %running, i32 {abi.OTHERS_RUNNING}, i32 {abi.FINISHED}
  br i1 %spin, label %watch, label %leave
leave:
  %status = phi i32 [{abi.OTHERS_RUNNING}, %run], [{abi.WORK_LEFT}, %count], [%outcome, %watch]
  call void @PyEval_RestoreThread(ptr %state)
  ret i32 %status
}}

{outlined}
{interruption}
!0 = !{{!"branch_weights", i32 2000, i32 1}}
"""

_OUTLINED = """\
; {name}
define internal {result} {symbol}(
  ptr %record, ptr %python, ptr noalias %fuel, {parameters}
) noinline nounwind {{
{body}
stopped:
  ret {result} zeroinitializer
}}
"""


def render(program: ValidatedProgram) -> str:
    unpack, parameters, given = _parameters(program)
    code, definitions, plan = Builder(), list[str](), plan_gangs(program)
    storage, symbols = Storage(code), dict[Outlined, str]()
    if plan:
        _by_workgroup(program, code, storage, GangEmitter(plan, code, storage), plan.lanes, given)
    else:
        program = program.without_subgroups()
        outlined = outlined_functions(program)
        emitter = StatementEmitter(program, code, storage, outlined, symbols)
        if program.runs_by_workgroup:
            _by_workgroup(program, code, storage, emitter, 1, given)
        else:
            _by_invocation(program, code, emitter, given | _local_arrays(program, storage, 1))
    while len(definitions) < len(symbols):
        callee, symbol = list(symbols.items())[len(definitions)]
        body = _parameters(program)[0]
        emitter = StatementEmitter(program, body, Storage(body), outlined, symbols)
        definitions.append(_define(program, callee, symbol, body, emitter))
    # An outlined function gets its buffers from the record, which for LLVM is another way to the same memory.
    pointer = "ptr" if definitions else "ptr noalias"
    return _MODULE.format(
        name=program.entry.name,
        symbol=abi.symbol(program.digest),
        abi=abi,
        scratch_bytes=storage.frame_bytes * program.workgroup_size // (plan.lanes if plan else 1) + CACHE_LINE_BYTES,
        unit=program.workgroup_size if plan or program.runs_by_workgroup else 1,
        parameters="".join(f", {each.replace('ptr', pointer, 1)}" for each in parameters),
        body="\n".join([*code.allocations, *code.lines]),
        unpack="\n".join(unpack.lines),
        outlined="\n".join(definitions),
        poll_interval=interruption.POLL_INTERVAL,
        interruption=interruption.DEFINITIONS,
    )


def _define(program: ValidatedProgram, callee: Outlined, symbol: str, code: Builder, emitter: StatementEmitter) -> str:
    function = program.functions[callee.function]
    emitter.ids = {each: Value(Scalar.U32, code.fresh("id")) for each in IdKind}
    scalars = {
        each.name: Value(each.type, code.fresh("given"))
        for each in function.parameters
        if isinstance(each.type, Scalar)
    }
    frame = emitter.enter(function, {**dict(callee.buffers), **scalars}, may_hoist=True)
    walk.run(emitter.run(frame))
    kind, returned = result_type(function), "poison"
    results = [constant(Scalar.BOOL, True), *(code.load(each.type, each.pointer) for each in frame.results)]
    for position, value in enumerate(results):
        returned = code.value(value.type, f"insertvalue {kind} {returned}, {value}, {position}").name
    code.emit(f"ret {kind} {returned}")
    return _OUTLINED.format(
        name=function.name,
        result=kind,
        symbol=symbol,
        parameters=", ".join(map(str, (*emitter.ids.values(), *scalars.values()))),
        body="\n".join([*code.allocations, *code.lines]),
    )


def _parameters(program: ValidatedProgram) -> tuple[Builder, list[str], dict[str, Value | Memory]]:
    """Code that reads the record, the LLVM parameters that it fills, and the kernel's parameters in terms of those."""
    code = Builder()
    parameters: list[str] = []

    def word(description: str) -> str:
        position = len(abi.HEADER) + len(parameters)
        pointer = code.element(Scalar.U64, "%record", constant(Scalar.U32, position))
        if description == "ptr":
            pointer = code.value(Scalar.U64, f"load ptr, ptr {pointer}").name
        code.emit(f"%word.{position} = load {description}, ptr {pointer}")
        parameters.append(f"{description} %word.{position}")
        return f"%word.{position}"

    given: dict[str, Value | Memory] = {}
    for parameter in program.entry.parameters:
        kind = parameter.type
        if isinstance(kind, Buffer):
            given[parameter.name] = Memory(kind.element, word("ptr"), Value(Scalar.U32, word("i32")))
        else:
            given[parameter.name] = Value(kind, word(llvm_type(kind)))
    return code, parameters, given


def _local_arrays(program: ValidatedProgram, storage: Storage, lanes: int) -> dict[str, Memory]:
    return {
        array.name: Memory(
            array.element,
            storage.address(storage.slot(array.element, lanes, lasts=program.has_barrier, length=array.length)),
            constant(Scalar.U32, array.length),
        )
        for array in program.entry.local_arrays
    }


def _by_invocation(
    program: ValidatedProgram, code: Builder, emitter: StatementEmitter, given: dict[str, Value | Memory]
) -> None:
    size = constant(Scalar.U32, program.workgroup_size)
    hoisted = [] if program.has_loops else invocation_accesses(program.entry)

    def invocation(global_id: Value, proved: dict[int, Value], *_: str) -> walk.Steps[None]:
        emitter.ids = {
            IdKind.GLOBAL: global_id,
            IdKind.LOCAL: code.binary("%", global_id, size),
            IdKind.GROUP: code.binary("//", global_id, size),
        }
        frame = emitter.enter(program.entry, given, may_hoist=True)
        frame.proved = proved
        yield emitter.run(frame)

    outside = emitter.enter(program.entry, given, may_hoist=False)
    walk.run(emitter.counted_loop(_FIRST, _LAST, hoisted, outside, invocation))
    code.emit("ret void")


def _by_workgroup(
    program: ValidatedProgram,
    code: Builder,
    storage: Storage,
    emitter: StatementEmitter | GangEmitter,
    lanes: int,
    given: dict[str, Value | Memory],
) -> None:
    """Runs each invocation or gang up to the next barrier. All reach the same one, so one `phase` resumes them."""
    zero, size = constant(Scalar.U32, 0), constant(Scalar.U32, program.workgroup_size)
    base_at, local_at, phase_at, next_phase_at = (code.allocate("i32") for _ in range(4))
    code.store(_FIRST, base_at)
    code.jump("%group", then="%group")
    base = code.load(Scalar.U32, base_at)
    code.branch(code.binary("<", base, _LAST), "%finished")
    group_size = code.binary("min", size, code.binary("-", _LAST, base))
    for array in program.entry.workgroup_arrays:
        pointer = code.allocate(f"[{array.length} x {llvm_type(array.element)}], align 64")
        code.emit(
            f"call void @llvm.memset.p0.i64(ptr {pointer}, i8 0, i64 {array.length * array.element.bits // 8}, i1 0)"
        )
        given[array.name] = Memory(array.element, pointer, constant(Scalar.U32, array.length))
    code.store(zero, phase_at)

    code.jump("%phase", then="%phase")
    phase = code.load(Scalar.U32, phase_at)
    code.store(zero, local_at)
    code.store(zero, next_phase_at)
    code.jump("%invocation", then="%invocation")
    local_id = code.load(Scalar.U32, local_at)
    code.branch(code.binary("<", local_id, group_size), "%phase.end")
    code.store(code.binary("+", local_id, constant(Scalar.U32, lanes)), local_at)
    emitter.ids |= {
        IdKind.GLOBAL: code.binary("+", base, local_id),
        IdKind.LOCAL: local_id,
        IdKind.GROUP: code.binary("//", base, size),
    }
    code.jump("%dispatch", then="%resumed")
    given |= _local_arrays(program, storage, lanes)
    if isinstance(emitter, GangEmitter):
        is_whole = program.has_barrier or (program.additions and len(program.additions.workgroup_shape) > 1)
        emitter.begin(constant(Scalar.U32, lanes) if is_whole else code.binary("-", group_size, local_id))
    code.jump("%switch", then="%start")
    if isinstance(emitter, GangEmitter):
        emitter.run(given)
    else:
        walk.run(emitter.run(emitter.enter(program.entry, given, may_hoist=not program.has_barrier)))
    code.emit("br label %invocation")

    cases = []
    for case, (pause, resume) in enumerate(storage.barriers, start=1):
        code.start(pause)
        code.store(constant(Scalar.U32, case), next_phase_at)
        code.emit("br label %invocation")
        cases.append(f"i32 {case}, label {resume}")
    code.start("%dispatch")
    # The frames' size is known only now. They start at a cache line.
    code.emit(f"%padded = getelementptr i8, ptr %scratch, i64 {CACHE_LINE_BYTES - 1}")
    code.emit(f"%frames = call ptr @llvm.ptrmask.p0.i64(ptr %padded, i64 -{CACHE_LINE_BYTES})")
    number = code.binary("//", local_id, constant(Scalar.U32, lanes))
    code.emit(f"{FRAME} = getelementptr [{storage.frame_bytes} x i8], ptr %frames, {number}")
    code.jump("%resumed", then="%switch")
    code.emit(f"switch {phase}, label %start [{' '.join(cases)}]")

    code.start("%phase.end")
    next_phase = code.load(Scalar.U32, next_phase_at)
    code.store(next_phase, phase_at)
    code.branch(code.binary("==", next_phase, zero), "%phase")
    code.store(code.binary("+", base, size), base_at)
    code.jump("%group", then="%finished")
    code.emit("ret void")
