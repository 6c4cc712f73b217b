"""Decodes LLVM's bitstream container into flat records.

The meaning of each bit depends on those before it, so this is one invocation on `cpu`.
"""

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
DONE, DAMAGED, TRUNCATED = range(3)

READ_BLOCKS = sum(1 << block for block in Block)
MOST_DEPTH = 8
MOST_ABBREVIATIONS = 64
MOST_STEPS = 4096

_CHARACTERS = np.frombuffer(b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._", np.uint8).copy()
_PLAIN_RECORD = [(VARIABLE, 6), (ARRAY, 0), (VARIABLE, 6), (STOP, 0)]
"""A record with no abbreviation is read by this one, which has the first steps."""
PLAIN_STEPS = len(_PLAIN_RECORD)


@hr.record
class Frame:
    """An open block. After the `MOST_DEPTH` frames of those come the ones that BLOCKINFO fills, by the block's id."""

    width: hr.u32
    """Of its abbreviation ids."""
    block: hr.u32
    limit: hr.u32
    """The bit that it ends at."""
    outer_steps: hr.u32
    """How many steps outlive it."""
    abbreviation_count: hr.u32


@hr.record
class Step:
    """One operand of an abbreviation."""

    encoding: hr.u64
    width: hr.u64
    """Or the value of a literal."""


@hr.struct
class Decoder:
    words: hr.In[hr.u64]
    bit_count: hr.u32
    most_fields: hr.u32
    characters: hr.In[hr.u8]
    frames: hr.Out[Frame]
    abbreviations: hr.Out[hr.u32]
    """The first step of each, with room for `MOST_ABBREVIATIONS` in every frame."""
    steps: hr.Out[Step]
    """Those of all abbreviations. Each one's end with `STOP`."""


@hr.struct
class Output:
    tags: hr.Vector[hr.u32]
    starts: hr.Vector[hr.u32]
    fields: hr.Vector[hr.u64]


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
        decoder.steps[step] = Step(hr.u64(LITERAL if width == 0 else encoding), width)
        step += 1
    decoder.steps[stop].encoding = STOP
    return True, position, stop + 1


@hr.func
def read_record(
    decoder: Decoder, position: hr.u32, step: hr.u32, fields: hr.Out[hr.u64], used: hr.u32
) -> tuple[hr.u32, hr.u32, hr.u32, hr.u32]:
    """Appends the fields. Gives a status, the record's code, and both new cursors."""
    code, has_code = END, False
    while decoder.steps[step].encoding != STOP:
        encoding, count = hr.u32(decoder.steps[step].encoding), hr.u64(1)
        if encoding == ARRAY or encoding == BLOB:
            count, position = variable(decoder.words, position, 6)
            if count + hr.u64(position) > hr.u64(decoder.bit_count) or count >> 32 != 0:
                return DAMAGED, code, position, used
        if encoding == ARRAY:
            step += 1
            encoding = hr.u32(decoder.steps[step].encoding)
        if used + 2 + (0 if encoding == BLOB else hr.u32(count)) > decoder.most_fields:
            return DAMAGED, code, position, used
        if encoding == BLOB:
            position = (position + 31) // 32 * 32
            if count * 8 + hr.u64(position) > hr.u64(decoder.bit_count):
                return DAMAGED, code, position, used
            fields[used], fields[used + 1] = hr.u64(position // 8), count
            used += 2
            position += (hr.u32(count) + 3) // 4 * 32
            count = 0
        literal = decoder.steps[step].width
        width = hr.u32(literal)
        for _ in range(hr.u32(count)):
            value = literal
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
    frame += 1
    if width < 2 or width > 32 or frame == MOST_DEPTH:
        return DAMAGED, position, frame
    if block == Block.INFO:
        for described in range(32):
            decoder.frames[MOST_DEPTH + described].abbreviation_count = 0
    shared = MOST_DEPTH + hr.u32(block)
    count = decoder.frames[shared].abbreviation_count
    decoder.frames[frame] = Frame(hr.u32(width), hr.u32(block), hr.u32(limit), steps, count)
    for each in range(count):
        first_step = decoder.abbreviations[shared * MOST_ABBREVIATIONS + each]
        decoder.abbreviations[frame * MOST_ABBREVIATIONS + each] = first_step
    return DONE, position, frame


@hr.kernel
def decode_records(decoder: Decoder, output: Output, result: hr.Out[hr.u32]) -> None:
    """One invocation reads the whole file. `result` gets a status, and the byte that it came to."""
    status, position, depth, steps, used, described = DONE, 32, 0, PLAIN_STEPS, 0, 0
    output.starts.append(0)
    while status == DONE:
        frame = decoder.frames[depth]
        width = 2 if depth == 0 else frame.width
        action = fixed(decoder.words, position, width)
        position += width
        # Archives and wrappers pad the file.
        if depth == 0 and action != ENTER_BLOCK:
            break
        code, first_field = END, used
        if position > decoder.bit_count or (depth != 0 and position > frame.limit):
            status = DAMAGED
        elif action == ENTER_BLOCK:
            status, position, depth = enter(decoder, position, depth, steps)
            continue
        elif action == DEFINE_ABBREVIATION:
            owner = MOST_DEPTH + described if frame.block == Block.INFO else depth
            count, first = decoder.frames[owner].abbreviation_count, steps
            is_sound, position, steps = define(decoder, position, steps)
            if is_sound and count < MOST_ABBREVIATIONS:
                decoder.abbreviations[owner * MOST_ABBREVIATIONS + count] = first
                decoder.frames[owner].abbreviation_count += 1
                continue
            status = DAMAGED
        elif action == END_BLOCK:
            position = (position + 31) // 32 * 32
            if position != frame.limit:
                status = DAMAGED
            if frame.block != Block.INFO:
                steps = frame.outer_steps
            depth -= 1
        elif action - UNABBREVIATED > frame.abbreviation_count:
            status = DAMAGED
        else:
            slot = depth * MOST_ABBREVIATIONS + action - UNABBREVIATED - 1
            step = 0 if action == UNABBREVIATED else decoder.abbreviations[slot]
            status, code, position, used = read_record(decoder, position, step, output.fields.items, used)
        if status == DONE:
            tag = frame.block << CODE_BITS | code
            output.tags.append(tag)
            output.starts.append(used)
            if tag == Tag.SET_BLOCK:
                described = hr.u32(min(output.fields.items[first_field], 31))
    output.fields.reserve(used)
    result[0], result[1] = status, position // 8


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
    room, most_fields = 2 * size + 64, min(8 * size + 64, 1 << 30)
    tags, starts = hr.Vector(hr.u32, room // 4, "records"), hr.Vector(hr.u32, room // 4, "records")
    fields, result = hr.Vector(hr.u64, room, "fields of records"), np.zeros(2, np.uint32)
    for _ in hr.retrying(tags, starts, fields):
        frames, steps = np.zeros(MOST_DEPTH + 32, Frame), np.empty(MOST_STEPS, Step)
        steps[:PLAIN_STEPS] = _PLAIN_RECORD
        abbreviations = np.zeros(len(frames) * MOST_ABBREVIATIONS, np.uint32)
        decoder = Decoder(words, 8 * size, most_fields, _CHARACTERS, frames, abbreviations, steps)
        decode_records.launch(decoder, Output(tags, starts, fields), result, threads=1, device="cpu")
    status, byte = result.tolist()
    if status == DONE:
        return Records(tags.numpy(), starts.numpy(), fields.numpy())
    raise UnreadableError("it is cut short" if status == TRUNCATED else f"it is damaged near byte {min(byte, size):,}")
