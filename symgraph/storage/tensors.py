"""The safetensors layout, read and written one array at a time.

The safetensors library builds or maps the whole file, and aborts the process if memory runs out.
"""

import json
import math
from collections.abc import Callable, Mapping

import numpy as np

from symgraph.core.dtypes import Array, as_dtype
from symgraph.storage.limits import expect, natural

# In the order of the file. The widest come first, so that every array is aligned.
_DTYPES = {
    "U64": "<u8",
    "I64": "<i8",
    "F64": "<f8",
    "F32": "<f4",
    "U32": "<u4",
    "I32": "<i4",
    "F16": "<f2",
    "U16": "<u2",
    "I16": "<i2",
    "I8": "|i1",
    "U8": "|u1",
    "BOOL": "|b1",
}
_NAMES = {as_dtype(code): name for name, code in _DTYPES.items()}
_METADATA = "__metadata__"


def _bytes_of(array: Array) -> memoryview:
    return array.reshape(-1).view(np.uint8).data


def laid_out(
    tensors: Mapping[str, Array], metadata: dict[str, str]
) -> tuple[bytes, list[memoryview]]:
    """A file's header, and the views of the arrays that follow it."""
    entries: dict[str, object] = {_METADATA: metadata}
    order, views, end = list(_NAMES), [], 0
    for key in sorted(tensors, key=lambda key: (order.index(tensors[key].dtype), key)):
        array = tensors[key]
        name, start, end = _NAMES[array.dtype], end, end + array.nbytes
        entries[key] = {"dtype": name, "shape": array.shape, "data_offsets": [start, end]}
        views.append(_bytes_of(np.asarray(array, _DTYPES[name], order="C")))
    text = json.dumps(entries, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    return len(text).to_bytes(8, "little") + text, views


def read_tensors(header: bytes, size: int, fill: Callable[[memoryview], None]) -> dict[str, Array]:
    """The arrays that a JSON header lists. `fill` reads on through the `size` bytes after it."""
    entries = expect(json.loads(header), dict)
    del entries[_METADATA]
    tensors, end = {}, 0
    for key, entry in sorted(entries.items(), key=lambda item: item[1]["data_offsets"]):
        dtype, shape = np.dtype(_DTYPES[entry["dtype"]]), [*map(natural, entry["shape"])]
        start, end = end, end + math.prod(shape) * dtype.itemsize
        if entry["data_offsets"] != [start, end] or end > size:
            raise ValueError(f"the tensor {key!r} is not where the header says")
        array = np.empty(shape, dtype)
        fill(_bytes_of(array))
        tensors[key] = array.astype(as_dtype(dtype), copy=False)
    if end != size:
        raise ValueError("some bytes belong to no tensor")
    return tensors
