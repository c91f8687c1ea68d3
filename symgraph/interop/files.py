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
    if file.is_dir() or file.name.startswith("saved_model.pb"):
        is_saved_model = any((file if file.is_dir() else file.parent).glob("saved_model.pb*"))
        raise ModelError(
            f"{file} is a TensorFlow SavedModel, whose weights are not in its graph: freeze it "
            "with convert_variables_to_constants_v2, or convert it to ONNX"
            if is_saved_model
            else f"{file} is a folder, not a model file"
        )
    data = file.read_bytes()
    if data.startswith(b"version https://git-lfs"):
        raise ModelError(f"{file} is a Git LFS pointer, not the model: run `git lfs pull`")
    if not data:
        raise ModelError(f"{file} is empty")
    return data


def require_modest(shape: Iterable[object], what: str) -> None:
    sizes = [size for size in shape if isinstance(size, int)]
    if min(sizes, default=0) < 0:
        raise ModelError(f"{what} declares the negative size {min(sizes)}")
    if (count := math.prod(size or 1 for size in sizes)) > MOST_ELEMENTS:
        raise ModelError(f"{what} has {count:,} elements, past the limit of {MOST_ELEMENTS:,}")
