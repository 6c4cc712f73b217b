"""Text for people to read."""


def printable(text: str) -> str:
    """Names come from files, so control characters in them must not reach a terminal."""
    return "".join(letter if letter.isprintable() or letter == "\n" else ascii(letter)[1:-1] for letter in text)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
