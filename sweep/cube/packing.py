"""Many small arrays as one run of bytes: a line of JSON that lists them, and then their values.

NumPy's own archive takes ten times as long, which a driver with many workers cannot spare.
"""

import json
from typing import Any

import numpy as np


def pack(arrays: dict[str, Any]) -> bytes:
    listed = {name: [array.dtype.str, array.shape] for name, array in arrays.items()}
    values = (array.tobytes() for array in arrays.values())
    return b"".join([json.dumps(listed).encode(), b"\n", *values])


def unpack(packed: bytes) -> dict[str, Any]:
    arrays, start = {}, packed.index(b"\n") + 1
    for name, (dtype, shape) in json.loads(packed[:start]).items():
        values = np.frombuffer(packed, dtype, int(np.prod(shape)), start)
        arrays[name] = values.reshape(shape).copy()
        start += values.nbytes
    return arrays
