"""The source names in the symbols of C++ and Rust."""

import re
from enum import IntEnum
from functools import cache
from typing import NamedTuple


class Language(IntEnum):
    C = 0
    CXX = 1
    RUST = 2

    @property
    def title(self) -> str:
        return ("c", "c++", "rust")[self]


class SourceName(NamedTuple):
    language: Language
    text: str
    """With its scopes and its template or generic arguments."""
    parameters: str
    """In C++, what tells overloads apart, such as `(int) const`."""
    paths: tuple[str, ...]
    """The name with no arguments at all. A trait's method has one path through its type and one through the trait."""
    is_standard: bool
    """Whether the name lies in the standard library's scopes."""


_INNERMOST = re.compile(r"(?:::)?<[^<>]*>")
_CXX_NOISE = re.compile(r"\[abi:\w+\]|\b(?:__cxx11|__\d|__ndk1|__fs|_V2)::|\(anonymous namespace\)::| \(\.[\w.]+\)$")
_ARGUMENTS = re.compile(r"[\w:]<(?!alloc::alloc::Global>)")
_CXX_STRUCTOR = re.compile(r"(?:^|::)(\w+)::(~?)\1$")
_CXX_THUNK = re.compile(r"^[\w -]+ thunk to ")
_CXX_OPERATOR = re.compile(r"\boperator(?:\(\)|->\*?|<=>|<<(?![\w:])=?|>>=?|[<>]=?)")
_CXX_DECLARATOR = re.compile(r"(?<=[ *&])\([*&]+ ?(?=\w)")
_CXX_ABBREVIATION = re.compile(r"^std::(?=(?:string|i?o?stream)::)")
_CXX_STANDARD = re.compile(r"(?:std|__gnu_\w+|__cxxabiv1)::|operator (?:new|delete)")
_RUST_HASH = re.compile(r"17h[0-9a-f]{16}E(?:\.[\w.]+)?$")
_RUST_ESCAPE = re.compile(r"(?:\b_)?\$(\w+)\$|\.\.")
_RUST_ESCAPES = {"SP": "@", "BP": "*", "RF": "&", "LT": "<", "GT": ">", "LP": "(", "RP": ")", "C": ",", None: "::"}
_RUST_SUFFIX = re.compile(r"(?:::h[0-9a-f]{16})?(?: \(\.[\w.]+\))?$")
_RUST_IMPL = re.compile(r"^[\w:]+::<impl (?:(.+) for )?(.+?)>(?=::\w+(?:::\{\{closure\}\})*$)")
_RUST_CRATE = re.compile(r"(\w+)::")
_RUST_STANDARD = frozenset(["core", "alloc", "std", "__rustc", "hashbrown", "std_detect", "test", "proc_macro"])
_STANDARD_FILE = re.compile(r"/include/(.+/)?c\+\+/|/libcxx(abi)?/include/|^/rustc/|^/rust/deps/|/rustlib/src/rust/")


def is_standard_file(path: str) -> bool:
    """Whether it belongs to the standard library of C++ or Rust."""
    return _STANDARD_FILE.search(path) is not None


def is_mangled(symbol: str) -> bool:
    return symbol.startswith(("_Z", "_R"))


@cache
def source_name(symbol: str) -> SourceName | None:
    """`None` if the symbol is its own name, as in C."""
    if not is_mangled(symbol):
        return None
    from pycxxfilt import demangle

    try:
        text = demangle(symbol)
    except ValueError:
        # C is free to name a function `_Run`.
        return None
    if not text:
        return None
    if symbol.startswith("_R"):
        return _rust_name(text)
    return _rust_name(_from_legacy_rust(text)) if _RUST_HASH.search(symbol) else _cxx_name(text)


def is_generic(name: SourceName) -> bool:
    """Whether it has arguments, other than the allocator that nearly all of Rust's containers have."""
    return _ARGUMENTS.search(name.text) is not None


def structor(symbol: str) -> str | None:
    """Whether it is that of a `constructor` or a `destructor` of C++."""
    name = source_name(symbol)
    found = name and name.language is Language.CXX and _CXX_STRUCTOR.search(name.paths[0])
    return ("destructor" if found[2] else "constructor") if found else None


def trait_of_table(name: str) -> str | None:
    """rustc's debug information calls a table of virtual functions `<Type as Trait>::{vtable}`."""
    if not name.endswith(">::{vtable}"):
        return None
    return _without_arguments(name[1:].replace("->", "--")).rpartition(" as ")[2].partition(">")[0]


def _without_arguments(text: str) -> str:
    count = 1
    while count:
        text, count = _INNERMOST.subn("", text)
    return text


def _is_balanced(text: str) -> bool:
    return text.count("<") == text.count(">") and text.count("(") == text.count(")")


def _without_declarators(text: str) -> str:
    """The name of a template that returns a pointer to a function or an array stands inside its return type."""
    for found in _CXX_DECLARATOR.finditer(text):
        if _is_balanced(text[: found.start()]):
            closings = (each.end() for each in re.finditer(r"\)", text) if each.start() > found.end())
            end = next((each for each in closings if _is_balanced(text[found.start() : each])), None)
            return _without_declarators(f"auto {text[found.end() : end - 1]}") if end else text
    return text


def _cxx_name(text: str) -> SourceName:
    text, thunks = _CXX_THUNK.subn("", _CXX_NOISE.sub("", text).replace(" const::", "::"))
    text = _without_declarators(text)
    # In this copy every bracket has its partner, and each character keeps its position.
    masked = _CXX_OPERATOR.sub(lambda found: "operator".ljust(len(found[0]), "\0"), text).replace("->", "--")
    end = len(text)
    if (closing := masked.rfind(")")) > masked.rfind("::"):
        end = next((at for at in range(closing, 0, -1) if masked[at] == "(" and _is_balanced(masked[at:])), end)
    # A template's name follows its return type.
    operator = masked.rfind("operator", 0, end)
    last = operator if operator >= 0 and _is_balanced(masked[:operator]) else end
    spaces = (at + 1 for at in range(last - 1, 0, -1) if masked[at] == " " and _is_balanced(masked[:at]))
    start = next(spaces, 0) if masked[:end].endswith(">") or re.search(r">\(.*\)::", masked[:end]) else 0

    path = _without_arguments(masked[start:end])
    for found in list(_CXX_OPERATOR.finditer(text, start, end))[-1:] if "\0" in path else ():
        path = f"{path[: path.rindex('operator')]}{found[0]}"
    paths = [_CXX_ABBREVIATION.sub("std::basic_", path)]
    if path.startswith("std::operator"):
        # Only the operands say whose operator it is.
        operands = re.findall(r"std::\w+(?![\w:])", _without_arguments(masked[end:]))
        paths = [*(f"{path}({each})" for each in dict.fromkeys(operands)), path]
    name = text[start:end] + " (thunk)" * thunks
    return SourceName(Language.CXX, name, text[end:], tuple(paths), bool(_CXX_STANDARD.match(path)))


def _from_legacy_rust(text: str) -> str:
    """rustc's older scheme borrows that of C++, and spells punctuation in escapes."""

    def unescaped(found: re.Match[str]) -> str:
        is_code = re.fullmatch(r"u[0-9a-f]{2,4}", found[1] or "")
        return chr(int(found[1][1:], 16)) if is_code else _RUST_ESCAPES.get(found[1], found[0])

    text = _RUST_ESCAPE.sub(unescaped, _RUST_SUFFIX.sub("", text))
    return _RUST_IMPL.sub(lambda found: f"<{found[2]} as {found[1]}>" if found[1] else f"<{found[2]}>", text)


def _rust_name(text: str) -> SourceName:
    text = _RUST_SUFFIX.sub("", text) if text.endswith(")") else text
    masked = text.replace("->", "--")
    # The name of a method starts with `<Type>` or with `<Type as Trait>`.
    head, _, rest = _without_arguments(masked.lstrip("<")).rpartition(">")
    owner, _, trait = head.replace(">", "").rpartition(" as ") if " as " in head else (head, "", "")
    paths = [owner + rest, *([trait + rest] if trait else [])]
    if head and not trait and text[1].isalpha() and not text.startswith("<dyn "):
        end = next(at.start() for at in re.finditer(">", masked) if _is_balanced(masked[: at.end()]))
        text = text[1:end] + text[end + 1 :]
    crate = _RUST_CRATE.search(masked)
    return SourceName(Language.RUST, text, "", tuple(paths), not crate or crate[1] in _RUST_STANDARD)
