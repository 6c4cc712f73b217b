"""Compiler flags: which ones change the meaning of a source file, and where their paths point."""

import os
import re
import shlex
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from headrace.c.moves import Moves, moved
from headrace.errors import InputError, LimitError
from headrace.files import read_at_most

MOST_RESPONSE_BYTES = 4 << 20
MOST_RESPONSE_FILES = 100
_OPENMP = ("-D_OPENMP=201511", f"-idirafter{Path(__file__).with_name('include')}")
"""With `-fopenmp` itself, the body of each parallel region would move into a function that only the runtime calls."""
_SEARCH_OPTIONS = ("-I", "-iquote", "-isystem", "-idirafter")
_FORCED_HEADER_OPTIONS = ("-include", "-imacros")
_PATH_OPTIONS = (*_SEARCH_OPTIONS, *_FORCED_HEADER_OPTIONS, "-isysroot", "--sysroot=")
_VALUE_OPTIONS = (*_PATH_OPTIONS, "-D", "-U", "-x", "-std=", "--target=")
_SPELLINGS = {
    "--define-macro": "-D",
    "--include": "-include",
    "--include-directory": "-I",
    "--std": "-std=",
    "--sysroot": "--sysroot=",
    "--undefine-macro": "-U",
    "-target": "--target=",
}
_WRAPPERS = ("-Xclang", "-Xpreprocessor")
_FOREIGN_VALUE_OPTIONS = {
    "-o",
    "-MF",
    "-MT",
    "-MQ",
    "-MJ",
    "-mllvm",
    "-include-pch",
    "-Xassembler",
    "-Xlinker",
    *_WRAPPERS,
}
"""The word after one of these is no flag, whatever it looks like."""

# No value may start with `@`, which clang would read as a file of more flags.
_MEANINGFUL = re.compile(
    r"""-[DU][A-Za-z_$].*
    | -(std|stdlib|-target|march|mcpu|mabi|mfpu|mfloat-abi|fvisibility|fgnuc-version|fpack-struct)=\w[\w.:+-]*
    | -O(\d*|s|z|g|fast)
    | -(ansi|pthread|trigraphs|undef|nostdinc|nostdinc\+\+|nostdlibinc|m32|m64|mx32|marm|mthumb)
    | -f(no-)?(
        (un)?signed-char | short-(enums|wchar) | pack-struct | common | ms-extensions | declspec | blocks | asm
        | gnu89-inline | gnu-keywords | dollars-in-identifiers | freestanding | builtin(-\w+)? | pic | PIC | pie | PIE
        | fast-math | finite-math-only | exceptions | rtti | char8_t | coroutines | operator-names
        | sized-deallocation | aligned-new | access-control
    )
    | -m(no-)?(
        (s?sse|avx|amx-|bmi|fma|xsave|sha)[\w.]* | mmx | v?aes | v?pclmul(qdq)? | gfni | crc(32)? | popcnt | lzcnt | abm
        | adx | f16c | movbe | rdrnd | rdseed | rtm | cx16 | xop | prfchw | clflushopt | clwb | fsgsbase | waitpkg
        | altivec | vsx | simd128 | ms-bitfields
    )""",
    re.VERBOSE | re.DOTALL | re.ASCII,
)


def split(command: str, *, is_for_windows: bool = False) -> list[str]:
    """The words of a command line, with nothing expanded. On Windows a backslash escapes only a quote."""
    if is_for_windows:
        command = re.sub(r'\\+(?![\\"])', lambda run: run[0] * 2, command)
    lexer = shlex.shlex(command, posix=True)
    lexer.whitespace_split = True
    lexer.commenters = ""
    try:
        return list(lexer)
    except ValueError as error:
        raise InputError(f"Cannot split `{command[:200]}` into words: {str(error).lower()}.") from None


def with_responses(
    words: Iterable[str], directory: Path, moves: Moves, *, is_for_windows: bool = False
) -> Iterator[str]:
    """Put the words of each `@file` in its place."""
    # Files that each name the next one twice would otherwise take for ever.
    files_left = MOST_RESPONSE_FILES

    def expanded(words: Iterable[str], opened: tuple[Path, ...]) -> Iterator[str]:
        nonlocal files_left
        for word in words:
            if not word.startswith("@"):
                yield word
                continue
            path = Path(os.path.realpath(moved(directory / word[1:], moves)))
            if path in opened:
                raise InputError(f"The response file {path} names itself.")
            if (files_left := files_left - 1) < 0:
                raise LimitError(f"{path} is past the limit of {MOST_RESPONSE_FILES} response files. Merge them.")
            yield from expanded(split(_response(path), is_for_windows=is_for_windows), (*opened, path))

    return expanded(words, ())


def _response(path: Path) -> str:
    try:
        content = read_at_most(path, MOST_RESPONSE_BYTES, "No compiler can be started with so many flags.")
    except OSError as error:
        raise InputError(f"Cannot read the response file {path}: {error.strerror}.") from None
    if b"\0" in content:
        raise InputError(f"The response file {path} is not UTF-8 text.")
    return content.decode("utf-8-sig", "surrogateescape")


def anchored(words: Iterable[str], directory: Path) -> list[str]:
    """The same flags, with each path made absolute and joined to its option."""
    return [
        option + (_absolute(option, value, directory, {}) if option in _PATH_OPTIONS else value)
        for option, value in _options(words)
    ]


def meaningful(words: Iterable[str], directory: Path, moves: Moves) -> list[str]:
    """Only the flags that say what the source means, one word each. None of them runs or writes anything."""
    flags, has_openmp = [], False
    for option, value in _options(_unwrapped(words)):
        if option in _PATH_OPTIONS:
            path = _absolute(option, value, directory, moves)
            if path and not path.startswith(("-", "@")):
                flags.append(option + path)
        elif option and _MEANINGFUL.fullmatch(option + value):
            flags.append(option + value)
        elif option.partition("=")[0] in ("-fopenmp", "-qopenmp", "-fno-openmp"):
            has_openmp = option != "-fno-openmp"
    return [*flags, *_OPENMP] if has_openmp else flags


def optimisation_macros(flags: Iterable[str]) -> list[str]:
    """What the last `-O` defines. `__NO_INLINE__` stays, so that calls of the C library stay calls."""
    level = ["0", *(option[2:] for option, _ in _options(flags) if option.startswith("-O"))][-1]
    return ["-D__OPTIMIZE__"] * (level != "0") + ["-D__OPTIMIZE_SIZE__"] * (level in ("s", "z"))


def language(words: Iterable[str]) -> str | None:
    """What `-x` names, if anything."""
    names = [value for option, value in _options(words) if option == "-x" and value != "none"]
    return names[-1] if names else None


def for_language(flags: Iterable[str], *, is_cxx: bool) -> list[str]:
    """Leaves out a standard of the other language, so that one list of flags serves a program with both."""
    return [flag for flag in flags if not flag.startswith("-std=") or ("++" in flag) == is_cxx]


def search_folders(flags: Iterable[str]) -> list[str]:
    return [value for option, value in _options(flags) if option in _SEARCH_OPTIONS]


def _unwrapped(words: Iterable[str]) -> Iterator[str]:
    for word in words:
        if word.startswith("-Wp,"):
            yield from word.split(",")[1:]
        elif word not in _WRAPPERS:
            yield word


def _options(words: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Pairs of an option that we know and its value, whether they were one word or two.

    Any other word has an empty value, and the value of a foreign option has an empty option.
    """
    remaining = iter(words)
    for word in remaining:
        name, equals, value = word.partition("=")
        if word in _FOREIGN_VALUE_OPTIONS:
            yield word, ""
            yield from (("", value) for value in islice(remaining, 1))
        elif name in _SPELLINGS:
            yield _SPELLINGS[name], value if equals else next(remaining, "")
        elif option := next((option for option in _VALUE_OPTIONS if word.startswith(option)), None):
            yield option, word[len(option) :] or next(remaining, "")
        else:
            yield word, ""


def _absolute(option: str, value: str, directory: Path, moves: Moves) -> str:
    # `=` stands for the sysroot, and a forced header that is not here is looked for on the search path.
    if not value or value.startswith(("=", "-")):
        return value
    path = moved(directory / value, moves)
    return value if option in _FORCED_HEADER_OPTIONS and not os.path.isfile(path) else os.path.realpath(path)
