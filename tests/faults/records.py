"""Damage to the records of bitcode, written back as a sound bitstream, so that it gets past the decoder."""

from functools import cache, lru_cache

from headrace.llvm.bitcode import bitstream
from headrace.llvm.bitcode.records import CODE_BITS, END, Block, Tag

ODD_FIELDS = [0, 1, 2, 255, 65536, 2**24, 2**31 - 1, 2**31, 2**32 - 1, 2**32, 2**63, 2**64 - 1]
_WIDTH = 8
"""Of the abbreviation ids in every block."""


def _fixed(value, width):
    """Bits are text here, in the order of the stream."""
    return f"{value:0{width}b}"[::-1]


def _variable(value, width):
    rest, chunk = divmod(value, 1 << (width - 1))
    return _fixed(chunk, width - 1) + ("1" + _variable(rest, width) if rest else "0")


def _aligned(bits):
    return bits + "0" * (-len(bits) % 32)


@lru_cache(maxsize=1 << 16)
def _plain_record(code, fields):
    numbers = (code, len(fields), *fields)
    return _fixed(bitstream.UNABBREVIATED, _WIDTH) + "".join(_variable(each, 6) for each in numbers)


def _blob_record(code, fields, blob, abbreviation):
    """Defines the abbreviation that a blob needs, and uses it up to where the bytes start."""
    literals = "".join("1" + _variable(each, 8) for each in (code, *fields))
    definition = _variable(len(fields) + 2, 5) + literals + "0" + _fixed(bitstream.BLOB, 3)
    use = _fixed(abbreviation, _WIDTH) + _variable(len(blob), 6)
    return _fixed(bitstream.DEFINE_ABBREVIATION, _WIDTH) + definition + use


def _as_bits(content):
    return _fixed(int.from_bytes(content, "little"), 8 * len(content)) if content else ""


def _block(block, entries, outer_width):
    """What comes before the padding of its header, and what comes after."""
    body, abbreviation = "", bitstream.UNABBREVIATED
    for tag, fields, inner in entries:
        if tag is None:
            header, rest = _block(fields, inner, _WIDTH)
            body = _aligned(body + header) + rest
        elif inner is None:
            body += _plain_record(tag & END, fields)
        else:
            abbreviation += 1
            body = _aligned(body + _blob_record(tag & END, fields, inner, abbreviation)) + _aligned(_as_bits(inner))
    body = _aligned(body + _fixed(bitstream.END_BLOCK, _WIDTH))
    header = _fixed(bitstream.ENTER_BLOCK, outer_width) + _variable(block, 8) + _variable(_WIDTH, 4)
    return header, _fixed(len(body) // 32, 32) + body


def encoded(records):
    """A record is a tag, its fields, and a blob or `None`. A block opens at its first record."""
    top = []
    open_blocks = [(None, top)]
    for tag, fields, blob in records:
        if (block := tag >> CODE_BITS) != open_blocks[-1][0]:
            open_blocks[-1][1].append((None, block, entries := []))
            open_blocks.append((block, entries))
        if tag & END == END:
            open_blocks.pop()
        else:
            open_blocks[-1][1].append((tag, fields, blob))
    blocks = (_block(block, entries, 2) for _, block, entries in top)
    bits = "".join(_aligned(header) + rest for header, rest in blocks)
    return bitstream.MAGIC + int(bits[::-1], 2).to_bytes(len(bits) // 8, "little")


@cache
def decoded(content):
    found = bitstream.decode(bitstream.as_words(content), len(content))
    records = []
    for tag, fields in zip(found.tags.tolist(), found.lists(found.tags == found.tags), strict=True):
        if tag in (Tag.STRINGS, Tag.STRING_TABLE):
            *fields, start, size = fields
            records.append((tag, tuple(fields), content[start : start + size]))
        elif tag >> CODE_BITS != Block.INFO:
            records.append((tag, tuple(fields), None))
    return tuple(records)


def damaged_records(content, random):
    records = list(decoded(content))
    for _ in range(random.choice([1, 1, 1, 2, 4])):
        # Rare kinds of record get as many turns as common ones, and code gets more than debug information.
        tags = sorted({tag for tag, _, _ in records if tag & END != END})
        tag = random.choices(tags, [3 if each >> CODE_BITS == Block.FUNCTION else 1 for each in tags])[0]
        at, other = random.choices([index for index, record in enumerate(records) if record[0] == tag], k=2)
        _, fields, blob = records[at]
        position = random.randrange(len(fields) or 1)
        before, old, after = fields[:position], sum(fields[position : position + 1]), fields[position + 1 :]
        match random.randrange(20):
            case 0:
                del records[at]
            case 1:
                records.insert(at, records[other])
            case 2:
                records[at], records[other] = records[other], records[at]
            case 3:
                sibling = random.choice([each for each in tags if each >> CODE_BITS == tag >> CODE_BITS])
                records[at] = random.choice([sibling, tag & ~END | random.randrange(70)]), fields, blob
            case 4:
                records[at] = tag, random.choice([before, before + after, fields + after, (*fields, old)]), blob
            case 5 | 6 | 7 | 8 | 9 | 10 | 11 | 12 if blob:
                start = random.randrange(len(blob))
                new = random.choice([random.randbytes(1), b"\0", b"\n", b"."])
                records[at] = tag, fields, blob[:start] + new + blob[start + 1 :]
            case _:
                near = abs(old + random.choice([-2, -1, 1, 2]))
                borrowed = sum(records[other][1][position : position + 1])
                new = random.choice([near, near, borrowed, random.randrange(2 * old + 8), random.choice(ODD_FIELDS)])
                records[at] = tag, (*before, new % 2**64, *after), blob
    return encoded(records)
