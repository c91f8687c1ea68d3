"""A checkpoint: an index, which is a sorted table in LevelDB's layout, and files of raw values."""

from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from typing import Any

import google_crc32c
from tensorboard.compat.proto.tensor_shape_pb2 import TensorShapeProto

from symgraph.core.dtypes import Array
from symgraph.core.errors import ModelError, UnsupportedOperationError
from symgraph.interop.files import file_within, read_model, require_modest
from symgraph.interop.tensorflow import protos
from symgraph.interop.tensorflow.protos import read_exactly, read_fields, read_varint

_MAGIC = (0xDB4775248B80FB57).to_bytes(8, "little")
_FOOTER_BYTES = 48
_LONGEST_KEY = 4096

# The field numbers of the header, and of an entry.
_FILE_COUNT, _IS_BIG_ENDIAN = 1, 2
_DTYPE, _SHAPE, _FILE, _OFFSET, _SIZE, _CHECKSUM, _SLICES = range(1, 8)


class Checkpoint:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.index = file_within(folder, "variables/variables.index")
        with protos.parsing(self.index, "a checkpoint's index"):
            self.entries = dict(_table(read_model(self.index)))
            header = dict(read_fields(self.entries[b""]))
            self.file_count = int(header.get(_FILE_COUNT, 0))
        if header.get(_IS_BIG_ENDIAN):
            raise UnsupportedOperationError(f"{self.index} is big-endian, which is not supported")
        # Entries that overlap could make a small file fill any amount of memory.
        self._taken: dict[Path, int] = {}

    def tensor(self, key: str) -> Array:
        with protos.parsing(self.index, "a checkpoint's index"):
            entry = self._entry(key)
            shape = [size.size for size in TensorShapeProto.FromString(entry.get(_SHAPE, b"")).dim]
            require_modest(shape, f"the variable {key!r}")
            data = self._bytes(key, entry)
            self._verify(key, entry, data)
            return protos.read_raw(data, entry.get(_DTYPE, 0), shape)

    def string(self, key: str) -> bytes:
        with protos.parsing(self.index, "a checkpoint's index"):
            entry = self._entry(key)
            stream = BytesIO(self._bytes(key, entry))
            length, rest = read_varint(stream), stream.read()
            # The checksum takes the length as four bytes. The length's own checksum follows it.
            self._verify(key, entry, (length % 2**32).to_bytes(4, "little") + rest)
            return rest[4:]

    def _entry(self, key: str) -> dict[int, Any]:
        if key.encode() not in self.entries:
            raise ModelError(f"{self.index} has no entry {key!r}: it may be another model's")
        entry = dict(read_fields(self.entries[key.encode()]))
        if _SLICES in entry:
            raise UnsupportedOperationError(f"the variable {key!r} is partitioned")
        return entry

    def _file(self, entry: dict[int, Any]) -> Path:
        name = f"variables/variables.data-{entry.get(_FILE, 0):05}-of-{self.file_count:05}"
        return file_within(self.folder, name)

    def _bytes(self, key: str, entry: dict[int, Any]) -> bytes:
        file, offset, size = self._file(entry), entry.get(_OFFSET, 0), entry.get(_SIZE, 0)
        self._taken[file] = self._taken.get(file, 0) + size
        if max(offset + size, self._taken[file]) > file.stat().st_size:
            raise ModelError(
                f"{file} is too short to hold {key!r}: it is truncated, or a Git LFS pointer"
            )
        with file.open("rb") as stream:
            stream.seek(offset)
            return stream.read(size)

    def _verify(self, key: str, entry: dict[int, Any], data: bytes) -> None:
        if _checksum(data) != entry.get(_CHECKSUM, bytes(4)):
            raise ModelError(f"{self._file(entry)} is damaged: the checksum of {key!r} is wrong")


def _checksum(data: bytes) -> bytes:
    """CRC-32C, rotated and offset as LevelDB stores it."""
    value: int = google_crc32c.value(data)
    return (((value >> 15 | value << 17) + 0xA282EAD8) % 2**32).to_bytes(4, "little")


def _table(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    if not data.endswith(_MAGIC):
        raise ValueError("its end is missing")
    footer = BytesIO(data[-_FOOTER_BYTES:])
    *_, offset, size = (read_varint(footer) for _ in range(4))
    end = 0
    for _, handle in _block(data, offset, size):
        stream = BytesIO(handle)
        offset, size = read_varint(stream), read_varint(stream)
        if offset < end:
            raise ValueError("its blocks overlap")
        end = offset + size
        yield from _block(data, offset, size)


def _block(data: bytes, offset: int, size: int) -> Iterator[tuple[bytes, bytes]]:
    end = offset + size
    if _checksum(data[offset : end + 1]) != data[end + 1 : end + 5]:
        raise ValueError("a checksum is wrong")
    if data[end]:
        raise UnsupportedOperationError("a compressed checkpoint index is not supported")
    # The block ends with offsets for searching it, and their count.
    length = size - 4 * (int.from_bytes(data[end - 4 : end], "little") + 1)
    stream, key = BytesIO(data[offset:end]), b""
    while stream.tell() < length:
        shared, added, value_size = (read_varint(stream) for _ in range(3))
        key = key[:shared] + read_exactly(stream, added)
        if len(key) > _LONGEST_KEY:
            raise ValueError(f"a key has over {_LONGEST_KEY} bytes")
        yield key, read_exactly(stream, value_size)
