"""From the linker's names to those that the source uses."""

import re

_DECORATION = re.compile(r"^\x01_?|^__(isoc(99|23)_)?|(_chk|_2|_time64|\$.*)$")
_VARIANT = re.compile(r"64(?=$|_r$)|_unlocked$")


def is_intrinsic(symbol: str) -> bool:
    return symbol.startswith("llvm.")


def spellings(symbol: str) -> list[str]:
    """The names to look a symbol up by, the closest first: `__isoc99_scanf` is `scanf`, and `stat64` is `stat`."""
    if is_intrinsic(symbol):
        parts = symbol.split(".")
        return [".".join(parts[:count]) for count in range(len(parts), 0, -1)]
    plain = _DECORATION.sub("", symbol)
    return [symbol, plain, _VARIANT.sub("", plain)]
