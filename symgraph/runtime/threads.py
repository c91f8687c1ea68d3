"""How many threads compiled code uses."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

import threadpoolctl

from symgraph.core.errors import InvalidArgumentError
from symgraph.core.shapes import as_integer

MOST_THREADS = 256
requested: int | None = None


def set_threads(count: int | None) -> None:
    """Use `count` threads in compiled code. The same inputs and count give the same bits.

    None means one for each CPU that the process may use, within its container's CPU quota and
    `OMP_NUM_THREADS`.
    """
    global requested
    if count is not None and not 1 <= as_integer(count, "the thread count") <= MOST_THREADS:
        raise InvalidArgumentError(
            f"the thread count must be from 1 to {MOST_THREADS}, not {count}"
        )
    requested = None if count is None else int(count)


def get_threads() -> int:
    """How many threads compiled code may use."""
    return requested or _default_threads()


def _default_threads() -> int:
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    # Dask and joblib set this in their workers. A list has one entry for each level of nesting.
    setting = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    allowed = int(setting) if setting.isdecimal() else 0
    return min(usable or 1, allowed or MOST_THREADS, cpu_quota())


@cache
def cpu_quota(root: Path = Path("/")) -> int:
    """The CPUs' worth of time that Linux's control groups allow, rounded up; else MOST_THREADS."""
    quotas = [MOST_THREADS]
    with suppress(OSError):  # other systems have no control groups
        for files in _quota_files(root):
            with suppress(OSError, ValueError):  # a group without a quota has no file, or "max"
                quota, period = map(int, " ".join(file.read_text() for file in files).split())
                if quota > 0:
                    quotas.append(math.ceil(quota / period))
    return min(quotas)


def _quota_files(root: Path) -> Iterator[list[Path]]:
    """The files with the quota and the period, for the process's group and each one above it."""
    for line in os.fsdecode((root / "proc/self/cgroup").read_bytes()).splitlines():
        _, controllers, name = line.split(":", 2)
        group = Path(name.lstrip("/"))
        for folder in (root / "sys/fs/cgroup" / controllers / g for g in (group, *group.parents)):
            if not controllers:  # version 2
                yield [folder / "cpu.max"]
            elif "cpu" in controllers.split(","):
                yield [folder / "cpu.cfs_quota_us", folder / "cpu.cfs_period_us"]


class _Controller(threadpoolctl.LibController):  # type: ignore[misc]
    """Lets `threadpoolctl.threadpool_limits` set the count, as it does for BLAS and OpenMP."""

    user_api = internal_api = "symgraph"
    # threadpoolctl finds a pool by a shared library. Generated code has none, so NumPy's stands in.
    filename_prefixes = ("_multiarray_umath",)

    def get_num_threads(self) -> int:
        return get_threads()

    def set_num_threads(self, num_threads: int) -> None:
        # A limit ends by setting the count that it found, which must not pin the default.
        is_default = num_threads < 1 or num_threads == _default_threads()
        set_threads(None if is_default else min(num_threads, MOST_THREADS))

    def get_version(self) -> None:
        return None


threadpoolctl.register(_Controller)
