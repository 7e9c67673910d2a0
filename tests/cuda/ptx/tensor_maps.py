"""Encodes tensor maps for copies.h, and refuses what `cuTensorMapEncodeTiled` refuses."""

import struct

_LAYOUT = struct.Struct("=Q5q5q5III12x")
_MOST_DIMENSIONS = 5


def encode(tensor_map, buffer_address, sizes):
    start = buffer_address + tensor_map.offset.evaluate(sizes)
    shape = [x.evaluate(sizes) for x in tensor_map.shape]
    strides = [x.evaluate(sizes) for x in tensor_map.strides]
    box, size, swizzle = tensor_map.box, tensor_map.element_bytes, tensor_map.swizzle_bytes
    if not all(shape):  # as our launchers do; using this map is a fault
        return bytes(_LAYOUT.size)
    rules = {
        "rank": len(shape) == len(box) == len(strides) + 1 <= _MOST_DIMENSIONS,
        "element": size in (1, 2, 4, 8),
        "address": start % 16 == 0,
        "shape": all(0 < x <= 2**32 for x in shape),
        "strides": all(0 <= x < 2**40 and x % 16 == 0 for x in strides),
        "box": all(0 < x <= 256 for x in box) and box[0] * size % 16 == 0,
        # The driver allows a narrower box, whose padded lines are not emulated.
        "swizzle": swizzle in (0, 32, 64, 128) and swizzle in (0, box[0] * size),
    }
    if broken := [name for name, holds in rules.items() if not holds]:
        raise ValueError(f"illegal {', '.join(broken)} in {tensor_map}")
    ones = [1] * (_MOST_DIMENSIONS - len(shape))
    fields = [*shape, *ones, size, *strides, *ones, *box, *ones]
    return _LAYOUT.pack(start, *fields, len(shape), swizzle)
