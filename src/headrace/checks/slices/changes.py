"""Finds the lines of a program that a diff changes."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import groupby
from pathlib import Path, PurePath

from headrace.checks.slices.diffs import FilePatch, Hunk
from headrace.checks.slices.line import Span
from headrace.checks.slices.slicer import has_code
from headrace.checks.slices.source_lines import SourceLines, check_has_lines, read_source
from headrace.errors import InputError
from headrace.files import shared_depth
from headrace.memory.program import AnalysedProgram

_SOURCE_SUFFIXES = (".c", ".h", ".i", ".inc", ".def", ".cc", ".cpp", ".cxx", ".hh", ".hpp", ".hxx", ".rs")
_PREFIX = re.compile(r"^[abciow]/")
_COMMENT_OR_LITERAL = re.compile(r"""//.*|/\*(?s:.*?)(?:\*/|\Z)|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'""")
_UNFINISHED = re.compile(r'([-,(=?|&+*/<>"]|[=,{]\s*\{|\breturn)\s*\Z')
_IN_COMMENT = re.compile(r"\s*\*+(\s|/|$)")
_MOST_NAMED = 8
_NOTES = {
    "outside": "These files of the diff have no code in the program: {}.",
    "unapplied": "The diff is not applied to {}, so the slice starts at the lines that it would change or remove.",
    "different": "The diff does not match the source at {}, so its line numbers may be wrong. Make it again.",
    "removed": "The slice does not show what the lines that are gone from {} affected. Slice the other version too.",
    "no code": "These changed lines have no code, so the slice does not show what they affect: {}.",
}


class _Source:
    """A file's text, which is empty if it cannot be read."""

    def __init__(self, file: str) -> None:
        self._lines = [os.fsdecode(each).removeprefix("\ufeff") for each in read_source(Path(file))]
        # An editor may have stripped empty lines of context, which the diff's reader then supplies.
        self._squeezed = [*map(_squeezed, self._lines), "", "", ""]

    def __bool__(self) -> bool:
        return bool(self._lines)

    @cached_property
    def _numbers(self) -> dict[str, list[int]]:
        numbers = defaultdict(list)
        for number, text in enumerate(self._squeezed, 1):
            numbers[text].append(number)
        return numbers

    def find(self, hunk: Hunk) -> int | None:
        """The line where the hunk's new side is. As `patch` does, this takes the nearest place that has its text."""
        wanted = [_squeezed(text) for sign, text in hunk.rows if sign != "-"]

        def is_at(start: int) -> bool:
            return start > 0 and self._squeezed[start - 1 : start - 1 + len(wanted)] == wanted

        if not wanted or is_at(hunk.new_start):
            return hunk.new_start
        offset, rarest = min(enumerate(wanted), key=lambda each: len(self._numbers[each[1]]))
        starts = filter(is_at, (number - offset for number in self._numbers[rarest]))
        return min(starts, key=lambda start: abs(start - hunk.new_start), default=None)

    def has_text_of(self, patch: FilePatch) -> bool:
        sides = [side for hunk in patch.hunks for side in (hunk, hunk.reversed())]
        return any(self.find(each) for each in sides if any(sign != "-" and text.strip() for sign, text in each.rows))

    def misses(self, hunks: list[Hunk]) -> tuple[int, int]:
        """How badly these fit: how many are not found, and how far the others have moved."""
        starts = [(self.find(hunk), hunk.new_start) for hunk in hunks]
        return sum(found is None for found, _ in starts), sum(abs(found - given) for found, given in starts if found)

    def without_comments(self) -> list[str]:
        return _without_comments("\n".join(self._lines)).split("\n")


def changed_lines(program: AnalysedProgram, patches: Sequence[FilePatch]) -> tuple[list[Span], list[str]]:
    """The lines with code that the patches add or change, and warnings of what those do not stand for."""
    check_has_lines(program.listing)
    lines, is_code = program.cached(SourceLines), program.cached(has_code)
    spans: list[Span] = []
    notes: dict[str, list[str]] = defaultdict(list)
    for patch in patches:
        if (file := _file_of(patch, program.listing.files)) is None:
            name = _PREFIX.sub("", patch.new or patch.old or "")
            if name.endswith(_SOURCE_SUFFIXES):
                notes["outside" if patch.new else "removed"].append(name)
            continue
        source = _Source(file)
        code, text = {lines.line.item(each) for each in lines.between(file) if is_code[each]}, source.without_comments()
        for number, added in _added(patch, file, source, notes):
            if not _has_meaning(text[number - 1] if source and number <= len(text) else added):
                continue
            if start := _statement_of(number, code, text):
                spans.append(Span(file, start, start))
            else:
                notes["no code"].append(f"{file}:{number}")
    return spans, [_NOTES[kind].format(_listed(places)) for kind, places in notes.items()]


def _added(patch: FilePatch, file: str, source: _Source, notes: dict[str, list[str]]) -> Iterator[tuple[int, str]]:
    """The number and text of each line of the source that only its version of the file has."""
    hunks, undone = patch.hunks, [each.reversed() for each in patch.hunks]
    # An empty side fits anywhere, so it is no sign.
    has_old_text = any(row.sign != "+" for hunk in hunks for row in hunk.rows)
    if patch.new is None or (source and has_old_text and source.misses(undone) < source.misses(hunks)):
        hunks = undone
        notes["unapplied"].append(file)
    for hunk in hunks:
        number = source.find(hunk) or hunk.new_start
        if source and source.find(hunk) is None:
            notes["different"].append(f"{file}:{number}")
        for is_context, run in groupby(hunk.rows, lambda row: row.sign == " "):
            rows = list(run)
            kept = [text for sign, text in rows if sign != "-"]
            if not is_context:
                yield from enumerate(kept, number)
                gone = "\n".join(text for sign, text in rows if sign == "-" and not _IN_COMMENT.match(text))
                if _has_meaning(gone) and not _has_meaning("\n".join(kept)):
                    notes["removed"].append(f"{file}:{number}")
            number += len(kept)


def _file_of(patch: FilePatch, files: Sequence[str]) -> str | None:
    """The program's file that the patch is for. The old name counts too, as in `diff -u main.c main.c.new`."""
    for name in filter(None, (patch.new, patch.old)):
        parts = PurePath(name).parts
        # Most tools put one folder before the path: `a/` and `b/`, or the roots of two trees.
        paths = [os.path.relpath(each) for each in (name, PurePath(*parts[1:]))]
        path = next((each for each in paths if each in files or os.path.isfile(each)), None)
        if path in files:
            return path
        # A file that is here and is not the program's is no copy of a namesake, unless two trees were compared.
        if path and _is_one_tree(patch) and os.path.realpath(path) not in map(os.path.realpath, files):
            continue
        ranks = {}
        for file in (each for each in files if os.path.basename(each) == os.path.basename(name)):
            shared = shared_depth(Path(*parts[::-1]), Path(*Path(os.path.abspath(file)).parts[:0:-1]))
            if (fits := _Source(file).has_text_of(patch)) or shared >= len(parts) - 1:
                ranks[file] = (fits, shared)
        best = sorted(file for file, rank in ranks.items() if rank == max(ranks.values()))
        if len(best) > 1:
            raise InputError(f"`{name}` of the diff matches {_listed(best)}. Run this in the folder where it was made.")
        if best:
            return best[0]
    return None


def _is_one_tree(patch: FilePatch) -> bool:
    """Whether the patch is between two versions of one path, as those of version control are."""
    return len({_PREFIX.sub("", each) for each in (patch.old, patch.new) if each}) == 1


def _statement_of(number: int, code: set[int], text: list[str]) -> int | None:
    """The line itself if it has code. A row of a table or a constant argument counts as the line that it continues."""
    if number in code:
        return number
    if number > len(text) or text[number - 1].lstrip().startswith("#"):
        return None
    before = ""
    for above in range(number - 1, 0, -1):
        if ";" in text[above - 1]:
            break
        if not text[above - 1].lstrip().startswith("#"):
            before = (text[above - 1] + before)[-80:]
        if above in code:
            return above if _UNFINISHED.search(before) else None
    return None


def _without_comments(text: str) -> str:
    """Literals are emptied too, and the lines stay as they are."""
    return _COMMENT_OR_LITERAL.sub(lambda found: "\n" * found[0].count("\n") if found[0][0] == "/" else '""', text)


def _has_meaning(text: str) -> bool:
    """Whether it is more than braces and comments."""
    return bool(_without_comments(text).strip("{}; \t\n"))


def _squeezed(line: str) -> str:
    """Diffs may ignore white space, and may be saved in another encoding."""
    return re.sub(r"[^!-~]+", "", line)


def _listed(places: list[str]) -> str:
    places = list(dict.fromkeys(places))
    rest = len(places) - _MOST_NAMED
    return ", ".join(places[:_MOST_NAMED]) + (f" and {rest:,} more" if rest > 0 else "")
