"""The records of 64-bit fields that the descriptor, the loops and the microkernels share."""

from enum import IntEnum
from typing import NamedTuple

from symgraph.compiler.llvm.values import INT64, POINTER, Value


class Packing(IntEnum):
    """How an operand gets into panels, each of which is one vector wide and `pitch` deep."""

    IN_PLACE = 0
    COPY = 1
    TRANSPOSE = 2
    DONE = 3
    """The call is given all of the operand in panels."""


class GroupHeader(NamedTuple):
    """A group's length and `SegmentTable`. Tables are given by position in the sizes array."""

    length: int
    per_count: int
    starts: int
    left: int
    right: int
    result: int


class Header(NamedTuple):
    """The start of the sizes array. A `GroupHeader` for each group follows, then the tables."""

    right_packing: int
    pitch: int  # steps of depth that a panel of a block has room for
    whole_pitch: int = 0  # the same where all of the right operand is packed
    batch_pitch: int = 0  # and the elements of each of its matrices
    pieces: int = 0  # the table that `transposing.pieces` makes
    swapped: int = 0
    tile_rows: int = 0
    tile_columns: int = 0
    kernels: int = 0  # the address of a table of microkernels, by rows and then by columns
    depth_is_flat: int = 0  # in both operands
    right_step: int = 0  # along the depth, where the right operand is read in place
    packs_tail: int = 0  # whether the columns after the last whole vector are packed even so
    packs_left: int = 0
    packed_left: int = 0  # where in the workspace, in elements; the right operand comes first
    packed_rows: int = 0  # the tables that describe the packed left operand
    packed_depths: int = 0
    is_staged: int = 0  # whether tiles go to the workspace, as the result cannot take vectors
    staged: int = 0
    staged_rows: int = 0
    staged_columns: int = 0
    runs: int = 0  # the table that `transposing.runs` makes


# One segment of each group: what a microkernel multiplies. Plural names are tables of offsets.
BLOCK_POINTERS = (
    "left", "left_rows", "left_depths",
    "right", "right_columns", "right_depths",
    "result", "result_rows", "result_columns",
    "ahead",  # the next panel to prefetch
)  # fmt: skip
BLOCK_INTEGERS = (
    "depth", "accumulate", "depth_is_flat",
    "right_step", "column_step",  # the right operand's strides; the second is for whole vectors
    "panels_ahead",  # how many are left to prefetch
)  # fmt: skip
BLOCK_FIELDS = BLOCK_POINTERS + BLOCK_INTEGERS


class Record:
    """Named fields in memory. Reading one where it is needed keeps registers free."""

    def __init__(self, address: Value, fields: tuple[str, ...] = BLOCK_FIELDS) -> None:
        self.address, self.fields = address, fields

    def __getitem__(self, name: str) -> Value:
        is_pointer = self.fields is BLOCK_FIELDS and name in BLOCK_POINTERS
        return self.address.load(POINTER if is_pointer else INT64, self.fields.index(name))

    def __setitem__(self, name: str, value: Value | int) -> None:
        self.address.store(self.address.function.integer(value), self.fields.index(name))
