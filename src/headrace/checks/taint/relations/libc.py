"""What the C library's functions return, and how long the strings are that they write."""

from __future__ import annotations

from typing import TYPE_CHECKING

from headrace.checks.taint.formats import Dialect, conversions, printed_pieces
from headrace.checks.taint.relations.arithmetic import least_of, product
from headrace.checks.taint.relations.terms import INFINITE, ZERO, Atom, Term
from headrace.llvm.code import Kind

if TYPE_CHECKING:
    from headrace.checks.taint.relations.contents import Place
    from headrace.checks.taint.relations.frames import Frame

_TRANSFERS = (
    *("read", "pread", "recv", "recvfrom", "gzread", "SSL_read", "BIO_read", "gnutls_record_recv", "mbedtls_ssl_read"),
    *("write", "pwrite", "send", "sendto", "readlink", "mq_receive", "msgrcv"),
)
"""These return a count of bytes that is at most their third argument. Failure is left out."""
_SEARCHES = "strchr", "strrchr", "strchrnul", "strstr", "strcasestr", "strpbrk", "strtok", "strtok_r"
_FORMAT_AT = {"sprintf": 1, "snprintf": 2, "scanf": 0, "fscanf": 1, "sscanf": 1}
_SIZE_AT = {"snprintf": 1, "vsnprintf": 1, "fgets": 1, "strftime": 1, "getcwd": 1, "strlcpy": 2, "strlcat": 2}
"""The functions that end the string at their first argument within a size, with the position of that."""
WOULD_BE_LENGTHS = "snprintf", "vsnprintf", "strlcpy", "strlcat"
"""These return the length that the text would have had without a limit."""


def literal(address: Term) -> str | None:
    """The constant string at an address."""
    if (atom := address.atom) is None or address.constant < 0 or not atom.frame.code.is_constant(atom.row):
        return None
    text = atom.frame.code.code.string(atom.row)
    return None if text is None else text[address.constant :]


def result(frame: Frame, call: int, name: str) -> Term | None:
    code, arguments = frame.code, frame.code.arguments(call)

    def given(position: int) -> Term:
        return frame.value(arguments[position])

    def length(position: int) -> Term:
        return frame.contents.length(arguments[position], call)

    def up_to(bound: Term) -> Term:
        def describe(atom: Atom) -> None:
            atom.facts.append(atom.term - bound)

        return frame.unknown(
            call, describe, function=name, low=0, is_pointer=False, inputs=tuple(map(frame.value, arguments))
        )

    match name, len(arguments):
        case "strlen" | "wcslen", 1:
            return length(0)
        case "strnlen", 2:
            return least_of(frame, call, length(0), given(1))
        case "umin" | "smin", 2:
            return least_of(frame, call, given(0), given(1))
        case "ntohs" | "ntohl" | "htons" | "htonl" | "bswap", 1:
            return frame.atom((given(0), name), call, inputs=(given(0),))
        case "strspn" | "strcspn", 2:
            return up_to(length(0))
        case ("expect", 2) | ("strcpy" | "strcat", 2) | ("strncpy" | "memcpy" | "fgets", 3):
            return given(0)
        case "stpcpy", 2:
            return given(0) + length(1)
        case "mempcpy", 3:
            return given(0) + given(2)
        case "memchr" | "memrchr", 3:
            return given(0) + up_to(given(2) - 1)
        case _, count if name in _SEARCHES and count >= 2 and given(0).parts:
            return given(0) + up_to(length(0) - (name != "strchrnul"))
        case _, count if name in _TRANSFERS and count > 2:
            return up_to(given(2))
        case "fread" | "fwrite", 4:
            return up_to(given(2))
        case "strdup", 1:
            return frame.unknown(call, size=length(0) + 1, function=name)
        case "reallocarray", 3:
            return frame.unknown(call, size=product(frame, call, [given(1), given(2)]))
        case "sprintf" | "snprintf", _ if (printed := printed_length(frame, call, _FORMAT_AT[name])) is not None:
            fewest, most = printed

            def describe(atom: Atom) -> None:
                atom.facts += [fewest - atom.term, atom.term - most]

            return frame.unknown(call, describe, function=name, low=0)
        case _ if name in WOULD_BE_LENGTHS:
            return frame.unknown(call, function=name, low=0)
    if code.kind[call] == Kind.VOID or not name.startswith(("str", "mem", "is", "ctype_")):
        return None
    return frame.unknown(call, function=name, inputs=tuple(map(frame.value, arguments)))


def printed_length(frame: Frame, call: int, format_at: int) -> tuple[Term, Term] | None:
    """The fewest and the most characters that a constant format gives. They differ by the digits of its numbers."""
    arguments = frame.code.arguments(call)[format_at:]
    text = literal(frame.value(arguments[0])) if arguments else None
    if text is None or (pieces := printed_pieces(text)) is None:
        return None
    fewest = most = ZERO
    for piece in pieces:
        if piece.argument is None:
            fewest, most = fewest + piece.fewest, most + piece.most
        elif piece.argument + 1 < len(arguments):
            length = frame.contents.length(arguments[piece.argument + 1], call)
            if piece.is_limited_by_argument:
                length = least_of(frame, call, length, frame.value(arguments[piece.argument]))
            elif piece.precision is not None:
                length = least_of(frame, call, length, Term(constant=piece.precision))
            fewest, most = fewest + length, most + length + piece.most
    return fewest, most


def length_after(frame: Frame, call: int, name: str, place: Place) -> Term | None:
    """The length of a string after a call that may write it."""
    contents, arguments = frame.contents, frame.code.arguments(call)
    given = [frame.value(each) for each in arguments]
    if name.endswith("scanf") and name in _FORMAT_AT and place.address in (targets := given[_FORMAT_AT[name] + 1 :]):
        known = conversions(literal(given[_FORMAT_AT[name]]) or "", Dialect.SCANF) or {}
        conversion = known.get(targets.index(place.address))
        return (
            contents.at_most(call, place, Term(constant=conversion.width)) if conversion and conversion.width else None
        )
    if len(given) < 2:
        return None
    kept = given[0] - place.address
    if (-kept).most > 0:
        return None
    match name, len(given):
        case "strcpy" | "stpcpy", 2:
            return kept + contents.length(arguments[1], call)
        case "strcat", 2:
            return contents.before(call, place) + contents.length(arguments[1], call)
        case "strncat", 3:
            return contents.before(call, place) + least_of(frame, call, contents.length(arguments[1], call), given[2])
        case "strtok" | "strtok_r", _:
            return contents.at_most(call, place, contents.before(call, place))
        case ("memset", 3 | 4) | ("bzero", 2) if kept == ZERO and (name == "bzero" or given[1] == ZERO):
            return ZERO
        case "memcpy", 3 | 4 if (
            left := given[2] - (copied := contents.length(arguments[1], call))
        ).constant > 0 and not left.parts:
            return kept + copied
        case "strncpy", 3:
            # The program is taken to end the string, unless the copy plainly overwrites only a part of it.
            copied = contents.length(arguments[1], call)
            return None if (given[2] - copied).most <= 0 else contents.at_most(call, place, kept + copied)
    bounds = [kept + given[_SIZE_AT[name]] - 1] if len(given) > _SIZE_AT.get(name, INFINITE) else []
    if name in ("sprintf", "snprintf") and (printed := printed_length(frame, call, _FORMAT_AT[name])):
        if not bounds:
            return kept + printed[0]
        bounds.append(kept + printed[0])
    return contents.at_most(call, place, *bounds) if bounds else None
