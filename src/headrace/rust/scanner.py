"""The kernel that checks rows of facts and numbers their atoms. Scanning is sequential: it runs once per chunk."""

from headrace import lang as hr
from headrace.ops.arrays import NONE
from headrace.ops.text import Text, word_before
from headrace.rust.relations import RELATION_COUNT, SUBSET_BASE, UNNUMBERED
from headrace.rust.text import TAB, ends_row, next_row, same_bytes, skip_blanks, split_cell

BUCKET_BITS = 18
HASH_FACTOR = 0x9E3779B97F4A7C15
BYTE_ORDER_MARK = int.from_bytes("\ufeff".encode(), "little")
ENTRY_LENGTH = len("Start(bb0[0])")
ENTRY_HEAD = int.from_bytes(b"Start(bb", "little")
ENTRY_TAIL = int.from_bytes(b"0[0])", "little")

LAYOUT_SIZE = 4
"""A relation's layout is its column count, then the kind of each column."""

LINK, KIND, NUMBER, NAME, LENGTH, ATOM_SIZE = range(6)
"""An atom's fields: the next atom in its bucket, its kind, its number in that kind, its first word in `names`, and
its length in bytes."""

CELLS_USED, ATOMS_USED, NAMES_USED, DAMAGED_FILE, DAMAGED_AT, KIND_COUNTS = range(6)
"""The slots of `Tables.state`. From `KIND_COUNTS` on there is one for each kind."""


@hr.struct
class Tables:
    """All that lasts from one chunk to the next. The caller keeps room in the first three for a whole chunk."""

    cells: hr.Out[hr.u32]
    """The atom numbers of every row, in the order of reading."""
    atoms: hr.Out[hr.u32]
    names: hr.Out[hr.u64]
    """Spellings, each padded with zeros to whole words."""
    buckets: hr.Out[hr.u32]
    file_starts: hr.Out[hr.u32]
    """Per file, into `cells`."""
    body_starts: hr.Out[hr.u32]
    """Per body, into `atoms`. None starts at 0, so that a zero in `buckets` is no atom."""
    state: hr.Out[hr.u32]


@hr.func
def is_spelled(text: Text, begin: hr.u32, end: hr.u32, tables: Tables, atom: hr.u32) -> bool:
    if tables.atoms[atom + LENGTH] != end - begin:
        return False
    name = tables.atoms[atom + NAME]
    for position in range(begin, end, 8):
        if tables.names[name] != word_before(text, position, end):
            return False
        name += 1
    return True


@hr.func
def intern(text: Text, begin: hr.u32, end: hr.u32, kind: hr.u32, body_start: hr.u32, tables: Tables) -> hr.u32:
    """The number of the atom with this spelling and kind in this body, which is the next free one if it is new."""
    digest = hr.u64(kind)
    for position in range(begin, end, 8):
        digest = (digest ^ digest >> 32 ^ word_before(text, position, end)) * HASH_FACTOR
    bucket = hr.u32(digest >> (64 - BUCKET_BITS))

    # A chain runs from new atoms to old and ends at the first of another body, so buckets are never cleared.
    atom = tables.buckets[bucket]
    while atom >= body_start:
        if tables.atoms[atom + KIND] == kind and is_spelled(text, begin, end, tables, atom):
            return tables.atoms[atom + NUMBER]
        atom = tables.atoms[atom + LINK]

    atom = tables.state[ATOMS_USED]
    name = tables.state[NAMES_USED]
    number = tables.state[KIND_COUNTS + kind]
    tables.atoms[atom + LINK] = tables.buckets[bucket]
    tables.atoms[atom + KIND] = kind
    tables.atoms[atom + NUMBER] = number
    tables.atoms[atom + NAME] = name
    tables.atoms[atom + LENGTH] = end - begin
    tables.buckets[bucket] = atom
    for position in range(begin, end, 8):
        tables.names[name] = word_before(text, position, end)
        name += 1
    tables.state[ATOMS_USED] = atom + ATOM_SIZE
    tables.state[NAMES_USED] = name
    tables.state[KIND_COUNTS + kind] = number + 1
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
    text: Text, position: hr.u32, limit: hr.u32, file: hr.u32, layouts: hr.In[hr.u32], tables: Tables
) -> hr.u32:
    """Append one file's rows, the last of which ends at `limit`. Gives where a damaged row starts, or `NONE`."""
    relation = file % RELATION_COUNT
    columns = layouts[relation * LAYOUT_SIZE]
    body_start = tables.body_starts[file // RELATION_COUNT]
    cell = tables.state[CELLS_USED]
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
            kind = layouts[relation * LAYOUT_SIZE + 1 + column]
            if kind == UNNUMBERED:
                tables.cells[cell] = hr.u32(is_entry(text, begin, end))
            else:
                tables.cells[cell] = intern(text, begin, end, kind, body_start, tables)
            cell += 1
            if column + 1 < columns:
                if text.bytes[position] != TAB:
                    return row
                position += 1

        position = skip_blanks(text, position)
        if not ends_row(text, position):
            return row
        position = next_row(text, position)
        if relation == SUBSET_BASE and layouts[relation * LAYOUT_SIZE + columns] == UNNUMBERED:
            position, at_entry = skip_repeats(text, position, limit, row, last_cell - row)
            tables.cells[cell - 1] |= hr.u32(at_entry)
    tables.state[CELLS_USED] = cell
    return NONE


@hr.kernel
def scan_chunk(text: Text, ends: hr.In[hr.u32], first_file: hr.u32, layouts: hr.In[hr.u32], tables: Tables) -> None:
    """One invocation scans consecutive files, each ending in a newline. The first and last may be parts of files."""
    begin = 0
    for index in range(len(ends)):
        file = first_file + index
        marked = word_before(text, begin, begin + 3) == BYTE_ORDER_MARK
        damaged = scan_rows(text, begin + 3 if marked else begin, ends[index], file, layouts, tables)
        if damaged != NONE:
            tables.state[DAMAGED_FILE] = file
            tables.state[DAMAGED_AT] = damaged - begin
            return
        tables.file_starts[file + 1] = tables.state[CELLS_USED]
        tables.body_starts[file // RELATION_COUNT + 1] = tables.state[ATOMS_USED]
        begin = ends[index]
