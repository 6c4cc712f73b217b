"""From the linker's names to those that the source uses."""

import re

from headrace.llvm.mangling import source_name

_DECORATION = re.compile(r"^__(isoc(99|23)_|mingw_|ms_)?|(_chk|_2|_time64|\$.*|@\d+)$")
_MICROSOFTS = re.compile(
    r"""_(
        access | alloca | chdir | chmod | close | creat | dup2? | exec[lv]p?e? | fdopen | fileno | f?stat
        | getcwd | getpid | isatty | lseek | memccpy | mkdir | mktemp | open | pclose | pipe | popen | putenv | read
        | rmdir | strdup | swab | tempnam | umask | unlink | utime | v?snprintf | wcsdup | write
        | ctime | difftime | gmtime | localtime | mktime | time | fseek | ftell
    )(32|64)?(i32|i64)?""",
    re.VERBOSE,
)
"""The C library of Windows puts an underscore before the names of POSIX, and the widths of some types after them."""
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
    plain = found[1] if (found := _MICROSOFTS.fullmatch(symbol)) else _DECORATION.sub("", symbol)
    return [symbol, plain, _VARIANT.sub("", plain)]


def readable(symbol: str) -> str:
    return name.text if (name := source_name(symbol)) else symbol
