"""A document and its arrays as one safetensors file, stamped with a version and a checksum."""

from __future__ import annotations

import hashlib
import json
import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from symgraph.core.dtypes import Array
from symgraph.core.errors import StorageError
from symgraph.core.journal import collection_paused
from symgraph.storage.model import refusing_malformed

FilePath: TypeAlias = str | os.PathLike[str]

VERSION = 1

# The stamp is the only metadata, so it has a fixed place: after the header's 8-byte length.
_MAGIC = b'{"__metadata__":{"symgraph":"'
_STAMP = re.compile(rb"version (\d{4}) (length (\d{20}) sha256 [0-9a-f]{64})")
_STAMP_START = 8 + len(_MAGIC)


def _seal(length: int, checksum: str) -> str:
    return f"length {length:020} sha256 {checksum}"


_BLANK_SEAL = _seal(0, "0" * 64)
_SEAL_START = _STAMP_START + len("version 0000 ")
_SEAL_END = _SEAL_START + len(_BLANK_SEAL)


def _checksum(content: bytes) -> str:
    digest = hashlib.sha256(content[:_SEAL_START])
    digest.update(memoryview(content)[_SEAL_END:])
    return digest.hexdigest()


def write(path: FilePath, document: Any, arrays: Sequence[Array]) -> None:
    from safetensors.numpy import save

    # safetensors scrambles any other memory order, and reserves a key, so users' names stay out.
    tensors = {str(number): np.asarray(array, order="C") for number, array in enumerate(arrays)}
    text = json.dumps(document, ensure_ascii=False, separators=(",", ":"))
    tensors["document"] = np.frombuffer(text.encode(errors="surrogatepass"), np.uint8)
    content = save(tensors, {"symgraph": f"version {VERSION:04} {_BLANK_SEAL}"})
    if not content.startswith(_MAGIC, 8):
        raise StorageError("this release of safetensors lays its header out in an unknown way")
    seal = _seal(len(content), _checksum(content)).encode()
    replace_file(path, [content[:_SEAL_START], seal, memoryview(content)[_SEAL_END:]])


def replace_file(path: FilePath, parts: Sequence[bytes | memoryview]) -> None:
    """Whenever this stops, `path` holds either all that it held, or all of the parts."""
    target = Path(os.path.realpath(path))  # a link keeps pointing at the model
    if target.exists() and not target.is_file():
        raise StorageError("it is a folder or a device: give the path of a file")
    temporary = target.with_name(f".symgraph-{os.urandom(8).hex()}.tmp")
    try:
        with temporary.open("xb") as file:
            if target.exists():
                shutil.copymode(target, temporary)
            file.writelines(parts)
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary, target)
    except OSError as error:
        error.filename = os.fspath(path)
        raise
    finally:
        temporary.unlink(missing_ok=True)


def read(path: FilePath) -> tuple[Any, list[Array]]:
    from safetensors.numpy import load

    with Path(path).open("rb", buffering=0) as file:
        _require_ours(file.read(_SEAL_END))  # before reading what may be a huge foreign file
        file.seek(0)
        content = file.read()
    _require_whole(content)
    with refusing_malformed(), collection_paused():
        tensors = load(content)
        text = tensors.pop("document").tobytes().decode(errors="surrogatepass")
        return json.loads(text), [tensors[str(number)] for number in range(len(tensors))]


def _require_ours(start: bytes) -> None:
    if not start:
        raise StorageError("the file is truncated: it is empty")
    if len(start) <= 8 or not _MAGIC.startswith(start[8:_STAMP_START]):
        raise StorageError("it is not a symgraph model: only files from sd.save can be loaded")
    if len(start) < _SEAL_END:
        raise StorageError(f"the file is truncated: it ends after {len(start)} bytes")


def _require_whole(content: bytes) -> None:
    stamp, checksum = _STAMP.match(content, _STAMP_START), _checksum(content)
    if stamp and len(content) < int(stamp[3]) and not stamp[2].endswith(checksum.encode()):
        raise StorageError(
            f"the file is truncated: it has {len(content):,} of its {int(stamp[3]):,} bytes"
        )
    if not stamp or stamp[2].decode() != _seal(len(content), checksum):
        raise StorageError("the file was altered or damaged after saving: its checksum differs")
    if int(stamp[1]) > VERSION:
        raise StorageError(
            f"the file has format version {int(stamp[1])}, which is newer than the {VERSION} that "
            "this symgraph reads: upgrade symgraph"
        )
