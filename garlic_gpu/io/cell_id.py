"""DD4hep's cellID encodings, such as `system:5,side:-2,layer:9,x:32:-16,y:-16`."""

import re
from dataclasses import dataclass

import numpy as np

from garlic_gpu.errors import InputError

_FIELD = re.compile(r"\s*([^\s:]+)\s*(?::\s*([0-9]{1,2})\s*)?:\s*(-?)([0-9]{1,2})\s*")


@dataclass(frozen=True)
class BitField:
    offset: int
    width: int
    signed: bool

    def decode(self, cell_ids: np.ndarray) -> np.ndarray:
        # Shifting the field to the top and back drops the other bits, and spreads the sign of a signed one.
        top = cell_ids.astype(np.uint64, copy=False) << np.uint64(64 - self.offset - self.width)
        return ((top.view(np.int64) if self.signed else top) >> (64 - self.width)).view(np.int64)


def parse_encoding(encoding: str) -> dict[str, BitField]:
    """Fields are `name:width`, which follows the one before, or `name:offset:width`. A negative width is signed."""
    fields: dict[str, BitField] = {}
    offset = used = 0
    for text in filter(str.strip, encoding.split(",")):
        if not (match := _FIELD.fullmatch(text)):
            raise InputError(f"cellID encoding {encoding!r}: {text!r} is neither name:width nor name:offset:width")
        name, start, sign, digits = match.groups()
        offset, width = int(start or offset), int(digits)
        bits = ((1 << width) - 1) << offset
        if width == 0 or offset + width > 64 or bits & used or name in fields:
            raise InputError(f"cellID encoding {encoding!r}: {text!r} is empty, repeated, overlaps or passes bit 63")
        fields[name] = BitField(offset, width, bool(sign))
        offset, used = offset + width, used | bits
    return fields
