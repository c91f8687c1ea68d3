"""Where in the user's program a node came from."""

from __future__ import annotations

import sys
from functools import lru_cache
from types import FrameType
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from symgraph.core.op import DynamicCustomOp


class Line(NamedTuple):
    file: str
    number: int

    def __str__(self) -> str:
        """In a notebook, where the file is a temporary one, the cell is named instead."""
        shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
        cell = shell and shell.compile.format_code_name(self.file)
        return f"{cell[1]}, line {self.number}" if cell else f"{self.file}:{self.number}"


class Origin(NamedTuple):
    """A node's line, and the user's op that it was derived from, if any."""

    line: Line
    source: DynamicCustomOp | None = None
    is_backward: bool = False


@lru_cache(maxsize=1024)  # the nodes of a loop share one
def _origin(file: str, number: int) -> Origin:
    return Origin(Line(file, number))


def user_origin() -> Origin:
    """The innermost line of the call stack that is not symgraph's own."""
    frame: FrameType = sys._getframe(2)
    while frame.f_globals.get("__name__", "").startswith(_OURS) and frame.f_back:
        frame = frame.f_back
    return _origin(frame.f_code.co_filename, frame.f_lineno)


def user_line() -> Line:
    return user_origin().line


_OURS = ("symgraph.", "contextlib", "functools", "dataclasses", "numpy.lib.mixins")


ARRAY_CODE = object()
"""The last constant of each function that `sd.call` compiles."""


def is_called_by_array_code() -> bool:
    """Whether the caller was called by code for arrays, which expects the answers of NumPy."""
    constants = sys._getframe(2).f_code.co_consts
    return bool(constants) and constants[-1] is ARRAY_CODE
