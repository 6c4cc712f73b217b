"""Lets Ctrl-C end a kernel in the middle of an invocation.

Python runs signal handlers only when the main thread asks it to. So loops count their turns, and now and then do what
a C extension would: take the GIL and ask. An exception from a handler stays set, and ctypes raises it on return.
"""

from headrace.backends.cpu.builder import Builder, Value
from headrace.ir.types import Scalar

PYTHON_FUNCTIONS = "PyEval_SaveThread", "PyEval_RestoreThread", "PyErr_CheckSignals"
STOP_WORD = 4
"""The word of the launch record that tells all threads to give up."""
TURNS_PER_LOOK = 1 << 22
"""Milliseconds of light turns, and under half a second if each misses the cache."""

DEFINITIONS = f"""\
declare ptr @PyEval_SaveThread()
declare void @PyEval_RestoreThread(ptr)
declare i32 @PyErr_CheckSignals()

define internal i1 @is_stopped(ptr %record) alwaysinline nounwind {{
  %at = getelementptr i64, ptr %record, i64 {STOP_WORD}
  %word = load atomic i64, ptr %at monotonic, align 8
  %stopped = icmp ne i64 %word, 0
  ret i1 %stopped
}}

; %python is the main thread's state, and null on any other thread.
define internal preserve_mostcc i1 @look(ptr %record, ptr %python) cold noinline nounwind {{
  %deaf = icmp eq ptr %python, null
  br i1 %deaf, label %answer, label %ask
ask:
  call void @PyEval_RestoreThread(ptr %python)
  %status = call i32 @PyErr_CheckSignals()
  call ptr @PyEval_SaveThread()
  %raised = icmp ne i32 %status, 0
  br i1 %raised, label %stop, label %answer
stop:
  %at = getelementptr i64, ptr %record, i64 {STOP_WORD}
  store atomic i64 1, ptr %at monotonic, align 8
  br label %answer
answer:
  %stopped = call i1 @is_stopped(ptr %record)
  ret i1 %stopped
}}

define internal void @count_turns(ptr %turns, i64 %count) alwaysinline nounwind {{
  %before = load i64, ptr %turns
  %after = sub i64 %before, %count
  store i64 %after, ptr %turns
  ret void
}}

define internal i1 @may_go_on(ptr %turns, ptr %record, ptr %python) alwaysinline nounwind {{
  call void @count_turns(ptr %turns, i64 1)
  %left = load i64, ptr %turns
  %early = icmp sge i64 %left, 0
  br i1 %early, label %later, label %now, !prof !0
later:
  ret i1 true
now:
  store i64 {TURNS_PER_LOOK}, ptr %turns
  %stopped = call preserve_mostcc i1 @look(ptr %record, ptr %python)
  %unstopped = xor i1 %stopped, true
  ret i1 %unstopped
}}
"""


def count_turns(code: Builder, count: Value) -> None:
    """For an innermost counted loop, which a way out would keep from being vectorised."""
    unsigned = code.cast(count, Scalar.U32) if count.type is Scalar.I32 else count
    code.emit(f"call void @count_turns(ptr %turns, {code.cast(unsigned, Scalar.U64)})")


def leave_if_stopped(code: Builder) -> None:
    """Counts a turn too."""
    goes_on = code.value(Scalar.BOOL, "call i1 @may_go_on(ptr %turns, ptr %record, ptr %python)")
    code.branch(goes_on, "%stopped", likely=True)
