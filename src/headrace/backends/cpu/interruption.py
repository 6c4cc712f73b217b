"""Lets Ctrl-C end a kernel in the middle of an invocation.

Python runs signal handlers only when the main thread asks it to. So each iteration of a loop uses up one unit of fuel,
and when the fuel is gone the kernel polls: it takes the GIL and lets the handlers run, as a C extension would. An
exception from a handler stays set, and ctypes raises it on return.
"""

from headrace.backends.cpu import abi
from headrace.backends.cpu.builder import Builder, Value
from headrace.ir.types import Scalar

POLL_INTERVAL = 1 << 22
"""This many iterations take milliseconds, or under half a second if each misses the cache."""

DEFINITIONS = f"""\
declare ptr @PyEval_SaveThread()
declare void @PyEval_RestoreThread(ptr)
declare i32 @PyErr_CheckSignals()

define internal i1 @is_stopped(ptr %record) alwaysinline nounwind {{
  %at = getelementptr i64, ptr %record, i64 {abi.STOP}
  %word = load atomic i64, ptr %at monotonic, align 8
  %stopped = icmp ne i64 %word, 0
  ret i1 %stopped
}}

; %python is the main thread's state, and null on any other thread.
define internal preserve_mostcc i1 @poll(ptr %record, ptr %python) cold noinline nounwind {{
  %is_worker = icmp eq ptr %python, null
  br i1 %is_worker, label %answer, label %ask
ask:
  call void @PyEval_RestoreThread(ptr %python)
  %status = call i32 @PyErr_CheckSignals()
  call ptr @PyEval_SaveThread()
  %raised = icmp ne i32 %status, 0
  br i1 %raised, label %stop, label %answer
stop:
  %at = getelementptr i64, ptr %record, i64 {abi.STOP}
  store atomic i64 1, ptr %at monotonic, align 8
  br label %answer
answer:
  %stopped = call i1 @is_stopped(ptr %record)
  ret i1 %stopped
}}

define internal void @use_fuel(ptr %fuel, i64 %count) alwaysinline nounwind {{
  %before = load i64, ptr %fuel
  %after = sub i64 %before, %count
  store i64 %after, ptr %fuel
  ret void
}}

define internal i1 @may_go_on(ptr %fuel, ptr %record, ptr %python) alwaysinline nounwind {{
  call void @use_fuel(ptr %fuel, i64 1)
  %left = load i64, ptr %fuel
  %early = icmp sge i64 %left, 0
  br i1 %early, label %later, label %now, !prof !0
later:
  ret i1 true
now:
  store i64 {POLL_INTERVAL}, ptr %fuel
  %stopped = call preserve_mostcc i1 @poll(ptr %record, ptr %python)
  %unstopped = xor i1 %stopped, true
  ret i1 %unstopped
}}
"""


def use_fuel(code: Builder, count: Value) -> None:
    """Does not poll. This is for innermost counted loops, which LLVM cannot vectorise if they have a second exit."""
    unsigned = code.cast(count, count.type.unsigned)
    code.emit(f"call void @use_fuel(ptr %fuel, {code.cast(unsigned, Scalar.U64)})")


def leave_if_stopped(code: Builder) -> None:
    """Uses one unit of fuel, and polls if none is left."""
    goes_on = code.value(Scalar.BOOL, "call i1 @may_go_on(ptr %fuel, ptr %record, ptr %python)")
    code.branch(goes_on, "%stopped", likely=True)
