"""Hidden files that become their target when whole, and are cleared away if their writer dies."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

_RANDOM_BYTES = 8
_NAME = ".symgraph-{}.tmp"

if sys.platform == "win32":  # where an open file can be neither deleted nor renamed

    def _claim(file: BinaryIO) -> None:
        pass

    def _remove_unclaimed(path: Path) -> None:
        path.unlink()

    def _rename(file: BinaryIO, target: Path) -> None:
        file.close()
        os.replace(file.name, target)

else:  # a writer holds a lock, which the system releases however the process ends
    import fcntl

    def _claim(file: BinaryIO) -> None:
        with suppress(OSError):  # on a file system without locks, nothing is cleared away
            fcntl.flock(file, fcntl.LOCK_EX)

    def _remove_unclaimed(path: Path) -> None:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            path.unlink()

    def _rename(file: BinaryIO, target: Path) -> None:
        os.replace(file.name, target)


def _remove_abandoned(folder: Path) -> None:
    for path in folder.glob(_NAME.format("[0-9a-f]" * 2 * _RANDOM_BYTES)):
        with suppress(OSError):  # it is in use, gone, or another user's
            if path.is_file():
                _remove_unclaimed(path)


@contextmanager
def replacing(target: Path) -> Iterator[BinaryIO]:
    """A new file beside `target`, which takes its place if the block succeeds."""
    _remove_abandoned(target.parent)
    while True:
        path = target.with_name(_NAME.format(os.urandom(_RANDOM_BYTES).hex()))
        try:
            with path.open("xb") as file:
                _claim(file)
                if path.exists():  # or else another save removed it before it was claimed
                    yield file
                    file.flush()
                    os.fsync(file.fileno())
                    _rename(file, target)
                    return
        finally:
            path.unlink(missing_ok=True)
