"""Compresses a run of points to about a third, exactly.

Neighbouring points differ little, and mostly in one of their four 16-bit words. So the differences
are laid out word by word, which gives LZ4 long runs.
"""

import cramjam
import numpy as np

_WORDS = 4


def folded(points: bytes) -> bytes:
    whole = np.frombuffer(points, "<u8")
    steps = whole.copy()
    steps[1:] -= whole[:-1]
    return bytes(cramjam.lz4.compress_block(steps.view("<u2").reshape(-1, _WORDS).T.tobytes()))


def unfolded(content: bytes) -> bytes:
    rows = np.frombuffer(bytes(cramjam.lz4.decompress_block(content)), "<u2").reshape(_WORDS, -1)
    words = np.empty(rows.shape[::-1], "<u2")
    for place in range(_WORDS):  # NumPy's own transposition takes twice as long
        words[:, place] = rows[place]
    return words.view("<u8").cumsum().tobytes()
