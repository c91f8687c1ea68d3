"""Loops and branches, as calls that run lists of statements again and again."""

from dataclasses import dataclass
from typing import NamedTuple

from symgraph.compiler.ir.calls import Call
from symgraph.compiler.ir.expressions import Access
from symgraph.compiler.ir.statements import Statement
from symgraph.core.program import Program
from symgraph.core.sizes import Extent


class Cursor(NamedTuple):
    """Where an array of a body is: `step * stride + step % 2 * flip` elements after `start`."""

    start: Access
    stride: Extent = 0
    flip: Extent = 0


@dataclass(eq=False)
class Body:
    program: Program
    statements: list[Statement | Call]
    cursors: list[Cursor]
    """For each position among its arrays, that array's place in the enclosing code's memory."""
    extents: set[Extent]
    """The sizes that its statements assume not to be 0."""
    guard: tuple[Access, bool] | None = None
    """A bool of the enclosing code, and the value that it must have, or the loop ends here."""


@dataclass(eq=False)
class LoopCall(Call):
    """Each step runs the bodies in turn. A branch is a guarded loop of one step."""

    bodies: list[Body]
    length: Extent | None
    """None if only a guard ends it."""
    parity: Access | None = None
    """A bool that is set to whether the number of whole steps was odd."""
