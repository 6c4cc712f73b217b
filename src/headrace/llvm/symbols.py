"""From the linker's names to those that the source uses."""

import re

from headrace.llvm.mangling import source_name

_DECORATION = re.compile(r"^\x01_?|^__(isoc(99|23)_)?|(_chk|_2|_time64|\$.*)$")
_VARIANT = re.compile(r"64(?=$|_r$)|_unlocked$")


def is_intrinsic(symbol: str) -> bool:
    return symbol.startswith("llvm.")


def spellings(symbol: str) -> list[str]:
    """The names to look a symbol up by, the closest first: `__isoc99_scanf` is `scanf`, and `stat64` is `stat`.

    A name of C++ that has no scope starts with `::`, so that it is not taken for the C library's.
    """
    if name := source_name(symbol):
        return [symbol, *(each if "::" in each else f"::{each}" for each in name.paths)]
    if is_intrinsic(symbol):
        parts = symbol.split(".")
        return [".".join(parts[:count]) for count in range(len(parts), 0, -1)]
    plain = _DECORATION.sub("", symbol)
    return [symbol, plain, _VARIANT.sub("", plain)]


def readable(symbol: str) -> str:
    return name.text if (name := source_name(symbol)) else symbol
