"""Text in Graphviz's language."""

from headrace.report.terminal import printable

# Graphviz expands both backslash sequences and HTML entities in a label.
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;", "\n": "\\n"})


def quoted(text: str) -> str:
    """A label that shows exactly this text."""
    return f'"{printable(text).translate(_ESCAPES)}"'
