"""The kernel that checks rows of facts and numbers their atoms. Scanning is sequential: it runs once per chunk."""

from headrace import lang as hr
from headrace.ops.arrays import NONE
from headrace.ops.text import Text, word_before
from headrace.rust.facts.reader import RELATION_COUNT, SUBSET_BASE, UNNUMBERED
from headrace.rust.facts.text import TAB, ends_row, next_row, same_bytes, skip_blanks, split_cell

HASH_FACTOR = 0x9E3779B97F4A7C15
BYTE_ORDER_MARK = int.from_bytes("\ufeff".encode(), "little")
ENTRY_LENGTH = len("Start(bb0[0])")
ENTRY_HEAD = int.from_bytes(b"Start(bb", "little")
ENTRY_TAIL = int.from_bytes(b"0[0])", "little")

MOST_COLUMNS = 3


@hr.record
class Atom:
    kind: hr.u32
    number: hr.u32
    """Among the atoms of its kind."""
    name: hr.u32
    """Its first word in `Tables.names`."""
    length: hr.u32
    """In bytes."""


@hr.record
class Progress:
    body: hr.u32
    damaged_file: hr.u32
    """`NONE` until a damaged row stops the scan."""
    damaged_at: hr.u32


@hr.struct
class Tables:
    """All that lasts from one chunk to the next. The caller keeps room in the first four for a whole chunk."""

    cells: hr.Vector[hr.u32]
    """The atom numbers of every row, in the order of reading."""
    atoms: hr.Vector[Atom]
    names: hr.Vector[hr.u64]
    """Spellings, each padded with zeros to whole words."""
    index: hr.HashMap
    """Finds the current body's `atoms`."""
    kind_counts: hr.Out[hr.u32]
    file_starts: hr.Out[hr.u32]
    """Per file, into `cells`."""
    body_starts: hr.Out[hr.u32]
    """Per body, into `atoms`."""
    progress: hr.Out[Progress]


@hr.struct
class Layouts:
    """For each relation: its number of columns, and `MOST_COLUMNS` kinds."""

    arities: hr.In[hr.u32]
    kinds: hr.In[hr.u32]


@hr.func
def is_spelled(text: Text, begin: hr.u32, end: hr.u32, tables: Tables, atom: hr.u32) -> bool:
    if tables.atoms[atom].length != end - begin:
        return False
    name = tables.atoms[atom].name
    for position in range(begin, end, 8):
        if tables.names[name] != word_before(text, position, end):
            return False
        name += 1
    return True


@hr.func
def intern(text: Text, begin: hr.u32, end: hr.u32, kind: hr.u32, tables: Tables) -> hr.u32:
    """The number of the atom with this spelling and kind in this body, which is the next free one if it is new."""
    mixed = hr.u64(kind)
    for position in range(begin, end, 8):
        mixed = (mixed ^ mixed >> 32 ^ word_before(text, position, end)) * HASH_FACTOR
    digest = hr.u32((mixed ^ mixed >> 32) * HASH_FACTOR >> 32)

    atom = tables.index.first(digest)
    while atom != NONE:
        if tables.atoms[atom].kind == kind and is_spelled(text, begin, end, tables, atom):
            return tables.atoms[atom].number
        atom = tables.index.next(atom)

    number = tables.kind_counts[kind]
    tables.kind_counts[kind] = number + 1
    tables.index.add(digest)
    tables.atoms.append(Atom(kind, number, len(tables.names), end - begin))
    for position in range(begin, end, 8):
        tables.names.append(word_before(text, position, end))
    return number


@hr.func
def is_entry(text: Text, begin: hr.u32, end: hr.u32) -> bool:
    return (
        end - begin == ENTRY_LENGTH
        and word_before(text, begin + 8, end) == ENTRY_TAIL
        and word_before(text, begin, end) == ENTRY_HEAD
    )


@hr.func
def skip_repeats(text: Text, position: hr.u32, limit: hr.u32, pair: hr.u32, length: hr.u32) -> tuple[hr.u32, bool]:
    """Pass the sound rows that begin with the text at `pair`, and tell whether the last cell of one is the entry.

    Most of all text is `subset_base` giving one pair of origins at every point.
    """
    at_entry = False
    while position < limit and same_bytes(text, position, pair, length):
        begin, end, after = split_cell(text, position + length)
        if begin == end or not ends_row(text, after):
            break
        if is_entry(text, begin, end):
            at_entry = True
        position = next_row(text, after)
    return position, at_entry


@hr.func
def scan_rows(
    text: Text, position: hr.u32, limit: hr.u32, relation: hr.u32, layouts: Layouts, tables: Tables
) -> hr.u32:
    """Append one file's rows, the last of which ends at `limit`. Gives where a damaged row starts, or `NONE`."""
    columns, kind = layouts.arities[relation], 0
    while position < limit:
        position = skip_blanks(text, position)
        if ends_row(text, position):
            position += 1
            continue

        row = position
        last_cell = position
        for column in range(columns):
            last_cell = position
            begin, end, position = split_cell(text, position)
            if begin == end:
                return row
            kind = layouts.kinds[relation * MOST_COLUMNS + column]
            cell = hr.u32(is_entry(text, begin, end)) if kind == UNNUMBERED else intern(text, begin, end, kind, tables)
            tables.cells.append(cell)
            if column + 1 < columns:
                if text.bytes[position] != TAB:
                    return row
                position += 1

        position = skip_blanks(text, position)
        if not ends_row(text, position):
            return row
        position = next_row(text, position)
        if relation == SUBSET_BASE and kind == UNNUMBERED:
            position, at_entry = skip_repeats(text, position, limit, row, last_cell - row)
            tables.cells[len(tables.cells) - 1] |= hr.u32(at_entry)
    return NONE


@hr.kernel
def scan_chunk(text: Text, ends: hr.In[hr.u32], first_file: hr.u32, layouts: Layouts, tables: Tables) -> None:
    """One invocation scans consecutive files, each ending in a newline. The first and last may be parts of files."""
    begin = 0
    progress = tables.progress[0]
    for index in range(len(ends)):
        file = first_file + index
        if file // RELATION_COUNT != progress.body:
            progress.body = file // RELATION_COUNT
            tables.index.forget()
        start = begin + 3 if word_before(text, begin, begin + 3) == BYTE_ORDER_MARK else begin
        damaged = scan_rows(text, start, ends[index], file % RELATION_COUNT, layouts, tables)
        if damaged != NONE:
            progress.damaged_file, progress.damaged_at = file, damaged - begin
            return
        tables.file_starts[file + 1], tables.body_starts[progress.body + 1] = len(tables.cells), len(tables.atoms)
        begin = ends[index]
