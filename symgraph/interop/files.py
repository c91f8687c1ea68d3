"""Reading a model's file, and saying what it is when it is not one."""

import math
import os
from collections.abc import Iterable
from pathlib import Path
from typing import TypeAlias

from symgraph.core.errors import ModelError

FilePath: TypeAlias = str | os.PathLike[str]

MOST_ELEMENTS = 1 << 30
"""In any one tensor. A few bytes of a file can declare a tensor of any size."""


def read_model(path: FilePath) -> bytes:
    file = Path(path)
    if file.is_dir():
        is_saved_model = any(file.glob("saved_model.pb*"))
        raise ModelError(
            f"{file} is a TensorFlow SavedModel: use import_tensorflow"
            if is_saved_model
            else f"{file} is a folder, not a model file"
        )
    data = file.read_bytes()
    if data.startswith(b"version https://git-lfs"):
        raise ModelError(f"{file} is a Git LFS pointer, not the model: run `git lfs pull`")
    if not data:
        raise ModelError(f"{file} is empty")
    return data


def file_within(folder: Path, name: str) -> Path:
    """A file of a model that is a folder. No link may lead out of the folder.

    Hugging Face's cache keeps a model's files in `blobs`, and links to them from `snapshots`.
    """
    file, root = folder / name, folder.resolve()
    caches = (parent.with_name("blobs") for parent in root.parents if parent.name == "snapshots")
    if not file.is_file():
        raise ModelError(f"{folder} is not a whole model: it has no file {name}")
    if not any(map(file.resolve().is_relative_to, (root, *caches))):
        raise ModelError(f"{file} is a link to a file outside the model's folder")
    return file


def require_modest(shape: Iterable[object], what: str) -> None:
    sizes = [size for size in shape if isinstance(size, int)]
    if min(sizes, default=0) < 0:
        raise ModelError(f"{what} declares the negative size {min(sizes)}")
    if (count := math.prod(size or 1 for size in sizes)) > MOST_ELEMENTS:
        raise ModelError(f"{what} has {count:,} elements, past the limit of {MOST_ELEMENTS:,}")
