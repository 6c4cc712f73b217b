"""Small PNG images of every colour type, with room for an optimiser to improve them."""

import struct
import zlib
from pathlib import Path

_SIDE = 16
_PALETTE = 3
# For each colour type, its channels and the bit depths that are written.
_FORMATS = {0: (1, (2, 8, 16)), 2: (3, (8, 16)), _PALETTE: (1, (4, 8)), 4: (2, (8,)), 6: (4, (8, 16))}


def write_images(folder: Path) -> None:
    """As `images/TYPE-DEPTH.png`."""
    (folder / "images").mkdir()
    for colour_type, (channels, depths) in _FORMATS.items():
        for depth in depths:
            (folder / "images" / f"{colour_type}-{depth}.png").write_bytes(_image(colour_type, channels, depth))


def _image(colour_type: int, channels: int, depth: int) -> bytes:
    width = _SIDE * channels * depth // 8
    rows = b"".join(b"\0" + bytes(17 * ((row + at // 3) % 16) for at in range(width)) for row in range(_SIDE))
    palette = [(b"PLTE", bytes(at * 7 % 256 for at in range(3 << min(depth, 8)))), (b"tRNS", b"\0\x80")]
    chunks = [
        (b"IHDR", struct.pack(">IIBBBBB", _SIDE, _SIDE, depth, colour_type, 0, 0, 0)),
        (b"iCCP", b"mill\0\0" + zlib.compress(bytes(200), 0)),
        *(palette if colour_type == _PALETTE else ()),
        (b"tEXt", b"Comment\0flour"),
        (b"IDAT", zlib.compress(rows, 1)),
        (b"IEND", b""),
    ]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data)) for name, data in chunks
    )
