"""Finds the source of a function that has no file: one from a REPL, from `exec`, or from a notebook's `%%time`.

Such source is still somewhere while the function is being decorated. A text is taken only if it compiles to the very
code that the function has.
"""

import __future__

import contextlib
import inspect
import itertools
import sys
import warnings
from collections.abc import Iterator
from types import CodeType, FrameType, FunctionType

_FRAMES_SEARCHED = 8
_HISTORY_SEARCHED = 2000
_FUTURE_FLAGS = __future__.annotations.compiler_flag


def recover_source(function: FunctionType, frame: FrameType) -> str | None:
    """`frame` is the decorator's caller."""
    code = function.__code__
    for text in itertools.chain(_registered(function), _strings_of_callers(frame), _typed_statements()):
        if code.co_name in text and "def" in text and code in _code_in(text, code):
            return text
    return None


def _registered(function: FunctionType) -> Iterator[str]:
    """From version 3.13, Python keeps what was typed at its prompt or given to `-c`."""
    with contextlib.suppress(OSError):
        yield "".join(inspect.findsource(function)[0])


def _strings_of_callers(frame: FrameType | None) -> Iterator[str]:
    for _ in range(_FRAMES_SEARCHED):
        if frame:
            values = *frame.f_locals.values(), *frame.f_code.co_consts, *frame.f_globals.values()
            yield from (each for each in values if type(each) is str)
            frame = frame.f_back


def _typed_statements() -> Iterator[str]:
    """An older prompt keeps its lines only in the history. Each text runs from a statement's start to the last line."""
    if readline := sys.modules.get("readline"):
        last, text = readline.get_current_history_length(), ""
        for number in range(last, max(last - _HISTORY_SEARCHED, 0), -1):
            text = f"{readline.get_history_item(number)}\n{text}"
            if not text[0].isspace():
                yield text


def _code_in(text: str, like: CodeType) -> list[CodeType]:
    try:
        with warnings.catch_warnings(action="ignore"):
            found = [compile(text, like.co_filename, "exec", like.co_flags & _FUTURE_FLAGS, dont_inherit=True)]
    except (SyntaxError, ValueError):
        return []
    for code in found:
        found += (each for each in code.co_consts if isinstance(each, CodeType))
    # `%%timeit` moves its cell into a function, which changes only these.
    nested = like.co_flags & inspect.CO_NESTED
    return [each.replace(co_flags=each.co_flags | nested, co_qualname=like.co_qualname) for each in found]
