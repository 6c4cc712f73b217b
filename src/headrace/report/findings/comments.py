"""The comments on one line of C, and the rules that they turn off."""

import re

_LITERAL = r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'"""
_COMMENT_OR_LITERAL = re.compile(rf"(?P<comment>//.*|/\*.*?(?:\*/|$))|(?P<literal>{_LITERAL})")
_IGNORE = re.compile(r"\bheadrace:\s*ignore\b\s*(?:\[([^\]]*)\])?")


def code_of(line: str) -> str:
    """The line without its comments and its white space."""
    return "".join(_COMMENT_OR_LITERAL.sub(lambda match: match["literal"] or "", line).split())


def ignored_rules(line: str) -> list[str]:
    """The names in each `headrace: ignore[a, b]`. One that names nothing gives an empty name."""
    # What is outside a literal must be in a comment, though that may have begun on an earlier line.
    text = _COMMENT_OR_LITERAL.sub(lambda match: match["comment"] or " ", line)
    return [name.strip() for names in _IGNORE.findall(text) for name in names.split(",")]
