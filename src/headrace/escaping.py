"""Keeps users' text as text, on a terminal and in Graphviz's language."""

# Graphviz expands both backslash sequences and HTML entities in a label.
_DOT_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;", "\n": "\\n"})
_KEPT_AT_EACH_END = 600


def printable(text: str) -> str:
    """Names come from files, so control characters in them must not reach a terminal."""
    return "".join(letter if letter.isprintable() or letter == "\n" else ascii(letter)[1:-1] for letter in text)


def abridged(message: str) -> str:
    """A message may quote a name of any length. Its start has the cause, and its end the cure."""
    if len(message) <= 2 * _KEPT_AT_EACH_END:
        return message
    return f"{message[:_KEPT_AT_EACH_END]} [...] {message[-_KEPT_AT_EACH_END:]}"


def quoted(text: str) -> str:
    """A DOT label that shows exactly this text."""
    return f'"{printable(text).translate(_DOT_ESCAPES)}"'
