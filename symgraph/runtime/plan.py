"""A plan: the primitives that one kind of run needs, in order, over numbered values."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from symgraph.core.dtypes import Array, DType
from symgraph.core.op import DynamicCustomOp
from symgraph.core.shapes import Condition
from symgraph.core.sizes import Shape
from symgraph.core.variable import SDVariable


class Instruction(NamedTuple):
    """The op gives the kernel, the arguments and the origin; its own inputs do not count."""

    op: DynamicCustomOp
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]


class Subplan(NamedTuple):
    """The plan of a subgraph."""

    plan: Plan
    parameters: list[int]
    """The positions of the parameters that are its arguments."""
    results: list[int]
    """The positions of the subgraph's results that it computes."""


@dataclass
class Plan:
    """Values are numbered. A run's arguments are the fed values, then the stored ones."""

    dtypes: list[DType] = field(default_factory=list)
    shapes: list[Shape] = field(default_factory=list)
    fed: dict[SDVariable, int] = field(default_factory=dict)
    stored: dict[SDVariable, int] = field(default_factory=dict)
    constants: dict[int, Array] = field(default_factory=dict)
    instructions: list[Instruction] = field(default_factory=list)
    results: list[int] = field(default_factory=list)
    written: list[SDVariable] = field(default_factory=list)
    """The stored variables that take the last results as their next values."""
    conditions: dict[Condition, DynamicCustomOp] = field(default_factory=dict)
    used: set[int] = field(default_factory=set)
    """The values that are results, or inputs of an instruction."""
    subplans: dict[tuple[int, ...], list[Subplan]] = field(default_factory=dict)
    """By the outputs of the instruction that runs them."""
    has_late_sizes: bool = False
    """Whether some size becomes known only when an op has run."""

    @property
    def arguments(self) -> list[int]:
        return [*self.fed.values(), *self.stored.values()]
