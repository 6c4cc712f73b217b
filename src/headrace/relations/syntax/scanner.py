"""Cuts a source into tokens, one at a time."""

import re
from enum import StrEnum

from headrace.errors import InputError
from headrace.relations.syntax.source import Place, Source


class Token(StrEnum):
    NAME = "name"
    INTEGER = "integer"
    STRING = "string"
    DIRECTIVE = "directive"
    PUNCTUATION = "punctuation"
    END = "end"


DIRECTIVES = (
    *("decl", "type", "number_type", "symbol_type", "input", "output", "printsize", "include", "once", "plan"),
    *("comp", "init", "override", "functor", "lattice", "limitsize", "pragma"),
)
"""Those that we read, and then those that we refuse."""

NAME = r"[A-Za-z_?][A-Za-z0-9_?]*+"
SPACE = r"(?:\s++|//[^\n]*+|/\*(?s:.*?)\*/)*+"

_TOKEN = re.compile(
    rf"""{SPACE}(?:
      (?P<directive>\.(?:{"|".join(DIRECTIVES)})(?=[\s"]|\Z) | \#[ \t]*[a-z]*)
    | (?P<qualified>{NAME}\.{NAME})
    | (?P<name>choice-domain|{NAME})
    | (?P<float>[0-9]++\.[0-9])
    | (?P<integer>[0-9][A-Za-z0-9_]*+)
    | (?P<string>"(?:[^"\\\n]++|\\.)*+")
    | (?P<open_comment>/\*)
    | (?P<foreign><>|/=|=?\\==?|\\\+|=<)
    | (?P<punctuation>:-|<:|<=|>=|!=|==|[-+*/%^<>=!(){{}}\[\],;:.|$@])
    | (?P<end>\Z)
    | (?P<stray>.)
    )""",
    re.VERBOSE,
)
_INTEGER = re.compile(r"(?:0x(?P<hexadecimal>[0-9A-Fa-f]+)|0b(?P<binary>[01]+)|(?P<decimal>[0-9]+))u?")
_BASES = {"hexadecimal": 16, "binary": 2, "decimal": 10}
_ESCAPES = dict(zip("\"'\\abfnrtv", "\"'\\\a\b\f\n\r\t\v", strict=True))
_STRAY_CURES = {
    '"': 'close the symbol with `"` on the same line.',
    "'": "put a symbol in double quotes.",
    **dict.fromkeys("“”„‘’", 'put a symbol in straight double quotes: `"`.'),  # noqa: RUF001
    **dict.fromkeys(("<>", "/=", "\\=", "\\==", "=\\=", "≠"), "write `!=`."),
    "=<": "write `<=`.",
    "\\+": "write a negation as `!`.",
    "&": "join conditions with `,`, and write a bitwise and as `band`.",
    "~": "write a negation as `!`, and a complement as `bnot`.",
    "\0": "save the file as UTF-8.",
}


def refuse_floats(place: Place) -> InputError:
    return place.unsupported("floats", "scale the values to whole numbers, or keep them as symbols.")


def refuse_components(place: Place, feature: str = "components") -> InputError:
    return place.unsupported(feature, "write the rules at the top level, with a prefix on each relation's name.")


class Scanner:
    """`kind`, `text` and `place` describe the next token, which has not been taken yet."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.restart(0)

    def restart(self, offset: int) -> None:
        self._end = offset
        self.text = ""
        self.take()

    @property
    def place(self) -> Place:
        return Place(self.source, self.start)

    def take(self) -> str:
        taken, self.taken_end = self.text, self._end
        found = _TOKEN.match(self.source.text, self._end)
        assert found
        assert found.lastgroup
        self.text = found[found.lastgroup]
        self.start, self._end = found.span(found.lastgroup)
        match found.lastgroup:
            case "qualified":
                raise refuse_components(self.place, f"components, or qualified names such as `{self.text}`")
            case "float":
                raise refuse_floats(self.place)
            case "open_comment":
                raise self.place.error("this comment is never closed", "end it with `*/`.")
            case "stray" | "foreign":
                raise self.place.error(f"unexpected `{self.text}`", _STRAY_CURES.get(self.text, "remove it."))
            case kind:
                self.kind = Token(kind)
        return taken

    def accept(self, text: str) -> bool:
        if self.text != text:
            return False
        self.take()
        return True

    def expect(self, text: str, cure: str) -> None:
        if not self.accept(text):
            raise self.unexpected(f"`{text}`", cure)

    def is_followed_by(self, text: str) -> bool:
        found = _TOKEN.match(self.source.text, self._end)
        return bool(found and found.lastgroup and found[found.lastgroup] == text)

    def unexpected(self, expected: str, cure: str) -> InputError:
        found = "the end of the file" if self.kind is Token.END else f"`{self.text[:40]}`"
        # What is missing at the end of a line belongs there, and not where the next statement starts.
        is_on_later_line = "\n" in self.source.text[self.taken_end : self.start]
        place = Place(self.source, self.taken_end) if is_on_later_line else self.place
        return place.error(f"expected {expected}, but found {found}", cure)

    def name(self, role: str, cure: str) -> str:
        if self.kind is not Token.NAME:
            raise self.unexpected(role, cure)
        return self.take()

    def integer(self) -> int:
        found = _INTEGER.fullmatch(self.text)
        if not found or not found.lastgroup:
            raise self.place.error(f"`{self.text[:40]}` is not a number", "write one as 42, 0x2a, 0b101010 or 42u.")
        digits = found[found.lastgroup].lstrip("0") or "0"
        if len(digits) > 32:
            raise self.place.error("this number does not fit in 32 bits", "keep so large a value as a symbol.")
        self.take()
        return int(digits, _BASES[found.lastgroup])

    def string(self) -> str:
        def unescape(found: re.Match[str]) -> str:
            if found[1] not in _ESCAPES:
                place = Place(self.source, self.start + 1 + found.start())
                raise place.error(f"unknown escape `{found[0]}`", f"double the backslash: `\\{found[0]}`.")
            return _ESCAPES[found[1]]

        value = re.sub(r"\\(.)", unescape, self.text[1:-1])
        self.take()
        return value
