"""Keeps the bytecode of the methods that `dataclasses` and `namedtuple` write, as Python keeps that of a module.

A command imports some two hundred such classes, and compiling their methods anew would be about a tenth of a short run.
"""

import collections
import dataclasses
import marshal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import CodeType
from typing import Any

from headrace.errors import InputError

_PLAIN_FORMAT = 2
"""Later formats of `marshal` record which objects are shared, which varies from run to run."""


@contextmanager
def keeping_generated_code() -> Iterator[None]:
    """Neither module has a hook, so each is lent its own `exec` or `eval`. If it calls neither, only time is lost."""
    from headrace.backends.cache import fetch, package_stamp, store

    # The text alone decides the code. The stamp only keeps classes that are gone from piling up.
    key = "generated code", sys.version, str(sys.flags.optimize), str(package_stamp())
    stored = fetch("kernels", key)
    known: dict[tuple[str, str], CodeType] = marshal.loads(stored) if stored else {}
    count = len(known)

    def compiled(text: Any, mode: str) -> Any:
        if not isinstance(text, str):
            return text
        if (text, mode) not in known:
            known[text, mode] = compile(text, "<string>", mode, dont_inherit=True)
        return known[text, mode]

    vars(dataclasses)["exec"] = lambda text, *scopes: exec(compiled(text, "exec"), *scopes)
    vars(collections)["eval"] = lambda text, *scopes: eval(compiled(text, "eval"), *scopes)
    try:
        yield
    finally:
        vars(dataclasses).pop("exec", None)
        vars(collections).pop("eval", None)
    if len(known) > count:
        # The result is written by now, so a bad limit on the cache must not fail the command.
        with suppress(InputError):
            store("kernels", key, marshal.dumps(dict(sorted(known.items())), _PLAIN_FORMAT))
