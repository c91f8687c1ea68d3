"""ONNX's element types and stored tensors."""

from __future__ import annotations

import math
from pathlib import Path

import numpy as np
import onnx

from symgraph.core.dtypes import SUPPORTED, Array, DType
from symgraph.core.errors import ModelError, UnsupportedOperationError
from symgraph.interop.files import require_modest

DTYPES: dict[int, DType] = {
    onnx.helper.np_dtype_to_tensor_dtype(dtype): dtype for dtype in SUPPORTED
}


def dtype_of(code: int, what: str = "the element type") -> DType:
    if code not in DTYPES:
        names = {number: name for name, number in onnx.TensorProto.DataType.items()}
        raise UnsupportedOperationError(
            f"{what} is {names.get(code, code)}, which is not supported"
        )
    return DTYPES[code]


def read_tensor(tensor: onnx.TensorProto, folder: Path | None) -> Array:
    what = f"the tensor {tensor.name!r}"
    dtype = dtype_of(tensor.data_type, f"the element type of {what}")
    require_modest(tensor.dims, what)
    try:
        if tensor.data_location == onnx.TensorProto.EXTERNAL:
            return _external(tensor, dtype, folder, what)
        return onnx.numpy_helper.to_array(tensor)
    except ModelError:
        raise
    except (KeyError, OSError, OverflowError, TypeError, ValueError) as error:
        raise ModelError(f"the data of {what} is missing or damaged: {error}") from None


def _external(tensor: onnx.TensorProto, dtype: DType, folder: Path | None, what: str) -> Array:
    if folder is None:
        raise ModelError(f"{what} is in another file: pass the model's path, not the loaded model")
    entries = {entry.key: entry.value for entry in tensor.external_data}
    file, offset = (folder / entries["location"]).resolve(), int(entries.get("offset", 0))
    if not file.is_relative_to(folder.resolve()):
        raise ModelError(
            f"{what} names {entries['location']!r}, which is outside the model's folder"
        )
    count = math.prod(tensor.dims)
    size = count * dtype.itemsize
    if (
        not file.is_file()
        or not 0 <= offset <= file.stat().st_size - size
        or int(entries.get("length", size)) != size
    ):
        raise ModelError(f"the data of {what} is missing from {file}, or truncated")
    return np.fromfile(file, dtype.newbyteorder("<"), count, offset=offset).reshape(
        tuple(tensor.dims)
    )
