"""A stored frame is one JPEG. A clip is its frames end to end, which is Motion JPEG."""

import io

import numpy as np
from PIL import Image

from tivgan.shards.source import Frame

QUALITY = 90


def encode_frame(frame: Frame) -> bytes:
    buffer = io.BytesIO()
    # Colour at full resolution: frames this small have no detail to spare.
    Image.fromarray(frame).save(buffer, "JPEG", quality=QUALITY, subsampling=0)
    return buffer.getvalue()


def decode_frame(data: bytes, size: int) -> Frame:
    """`size` is the stored size, or that divided by a power of two."""
    image = Image.open(io.BytesIO(data), formats=["JPEG"])
    if image.width != size:
        image.draft("RGB", (size, size))  # The decoder itself reduces by 2, 4 or 8, and skips that much work.
    return np.asarray(image)
