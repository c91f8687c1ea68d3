"""TensorFlow's protocol buffers as Python values."""

import codecs
import math
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from io import BytesIO
from typing import Any

import numpy as np
from google.protobuf import message, text_format
from tensorboard.compat.proto.graph_pb2 import GraphDef
from tensorboard.compat.proto.types_pb2 import DT_BFLOAT16, DataType

from symgraph.core.dtypes import FLOAT16, Array, DType
from symgraph.core.errors import ModelError, SymgraphError, UnsupportedOperationError
from symgraph.interop.files import FilePath, read_model, require_modest

_MOST_REPEATED_ELEMENTS = 1 << 26

_WIDTHS = {1: 8, 5: 4}
"""The bytes of each kind of field that has a fixed width."""

# Each dtype, and the field that lists its values.
_TYPES = {
    "DT_BOOL": ("bool", "bool_val"),
    "DT_HALF": ("float16", "half_val"),
    "DT_BFLOAT16": ("float32", "half_val"),
    "DT_FLOAT": ("float32", "float_val"),
    "DT_DOUBLE": ("float64", "double_val"),
    "DT_INT8": ("int8", "int_val"),
    "DT_INT16": ("int16", "int_val"),
    "DT_INT32": ("int32", "int_val"),
    "DT_INT64": ("int64", "int64_val"),
    "DT_UINT8": ("uint8", "int_val"),
    "DT_UINT16": ("uint16", "int_val"),
    "DT_UINT32": ("uint32", "uint32_val"),
    "DT_UINT64": ("uint64", "uint64_val"),
}


def read_graph(path: FilePath) -> Any:
    data = read_model(path)
    try:
        if str(path).lower().endswith((".pbtxt", ".txt")) or data.startswith(codecs.BOM_UTF8):
            graph = text_format.Parse(data.decode("utf-8-sig"), GraphDef())
        else:
            graph = GraphDef.FromString(data)
    except (message.DecodeError, text_format.ParseError, UnicodeError, RecursionError) as error:
        raise ModelError(
            f"{path} is truncated, or is not a TensorFlow graph (binary, or UTF-8 text in a "
            f".pbtxt file): {str(error)[:200]}"
        ) from None
    if not graph.node or not all(node.name and node.op for node in graph.node):
        raise ModelError(f"{path} is not a TensorFlow graph: it has no nodes, or nameless ones")
    return graph


@contextmanager
def parsing(path: FilePath, what: str) -> Iterator[None]:
    """Around code that takes a file to be well formed."""
    try:
        yield
    except SymgraphError:
        raise
    except (message.DecodeError, LookupError, OverflowError, TypeError, ValueError) as error:
        raise ModelError(f"{path} is truncated, or is not {what}: {str(error)[:200]}") from None


def read_exactly(stream: BytesIO, count: int) -> bytes:
    if len(data := stream.read(count)) < count:
        raise ValueError("it ends too early")
    return data


def read_varint(stream: BytesIO) -> int:
    value = 0
    for shift in range(0, 70, 7):
        [byte] = read_exactly(stream, 1)
        value |= (byte & 127) << shift
        if byte < 128:
            return value
    raise ValueError("a number is too long")


def read_fields(data: bytes) -> Iterator[tuple[int, Any]]:
    """The numbers and raw values of a message's fields, where tensorboard has no class for it."""
    stream = BytesIO(data)
    while stream.tell() < len(data):
        number, kind = divmod(read_varint(stream), 8)
        if kind == 0:
            yield number, read_varint(stream)
        else:
            yield number, read_exactly(stream, read_varint(stream) if kind == 2 else _WIDTHS[kind])


def data_inputs(node: Any) -> list[str]:
    return [text for text in node.input if not text.startswith("^")]


def control_inputs(node: Any) -> list[str]:
    """The nodes that must run before this one, though it reads nothing from them."""
    return [source(text)[0] for text in node.input if text.startswith("^")]


def source(text: str) -> tuple[str, int]:
    """The node that an input names, and the position among that node's outputs."""
    text = text.removeprefix("^")
    match = re.fullmatch(r"(.*):([0-9]{1,9})", text)
    return (match[1], int(match[2])) if match else (text, 0)


def _type(code: int) -> tuple[str, str]:
    if (name := DataType.Name(code)) not in _TYPES:
        raise UnsupportedOperationError(f"the dtype {name} is not supported")
    return _TYPES[name]


def read_dtype(code: int) -> DType:
    return np.dtype(_type(code)[0])


def require_modest_constants(nodes: Iterable[Any]) -> None:
    """A constant may leave out values that repeat, so a few bytes can ask for gigabytes."""
    repeated = 0
    for node in nodes:
        for tensor in (value.tensor for value in node.attr.values() if value.HasField("tensor")):
            shape = [size.size for size in tensor.tensor_shape.dim]
            require_modest(shape, f"the constant {node.name!r}")
            if not tensor.tensor_content:
                repeated += max(0, math.prod(shape) - tensor.ByteSize())
            if repeated > _MOST_REPEATED_ELEMENTS:
                raise ModelError(
                    f"with {node.name!r}, the constants have more than "
                    f"{_MOST_REPEATED_ELEMENTS:,} elements that the file does not spell out"
                )


def read_raw(data: bytes, code: int, shape: list[int]) -> Array:
    dtype = read_dtype(code)
    layout = np.dtype("<u2") if code == DT_BFLOAT16 else dtype.newbyteorder("<")
    if len(data) != math.prod(shape) * layout.itemsize:
        raise ModelError(f"{len(data)} bytes do not make a {dtype} tensor of shape {shape}")
    values = np.frombuffer(data, layout)
    if code == DT_BFLOAT16:  # it is the upper half of a float32
        return (values.astype(np.uint32) << 16).view(dtype).reshape(shape)
    return values.astype(dtype).reshape(shape)


def read_tensor(tensor: Any) -> Array:
    dtype, shape = read_dtype(tensor.dtype), [size.size for size in tensor.tensor_shape.dim]
    count, is_bfloat16 = math.prod(shape), tensor.dtype == DT_BFLOAT16
    if content := tensor.tensor_content:
        return read_raw(content, tensor.dtype, shape)
    listed = getattr(tensor, _type(tensor.dtype)[1])
    if len(listed) > count and count:
        raise ModelError(f"{len(listed)} values do not fit in the shape {shape}")
    if not listed or not count:
        return np.zeros(shape, dtype)
    # 16-bit floats are listed as bit patterns, and the last value stands for all that follow.
    if is_bfloat16 or dtype == FLOAT16:
        values = read_raw(np.array(listed, "<u2").tobytes(), tensor.dtype, [len(listed)])
    else:
        values = np.array(listed, dtype)
    return np.pad(values, (0, count - len(values)), "edge").reshape(shape)


def read_attribute(value: Any) -> Any:
    """A shape is a list with None for an unknown size, or None if its rank is unknown."""
    match kind := value.WhichOneof("value"):
        case "s":
            return value.s.decode()
        case "type":
            return read_dtype(value.type)
        case "tensor":
            return read_tensor(value.tensor)
        case "shape":
            sizes = [None if size.size == -1 else size.size for size in value.shape.dim]
            return None if value.shape.unknown_rank else sizes
        case "list":
            return [*value.list.i, *value.list.f]
    return getattr(value, kind)
