"""A document and its arrays as one safetensors file, stamped with a version and a checksum."""

import hashlib
import json
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from symgraph.core.dtypes import Array
from symgraph.core.errors import StorageError
from symgraph.core.journal import without_collection
from symgraph.storage import migrations
from symgraph.storage.limits import require_within
from symgraph.storage.model import refusing_malformed
from symgraph.storage.temporary import FilePath, replace_file
from symgraph.storage.tensors import laid_out, read_tensors

VERSION = 2

# The stamp is the only metadata, so it has a fixed place: after the header's 8-byte length.
_MAGIC = b'{"__metadata__":{"symgraph":"'
_STAMP = re.compile(rb"version (\d{4}) (length (\d{20}) sha256 [0-9a-f]{64})")
_STAMP_START = 8 + len(_MAGIC)
_LONGEST_HEADER = 100_000_008  # safetensors' own limit, and the length before it


def _seal(length: int, checksum: str) -> str:
    return f"length {length:020} sha256 {checksum}"


_BLANK_SEAL = _seal(0, "0" * 64)
_SEAL_START = _STAMP_START + len("version 0000 ")
_SEAL_END = _SEAL_START + len(_BLANK_SEAL)


def _checksum(start: bytes, *rest: memoryview) -> str:
    digest = hashlib.sha256(start[:_SEAL_START] + start[_SEAL_END:])
    for view in rest:
        digest.update(view)
    return digest.hexdigest()


def write(path: FilePath, document: Any, arrays: Sequence[Array]) -> None:
    # safetensors reserves a key, so users' names stay out.
    tensors = {str(number): array for number, array in enumerate(arrays)}
    text = json.dumps(document, ensure_ascii=False, separators=(",", ":"))
    tensors["document"] = np.frombuffer(text.encode(errors="surrogatepass"), np.uint8)
    header, views = laid_out(tensors, {"symgraph": f"version {VERSION:04} {_BLANK_SEAL}"})
    require_within(len(header), _LONGEST_HEADER, "the list of arrays, in bytes,")
    seal = _seal(len(header) + sum(map(len, views)), _checksum(header, *views)).encode()
    replace_file(path, [header[:_SEAL_START], seal, header[_SEAL_END:], *views])


@without_collection
def read(path: FilePath) -> tuple[Any, list[Array]]:
    """Reads each byte once, straight into its array, so the checksum is of what was loaded."""
    with Path(path).open("rb") as file:
        start = file.read(_SEAL_END)
        _require_ours(start)  # before reading what may be a huge foreign file
        digest, length = hashlib.sha256(start[:_SEAL_START]), os.fstat(file.fileno()).st_size

        def fill(view: memoryview) -> None:
            digest.update(view[: file.readinto(view)])

        def require_whole() -> None:
            while rest := file.read(2**20):
                digest.update(rest)
            _require_whole(start, file.tell(), digest.hexdigest())

        try:
            with refusing_malformed():
                header_end = 8 + int.from_bytes(start[:8], "little")
                if not _SEAL_END <= header_end <= min(length, _LONGEST_HEADER):
                    raise ValueError("the header's length is impossible")
                header = bytearray(header_end - _SEAL_END)
                fill(memoryview(header))
                tensors = read_tensors(start[8:] + header, length - header_end, fill)
        except StorageError:
            require_whole()  # damage, or a newer format, is the better explanation
            raise
        require_whole()
    with refusing_malformed():
        text = str(tensors.pop("document").data, "utf-8", "surrogatepass")
        document = json.loads(text)
        migrations.upgrade(document, int(start[_STAMP_START:_SEAL_START].split()[1]))
        return document, [tensors[str(number)] for number in range(len(tensors))]


def _require_ours(start: bytes) -> None:
    if not start:
        raise StorageError("the file is truncated: it is empty")
    if len(start) <= 8 or not _MAGIC.startswith(start[8:_STAMP_START]):
        raise StorageError("it is not a symgraph model: only files from sd.save can be loaded")
    if len(start) < _SEAL_END:
        raise StorageError(f"the file is truncated: it ends after {len(start)} bytes")


def _require_whole(start: bytes, length: int, checksum: str) -> None:
    stamp = _STAMP.match(start, _STAMP_START)
    if stamp and length < int(stamp[3]) and not stamp[2].endswith(checksum.encode()):
        raise StorageError(
            f"the file is truncated: it has {length:,} of its {int(stamp[3]):,} bytes"
        )
    if not stamp or stamp[2].decode() != _seal(length, checksum):
        raise StorageError("the file was altered or damaged after saving: its checksum differs")
    if int(stamp[1]) > VERSION:
        raise StorageError(
            f"the file has format version {int(stamp[1])}, which is newer than the {VERSION} that "
            "this symgraph reads: upgrade symgraph"
        )
