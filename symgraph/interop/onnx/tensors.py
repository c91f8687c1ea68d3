"""ONNX's element types and stored tensors."""

import math
from pathlib import Path

import numpy as np
import onnx

from symgraph.core.dtypes import FLOAT32, SUPPORTED, Array, DType
from symgraph.core.errors import ModelError, UnsupportedOperationError
from symgraph.interop.files import require_modest

DTYPES: dict[int, DType] = {
    onnx.helper.np_dtype_to_tensor_dtype(dtype): dtype for dtype in SUPPORTED
} | {onnx.TensorProto.BFLOAT16: FLOAT32}


def dtype_of(code: int, what: str = "the element type") -> DType:
    if code not in DTYPES:
        names = {number: name for name, number in onnx.TensorProto.DataType.items()}
        raise UnsupportedOperationError(
            f"{what} is {names.get(code, code)}, which is not supported"
        )
    return DTYPES[code]


def read_tensor(tensor: onnx.TensorProto, model_file: Path | None) -> Array:
    what = f"the tensor {tensor.name!r}"
    dtype = dtype_of(tensor.data_type, f"the element type of {what}")
    require_modest(tensor.dims, what)
    try:
        if tensor.data_location == onnx.TensorProto.EXTERNAL:
            stored = onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type)
            return _external(tensor, stored, model_file, what).astype(dtype, copy=False)
        return onnx.numpy_helper.to_array(tensor).astype(dtype, copy=False)
    except ModelError:
        raise
    except (KeyError, OSError, OverflowError, TypeError, ValueError) as error:
        raise ModelError(f"the data of {what} is missing or damaged: {error}") from None


def read_sparse_tensor(tensor: onnx.SparseTensorProto, model_file: Path | None) -> Array:
    """As a dense array. Its indices are either flat positions or rows of coordinates."""
    what, shape = f"the sparse tensor {tensor.values.name!r}", tuple(tensor.dims)
    require_modest(shape, what)
    values = read_tensor(tensor.values, model_file)
    dense = np.zeros(shape, values.dtype)
    if values.size:
        indices = read_tensor(tensor.indices, model_file)
        bounds = shape if indices.ndim == 2 else (dense.size,)
        try:
            places = np.ravel_multi_index(tuple(indices.reshape(values.size, -1).T), bounds)
            dense.reshape(-1)[places] = values
        except (TypeError, ValueError):
            raise ModelError(f"the indices of {what} do not fit its values or shape") from None
    return dense


def _external(tensor: onnx.TensorProto, dtype: DType, model_file: Path | None, what: str) -> Array:
    if model_file is None:
        raise ModelError(f"{what} is in another file: pass the model's path, not the loaded model")
    entries = {entry.key: entry.value for entry in tensor.external_data}
    # In Hugging Face's cache, the model and its data are both links into one other folder.
    folders = [model_file.parent.resolve(), model_file.resolve().parent]
    files = [(folder / entries["location"]).resolve() for folder in folders]
    file, offset = next(filter(Path.exists, files), files[0]), int(entries.get("offset", 0))
    if not any(map(file.is_relative_to, folders)):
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
    flat = np.fromfile(file, dtype.newbyteorder("<"), count, offset=offset)
    return flat.reshape(tuple(tensor.dims))
