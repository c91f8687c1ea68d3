"""The records of 64-bit fields that the descriptor, the loops and the microkernels share."""

from typing import NamedTuple

from symgraph.compiler.llvm.values import INT64, POINTER, Value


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

    swapped: int
    dots: int
    depth_is_flat: int  # in both operands
    result_has_runs: int  # a panel's columns are consecutive in the result
    left_packing: int
    right_packing: int
    right_step: int  # along the depth, where the right operand is read in place
    pitch: int  # steps of depth that a packed panel has room for
    packed_left: int  # where in the workspace, in elements; the right operand comes first
    packed_rows: int  # the tables that describe the packed left operand
    packed_depths: int
    kept_block: int  # elements of each packed block of the right operand if all are kept, or 0
    is_packed: int  # where in the workspace, in words, the flag for that is


# One segment of each group: what a microkernel multiplies. Plural names are tables of offsets.
BLOCK_POINTERS = (
    "left", "left_rows", "left_depths",
    "right", "right_columns", "right_depths", "packed_right",
    "result", "result_rows", "result_columns", "spilled",
)  # fmt: skip
BLOCK_INTEGERS = (
    "depth", "accumulate", "first_packed_column",
    "right_step", "pitch", "result_has_runs", "depth_is_flat",
)  # fmt: skip
BLOCK_FIELDS = BLOCK_POINTERS + BLOCK_INTEGERS


class Record:
    """Named fields in memory. Reading one where it is needed keeps registers free."""

    def __init__(self, address: Value, fields: tuple[str, ...] = BLOCK_FIELDS) -> None:
        self.address, self.fields = address, fields

    def __getitem__(self, name: str) -> Value:
        is_pointer = self.fields is BLOCK_FIELDS and name in BLOCK_POINTERS
        return self.address.load(POINTER if is_pointer else INT64, self.fields.index(name))

    def __setitem__(self, name: str, value: Value) -> None:
        self.address.store(value, self.fields.index(name))
