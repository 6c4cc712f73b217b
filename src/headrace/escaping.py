"""Keeps users' text as text, on a terminal and in Graphviz's language."""

# Graphviz expands both backslash sequences and HTML entities in a label.
_DOT_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;", "\n": "\\n"})


def printable(text: str) -> str:
    """Names come from files, so control characters in them must not reach a terminal."""
    return "".join(letter if letter.isprintable() or letter == "\n" else ascii(letter)[1:-1] for letter in text)


def quoted(text: str) -> str:
    """A DOT label that shows exactly this text."""
    return f'"{printable(text).translate(_DOT_ESCAPES)}"'
