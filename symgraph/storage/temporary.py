"""Replacing a file atomically, through a hidden one that is cleared away if its writer dies.

A writer locks its hidden file, and the system releases the lock however the process ends. Windows
needs no lock, since an open file there can be neither deleted nor renamed.
"""

import os
import shutil
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeAlias

from symgraph.core.errors import StorageError

if sys.platform != "win32":
    import fcntl

FilePath: TypeAlias = str | os.PathLike[str]

_RANDOM_BYTES = 8
_NAME = ".symgraph-{}.tmp"


def replace_file(path: FilePath, parts: Sequence[bytes | memoryview]) -> None:
    """Whenever this stops, `path` holds either all that it held, or all of the parts."""
    target = Path(os.path.realpath(path))  # a link keeps pointing at the model
    if target.exists() and not target.is_file():
        raise StorageError("it is a folder or a device: give the path of a file")
    try:
        _remove_abandoned(target.parent)
        while not _try_to_replace(target, parts):
            pass
    except OSError as error:
        error.filename = os.fspath(path)
        raise


def _remove_abandoned(folder: Path) -> None:
    for path in folder.glob(_NAME.format("[0-9a-f]" * 2 * _RANDOM_BYTES)):
        with suppress(OSError):  # it is in use, gone, or another user's
            if sys.platform == "win32":
                path.unlink()
            elif path.is_file():
                with path.open("rb") as file:
                    fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                    path.unlink()


def _try_to_replace(target: Path, parts: Sequence[bytes | memoryview]) -> bool:
    """False if another save removed the hidden file before it was locked."""
    path = target.with_name(_NAME.format(os.urandom(_RANDOM_BYTES).hex()))
    try:
        with path.open("xb") as file:
            if sys.platform != "win32":
                with suppress(OSError):  # on a file system without locks, nothing is cleared away
                    fcntl.flock(file, fcntl.LOCK_EX)
            if not path.exists():
                return False
            if target.exists():
                shutil.copymode(target, path)
            file.writelines(parts)
            file.flush()
            os.fsync(file.fileno())
            if sys.platform == "win32":
                file.close()
            os.replace(path, target)
            return True
    finally:
        path.unlink(missing_ok=True)
