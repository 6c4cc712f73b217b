"""Kernel functions that read text eight bytes at a time."""

from headrace import lang as hr


@hr.struct
class Text:
    """Two views of the same memory."""

    bytes: hr.In[hr.u8]
    words: hr.In[hr.u64]


@hr.func
def word_at(text: Text, position: hr.u32) -> hr.u64:
    """The eight bytes from `position`, the first of them lowest."""
    shift = position % 8 * 8
    # Two shifts, because a single shift by 64 would wrap to 0.
    return text.words[position // 8] >> shift | text.words[position // 8 + 1] << 1 << (63 - shift)


@hr.func
def word_before(text: Text, position: hr.u32, end: hr.u32) -> hr.u64:
    """The same, with zeros for the bytes from `end` on."""
    word = word_at(text, position)
    return word if end - position >= 8 else word & ((hr.u64(1) << (end - position) * 8) - 1)
