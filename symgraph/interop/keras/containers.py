"""The three kinds of file. Each gives a config, its writer's version and arrays by name."""

import io
import json
import math
import struct
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Literal, NamedTuple

import h5py
import numpy as np

from symgraph.core.dtypes import Array
from symgraph.core.errors import ModelError, SymgraphError, UnsupportedOperationError
from symgraph.interop.files import file_within, read_model, require_modest

_HDF5 = b"\x89HDF\r\n\x1a\n"
_HEAP = b"GCOL\x01\0\0\0"
_MOST_CONFIG_BYTES = 1 << 26
# Unpacked data may be this large, or else this many times the size of its file.
_FREE_BYTES, _MOST_EXPANSION = 1 << 28, 100
_MANIFEST_DTYPES = ("float32", "float16", "int32", "uint8", "uint16", "bool")


class Stored(NamedTuple):
    shape: tuple[int, ...]
    read: Callable[[], Array]


@dataclass
class Container:
    kind: Literal["keras", "h5", "tfjs"]
    config: Any
    version: str
    arrays: dict[str, Stored]
    listed: dict[str, list[str]] = field(default_factory=dict)
    """In an `.h5` file, the keys of each outermost layer's arrays, in order."""


@contextmanager
def reading(what: str) -> Iterator[None]:
    """Readers take a file to be well formed, rather than checking each field."""
    try:
        yield
    except SymgraphError:
        raise
    except (
        *(ArithmeticError, AttributeError, LookupError, TypeError, ValueError),
        *(EOFError, OSError, RuntimeError, struct.error, zipfile.BadZipFile, zlib.error),
    ) as error:
        raise ModelError(f"{what} is truncated or damaged: {error!r}") from error


def read_container(path: Path) -> Container:
    """By the file's content, since a name often has the wrong extension."""
    if (path / "model.json").is_file():
        path /= "model.json"
    if path.name.startswith("saved_model.pb") or (path / "saved_model.pb").exists():
        raise ModelError(f"{path} is a TensorFlow SavedModel: use import_tensorflow")
    data = read_model(path)
    with reading(str(path)):
        if data.startswith(b"PK"):
            return _archive(data, path)
        if data.startswith(_HDF5):
            return _legacy(data, path)
        if data[:1024].lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n").startswith(b"{"):
            return _layers_model(_document(data), path)
    raise ModelError(f"{path} is not a .keras file, an .h5 file or TensorFlow.js's model.json")


def _document(text: bytes | str) -> Any:
    _require_config_size(len(text))
    return json.loads(text)


def _require_config_size(size: int) -> None:
    if size > _MOST_CONFIG_BYTES:
        raise ModelError(f"the config has {size:,} bytes, past the limit of {_MOST_CONFIG_BYTES:,}")


def _require_unpackable(size: int, packed: int) -> None:
    if size > (most := max(_FREE_BYTES, _MOST_EXPANSION * packed)):
        raise ModelError(
            f"{packed:,} bytes of weights unpack to {size:,}, past the limit of {most:,}"
        )


def _archive(data: bytes, path: Path) -> Container:
    archive, names = (
        zipfile.ZipFile(io.BytesIO(data)),
        ("config.json", "metadata.json", "model.weights.h5"),
    )
    if missing := [name for name in names if name not in archive.namelist()]:
        raise ModelError(f"{path} is a zip file, but no Keras model: it lacks {', '.join(missing)}")
    members = [*map(archive.getinfo, names)]
    _require_config_size(members[0].file_size + members[1].file_size)
    _require_unpackable(members[2].file_size, len(data))
    # The other methods unpack without bound, whatever size is asked for.
    if any(m.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for m in members):
        raise UnsupportedOperationError(f"{path} is compressed by another method than deflate")
    config, metadata, weights = (archive.open(m).read(m.file_size) for m in members)
    arrays = {}
    for key, stored in _datasets(h5py.File(io.BytesIO(weights)), len(data)).items():
        # Keras 2 wrote private names as they are, and on Windows with backslashes.
        key = "/".join(part.lstrip("_") for part in key.replace("\\", "/").split("/"))
        key = key.replace("layer_checkpoint_dependencies/", "layers/")
        if key.startswith("layers/") and "/seed_generator/" not in key:
            arrays[key] = stored
    return Container("keras", _document(config), _document(metadata)["keras_version"], arrays)


def _datasets(file: h5py.File, packed: int) -> dict[str, Stored]:
    """All of a file's arrays, still unread. No link that could leave the file is followed."""
    links: list[tuple[bytes, int]] = []
    file.id.links.visit(lambda name, link: links.append((name, link.type)), info=True)
    arrays, size = {}, 0
    for name, link_type in links:
        key = name.decode()
        if link_type != h5py.h5l.TYPE_HARD:
            raise ModelError(f"{key!r} is an HDF5 link, which could lead outside the file")
        if isinstance(dataset := file[name], h5py.Dataset):
            if dataset.external or dataset.is_virtual:
                raise ModelError(f"{key!r} keeps its data outside the file")
            require_modest(dataset.shape, f"the weight {key!r}")
            size += max(dataset.size, math.prod(dataset.chunks or ())) * dataset.dtype.itemsize
            arrays[key] = Stored(dataset.shape, partial(_read_dataset, dataset))
    _require_unpackable(size, packed)
    return arrays


def _read_dataset(dataset: h5py.Dataset) -> Array:
    if dataset.dtype.kind not in "fiub":
        raise UnsupportedOperationError(f"{dataset.name!r} has the dtype {dataset.dtype}")
    # HDF5 would give zeros for an array that was never written.
    if dataset.size and not dataset.id.get_storage_size():
        raise ModelError(f"{dataset.name!r} has no data")
    return np.asarray(dataset[()])


def _text(value: Any) -> str:
    return value.decode() if isinstance(value, bytes) else str(value)


def _require_sound_heaps(data: bytes) -> None:
    """HDF5 keeps text in heaps, and loops for ever over one whose entry has no length."""
    end = 0
    while (start := data.find(_HEAP, end)) >= 0:
        place = start + 16
        end = max(place, start + struct.unpack_from("<Q", data, start + 8)[0])
        while place + 16 <= end:
            index, size = struct.unpack_from("<H6xQ", data, place)
            # Entry 0 is the free space, whose size counts its header.
            length = 16 + -(-size // 8) * 8 if index else size
            if not 0 < length <= end - place:
                raise ValueError(f"the heap at byte {start} has an entry of {length} bytes")
            place += length


def _legacy(data: bytes, path: Path) -> Container:
    _require_sound_heaps(data)
    file = h5py.File(io.BytesIO(data))
    arrays = _datasets(file, len(data))
    if "model_config" not in file.attrs:
        raise ModelError(
            f"{path} has no model's config, so it may hold only weights: "
            "write it with model.save, not save_weights"
        )
    listed, groups = {}, file["model_weights"]
    for layer in _names(groups, "layer_names"):
        names = _names(groups[layer], "weight_names")
        listed[layer] = [f"model_weights/{layer}/{name}" for name in names]
    arrays = {key: arrays[key] for keys in listed.values() for key in keys}
    version = _text(file.attrs.get("keras_version", "2"))
    return Container("h5", _document(_text(file.attrs["model_config"])), version, arrays, listed)


def _names(group: h5py.Group, attribute: str) -> list[str]:
    """A long list is split over numbered attributes."""
    names, index = list(group.attrs.get(attribute, [])), 0
    while f"{attribute}{index}" in group.attrs:
        names += list(group.attrs[f"{attribute}{index}"])
        index += 1
    return [*map(_text, names)]


def _layers_model(document: Any, path: Path) -> Container:
    if document.get("format") == "graph-model":
        raise UnsupportedOperationError(
            f"{path} is a TensorFlow.js graph model, and only layers models can be imported"
        )
    if "modelTopology" not in document:
        raise ModelError(f"{path} is JSON, but no TensorFlow.js model: it has no modelTopology")
    topology, arrays, seen = document["modelTopology"], {}, set[Path]()
    for group in document.get("weightsManifest", []):
        data = b"".join(_shard(path, name, seen) for name in group["paths"])
        start = 0
        for entry in group["weights"]:
            name, shape, packing = entry["name"], tuple(entry["shape"]), entry.get("quantization")
            dtype = (packing or entry)["dtype"]
            if dtype not in _MANIFEST_DTYPES:
                raise UnsupportedOperationError(f"the weight {name!r} has the dtype {dtype!r}")
            require_modest(shape, f"the weight {name!r}")
            end = start + math.prod(shape) * np.dtype(dtype).itemsize
            if end > len(data):
                raise ModelError(f"{group['paths']} are truncated: they end before {name!r} does")
            if name in arrays:
                raise ModelError(f"the manifest lists the weight {name!r} twice")
            raw = np.frombuffer(memoryview(data)[start:end], np.dtype(dtype).newbyteorder("<"))
            arrays[name] = Stored(shape, partial(_unpacked, raw.reshape(shape), packing))
            start = end
        if start != len(data):
            raise ModelError(f"{group['paths']} have {len(data):,} bytes, not the listed {start:,}")
    version = str(topology.get("keras_version", "2"))
    return Container("tfjs", topology.get("model_config", topology), version, arrays)


def _shard(model: Path, name: str, seen: set[Path]) -> bytes:
    file = file_within(model.parent, name).resolve()
    if file in seen:
        raise ModelError(f"the manifest lists the file {name!r} twice")
    seen.add(file)
    return read_model(file) if file.stat().st_size else b""


def _unpacked(raw: Array, packing: Any) -> Array:
    if not packing or raw.dtype.kind == "f":
        return raw
    return np.asarray(raw * float(packing["scale"]) + float(packing["min"]))
