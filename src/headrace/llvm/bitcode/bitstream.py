"""Decodes LLVM's bitstream container into flat records. Each bit's meaning depends on those before, so on `cpu`."""

import struct

import numpy as np
from numpy.typing import NDArray

from headrace import lang as hr
from headrace.llvm.bitcode.records import CODE_BITS, END, Block, Records, Tag, UnreadableError

MAGIC = b"BC\xc0\xde"
WRAPPER_MAGIC = b"\xde\xc0\x17\x0b"
MOST_BYTES = 1 << 28
"""So that a position in bits fits 31 of them."""

END_BLOCK, ENTER_BLOCK, DEFINE_ABBREVIATION, UNABBREVIATED = range(4)
LITERAL, FIXED, VARIABLE, ARRAY, CHARACTER, BLOB, STOP = range(7)
DONE, FULL, DAMAGED, TRUNCATED = range(4)

READ_BLOCKS = sum(1 << block for block in Block)
MOST_DEPTH = 8
MOST_ABBREVIATIONS = 64
MOST_STEPS = 4096

WIDTH, BLOCK, LIMIT, FIRST_STEP, COUNT, LIST = range(6)
FRAME_SIZE = LIST + MOST_ABBREVIATIONS
"""A frame is an open block: the width of its abbreviation ids, its id, the bit it ends at, the steps that outlive it,
and the count and first steps of its abbreviations. After the open blocks come those that BLOCKINFO fills, by id."""

_CHARACTERS = np.frombuffer(b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._", np.uint8).copy()
_PLAIN_RECORD = [(VARIABLE, 6), (ARRAY, 0), (VARIABLE, 6), (STOP, 0)]
"""A record with no abbreviation is read by this one, which has the first steps."""
PLAIN_STEPS = len(_PLAIN_RECORD)


@hr.struct
class Decoder:
    words: hr.In[hr.u64]
    bit_count: hr.u32
    characters: hr.In[hr.u8]
    frames: hr.Out[hr.u32]
    encodings: hr.Out[hr.u32]
    """The steps of all abbreviations. Each ends with `STOP`."""
    widths: hr.Out[hr.u64]
    """Per step: a width, or a literal."""


@hr.struct
class Output:
    tags: hr.Out[hr.u32]
    starts: hr.Out[hr.u32]
    fields: hr.Out[hr.u64]


@hr.func
def fixed(words: hr.In[hr.u64], position: hr.u32, width: hr.u32) -> hr.u32:
    shift = position % 64
    # Two shifts, because one by 64 would shift by nothing.
    bits = words[position // 64] >> shift | words[position // 64 + 1] << 1 << (63 - shift)
    return hr.u32(bits & ((hr.u64(1) << width) - 1))


@hr.func
def variable(words: hr.In[hr.u64], position: hr.u32, width: hr.u32) -> tuple[hr.u64, hr.u32]:
    """A number in chunks whose highest bit says that more follow, and the position after it."""
    value, shift, more = hr.u64(0), 0, 1 << (width - 1)
    while True:
        chunk = fixed(words, position, width)
        position += width
        value |= hr.u64(chunk & (more - 1)) << shift
        shift += width - 1
        if chunk < more or shift >= 64:
            break
    return value, position


@hr.func
def define(decoder: Decoder, position: hr.u32, step: hr.u32) -> tuple[bool, hr.u32, hr.u32]:
    """Reads an abbreviation into the steps from `step` on. Gives whether it is sound, and both new cursors."""
    count, position = variable(decoder.words, position, 5)
    if count == 0 or count >= hr.u64(MOST_STEPS - step):
        return False, position, step
    stop = step + hr.u32(count)
    while step < stop:
        is_literal = fixed(decoder.words, position, 1) == 1
        encoding = LITERAL if is_literal else fixed(decoder.words, position + 1, 3)
        position += 1 if is_literal else 4
        width = hr.u64(6)
        if encoding <= VARIABLE:
            width, position = variable(decoder.words, position, 8 if is_literal else 5)
        if encoding > BLOB or (encoding == ARRAY and step + 2 != stop) or (width > 32 and not is_literal):
            return False, position, step
        decoder.encodings[step] = LITERAL if width == 0 else encoding
        decoder.widths[step] = width
        step += 1
    decoder.encodings[stop] = STOP
    return True, position, stop + 1


@hr.func
def read_record(
    decoder: Decoder, position: hr.u32, step: hr.u32, fields: hr.Out[hr.u64], used: hr.u32
) -> tuple[hr.u32, hr.u32, hr.u32, hr.u32]:
    """Appends the fields. Gives a status, the record's code, and both new cursors."""
    code, has_code = END, False
    while decoder.encodings[step] != STOP:
        encoding, count = decoder.encodings[step], hr.u64(1)
        if encoding == ARRAY or encoding == BLOB:
            count, position = variable(decoder.words, position, 6)
            if count + hr.u64(position) > hr.u64(decoder.bit_count) or count >> 32 != 0:
                return DAMAGED, code, position, used
        if encoding == ARRAY:
            step += 1
            encoding = decoder.encodings[step]
        if used + 2 + (0 if encoding == BLOB else hr.u32(count)) > len(fields):
            return FULL, code, position, used
        if encoding == BLOB:
            position = (position + 31) // 32 * 32
            if count * 8 + hr.u64(position) > hr.u64(decoder.bit_count):
                return DAMAGED, code, position, used
            fields[used], fields[used + 1] = hr.u64(position // 8), count
            used += 2
            position += (hr.u32(count) + 3) // 4 * 32
            count = 0
        width = hr.u32(decoder.widths[step])
        for _ in range(hr.u32(count)):
            value = decoder.widths[step]
            if encoding == VARIABLE:
                value, position = variable(decoder.words, position, width)
            elif encoding != LITERAL:
                value = hr.u64(fixed(decoder.words, position, width))
                position += width
                if encoding == CHARACTER:
                    value = hr.u64(decoder.characters[hr.u32(value)])
            if position > decoder.bit_count:
                return DAMAGED, code, position, used
            if has_code:
                fields[used] = value
                used += 1
            else:
                code, has_code = hr.u32(min(value, END)), True
        step += 1
    return DAMAGED if code == END else DONE, code, position, used


@hr.func
def enter(decoder: Decoder, position: hr.u32, frame: hr.u32, steps: hr.u32) -> tuple[hr.u32, hr.u32, hr.u32]:
    """Opens a block, or passes one that we have no use for. Gives a status, the position and the frame."""
    block, position = variable(decoder.words, position, 8)
    width, position = variable(decoder.words, position, 4)
    position = (position + 31) // 32 * 32 + 32
    limit = hr.u64(position) + hr.u64(fixed(decoder.words, position - 32, 32)) * 32
    if limit > hr.u64(decoder.bit_count):
        return TRUNCATED if frame == 0 else DAMAGED, position, frame
    if block >= 32 or READ_BLOCKS >> hr.u32(block) & 1 == 0:
        return DONE, hr.u32(limit), frame
    frame += FRAME_SIZE
    if width < 2 or width > 32 or frame == MOST_DEPTH * FRAME_SIZE:
        return DAMAGED, position, frame
    decoder.frames[frame + WIDTH] = hr.u32(width)
    decoder.frames[frame + BLOCK] = hr.u32(block)
    decoder.frames[frame + LIMIT] = hr.u32(limit)
    decoder.frames[frame + FIRST_STEP] = steps
    if block == Block.INFO:
        for described in range(32):
            decoder.frames[(MOST_DEPTH + described) * FRAME_SIZE + COUNT] = 0
    shared = (MOST_DEPTH + hr.u32(block)) * FRAME_SIZE
    slot = COUNT
    while slot < LIST + decoder.frames[shared + COUNT]:
        decoder.frames[frame + slot] = decoder.frames[shared + slot]
        slot += 1
    return DONE, position, frame


@hr.kernel
def decode_records(decoder: Decoder, output: Output, result: hr.Out[hr.u32]) -> None:
    """One invocation reads the whole file. `result` gets a status, the count of records, and the byte it came to."""
    status, position, frame, steps, records, used, described = DONE, 32, 0, PLAIN_STEPS, 0, 0, 0
    while status == DONE:
        width = 2 if frame == 0 else decoder.frames[frame + WIDTH]
        block = decoder.frames[frame + BLOCK]
        action = fixed(decoder.words, position, width)
        position += width
        # Archives and wrappers pad the file.
        if frame == 0 and action != ENTER_BLOCK:
            break
        code = END
        if position > decoder.bit_count or (frame != 0 and position > decoder.frames[frame + LIMIT]):
            status = DAMAGED
        elif records == len(output.tags):
            status = FULL
        elif action == ENTER_BLOCK:
            status, position, frame = enter(decoder, position, frame, steps)
            continue
        elif action == DEFINE_ABBREVIATION:
            owner = (MOST_DEPTH + described) * FRAME_SIZE if block == Block.INFO else frame
            count, first = decoder.frames[owner + COUNT], steps
            is_sound, position, steps = define(decoder, position, steps)
            if is_sound and count < MOST_ABBREVIATIONS:
                decoder.frames[owner + LIST + count] = first
                decoder.frames[owner + COUNT] = count + 1
                continue
            status = DAMAGED
        elif action == END_BLOCK:
            position = (position + 31) // 32 * 32
            if position != decoder.frames[frame + LIMIT]:
                status = DAMAGED
            if block != Block.INFO:
                steps = decoder.frames[frame + FIRST_STEP]
            frame -= FRAME_SIZE
        elif action - UNABBREVIATED > decoder.frames[frame + COUNT]:
            status = DAMAGED
        else:
            step = 0 if action == UNABBREVIATED else decoder.frames[frame + LIST + action - UNABBREVIATED - 1]
            status, code, position, used = read_record(decoder, position, step, output.fields, used)
        if status == DONE:
            output.tags[records] = block << CODE_BITS | code
            if output.tags[records] == Tag.SET_BLOCK:
                described = hr.u32(min(output.fields[output.starts[records]], 31))
            records += 1
            output.starts[records] = used
    result[0], result[1], result[2] = status, records, position // 8


def unwrap(content: bytes) -> bytes:
    """The bitcode inside the header that compilers for Apple's systems put around it."""
    if not content.startswith(WRAPPER_MAGIC):
        return content
    start, size = struct.unpack_from("<II", content.ljust(16), 8)
    if start + size > len(content):
        raise UnreadableError("it is cut short")
    if not content.startswith(MAGIC, start):
        raise UnreadableError("its wrapper holds no bitcode")
    return content[start : start + size]


def as_words(content: bytes) -> NDArray[np.uint64]:
    """With zeros after the end, since each read takes two words."""
    words = np.zeros(len(content) // 8 + 3, np.uint64)
    words.view(np.uint8)[: len(content)] = np.frombuffer(content, np.uint8)
    return words


def decode(words: NDArray[np.uint64], size: int) -> Records:
    """The records of the blocks in `Block`, from a file of `size` bytes."""
    # Compilers write about one field per byte. Only damage gives one per bit.
    for room in (2 * size + 64, 8 * size + 64):
        room = min(room, 1 << 30)
        tags, starts = np.empty(room // 4, np.uint32), np.empty(room // 4 + 1, np.uint32)
        fields, result = np.empty(room, np.uint64), np.zeros(3, np.uint32)
        starts[0] = 0
        encodings, widths = np.empty(MOST_STEPS, np.uint32), np.empty(MOST_STEPS, np.uint64)
        encodings[:PLAIN_STEPS], widths[:PLAIN_STEPS] = zip(*_PLAIN_RECORD, strict=True)
        frames = np.zeros((MOST_DEPTH + 32) * FRAME_SIZE, np.uint32)
        decoder = Decoder(words, 8 * size, _CHARACTERS, frames, encodings, widths)
        decode_records.launch(decoder, Output(tags, starts, fields), result, threads=1, device="cpu")
        status, count, byte = result.tolist()
        if status == DONE:
            return Records(tags[:count], starts[: count + 1], fields[: starts[count]])
        if status != FULL:
            break
    raise UnreadableError("it is cut short" if status == TRUNCATED else f"it is damaged near byte {min(byte, size):,}")
