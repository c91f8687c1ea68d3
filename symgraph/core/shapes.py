"""Shapes and axes: reading them from users, and what a graph knows about its unknown sizes."""

from __future__ import annotations

import operator
from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import chain
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias

from symgraph.core import sizes
from symgraph.core.errors import (
    AxisError,
    InvalidArgumentError,
    OutOfRangeError,
    ShapeError,
    suggestion,
)
from symgraph.core.journal import Journal
from symgraph.core.sizes import Extent, Shape, Size

if TYPE_CHECKING:
    from symgraph.core.program import Program
    from symgraph.core.variable import SDVariable

ShapeLike: TypeAlias = Sequence[Extent | str | None] | Extent
Axes: TypeAlias = int | Sequence[int] | None

MAXIMUM_RANK = 32


class Condition(NamedTuple):
    """A relation between sizes that an op needs, and that only a run can settle."""

    left: Extent
    relation: Literal["equal", "broadcast to", "be at least", "index"]
    right: Extent
    what: str

    @property
    def always_holds(self) -> bool:
        if self.left == self.right:
            return self.relation != "index"
        return self.relation == "broadcast to" and self.left == 1

    def with_sizes(self, change: Callable[[Extent], Extent]) -> Condition:
        return self._replace(left=change(self.left), right=change(self.right))

    def check(self, left: int, right: int) -> None:
        if self.relation == "index":
            if not 0 <= left < right:
                index = left - right if left < 0 else left  # as it was written, from the end
                raise OutOfRangeError(f"index {index} is out of range for an axis of size {right}")
            return
        holds = left >= right if self.relation == "be at least" else left == right
        if not holds and not (self.relation == "broadcast to" and left == 1):
            raise ShapeError(f"{self.what}: {left} must {self.relation} {right}")


def as_integer(value: Any, what: str) -> int:
    try:
        return operator.index(value)
    except TypeError:
        raise InvalidArgumentError(f"{what} must be an integer, not {value!r}") from None


def as_tuple(value: Any) -> tuple[Any, ...]:
    """The items of a sequence; a single size, name or number counts as one item."""
    is_single = isinstance(value, str) or not isinstance(value, Iterable)
    return (value,) if is_single or getattr(value, "ndim", 1) == 0 else tuple(value)


def as_extents(shape: ShapeLike) -> list[Extent]:
    """A user's sizes, with names as symbols and -1 for each that is left open."""
    return [
        size if isinstance(size, Size)
        else sizes.named(size) if isinstance(size, str)
        else -1 if size is None
        else as_integer(size, "a size")
        for size in as_tuple(shape)
    ]  # fmt: skip


def normalize_axis(axis: Extent, rank: int) -> int:
    axis = as_integer(axis, "an axis")
    if not -rank <= axis < rank:
        raise AxisError(f"axis {axis} is out of range for rank {rank}")
    return axis % rank


def normalize_axes(axes: Axes, rank: int) -> tuple[int, ...]:
    """Distinct axes counted from the front, in the order given. None means all."""
    if axes is None:
        return tuple(range(rank))
    result = tuple(normalize_axis(axis, rank) for axis in as_tuple(axes))
    if len(set(result)) < len(result):
        raise AxisError(f"axes {as_tuple(axes)} name one axis twice")
    return result


def with_size(shape: Shape, axis: int, size: Extent) -> Shape:
    return (*shape[:axis], size, *shape[axis + 1 :])


def is_static(shape: Iterable[Extent]) -> bool:
    return Size not in map(type, shape)


def symbols_of(shapes: Iterable[Iterable[Extent]]) -> set[str]:
    unknown = {size for shape in shapes for size in shape if type(size) is Size}
    return {symbol for size in unknown for symbol in sizes.symbols(size)}


def counterparts(
    symbols: Collection[str], shapes: Sequence[Shape], others: Sequence[Shape]
) -> dict[str, Extent]:
    """For each of these symbols in `shapes`, the size that stands in its place in `others`."""
    pairs = [*zip(chain(*shapes), chain(*others), strict=False)]
    found = {str(a): b for a, b in pairs[::-1] if type(a) is Size and a.is_symbol}
    for size, other in pairs:
        own, theirs = symbols_of([[size]]), symbols_of([[other]])
        if len(own - theirs) == len(theirs - own) == 1:
            found.setdefault(min(own - theirs), sizes.symbol(min(theirs - own)))
    return {symbol: size for symbol, size in found.items() if symbol in symbols}


class SizeTable:
    """A graph's symbols: the variable that each first appeared in, and which were unified."""

    def __init__(self, journal: Journal, revise: Callable[[], None]) -> None:
        self._journal, self._revise = journal, revise
        self.sources: dict[str, SDVariable | None] = {}
        self.unified: dict[str, Extent] = {}

    def copy(self) -> SizeTable:
        twin = SizeTable(self._journal, self._revise)
        twin.sources, twin.unified = dict(self.sources), dict(self.unified)
        return twin

    def forget_since(self, count: int) -> list[str]:
        """Free all symbols after the first `count`, and return them."""
        forgotten = list(self.sources)[count:]
        for symbol in forgotten[::-1]:
            self._journal.remove_item(self.sources, symbol)
            if symbol in self.unified:
                self._journal.remove_item(self.unified, symbol)
        return forgotten

    def fresh(self) -> Size:
        size = sizes.anonymous(len(self.sources) + 1)
        self._journal.set_item(self.sources, size.text, None)
        return size

    def declare(self, shape: ShapeLike, *, may_name: bool) -> Shape:
        """A user's shape, with a fresh symbol for each size that is left open."""
        extents = as_extents(shape)
        if len(extents) > MAXIMUM_RANK:
            raise ShapeError(f"rank {len(extents)} is above the limit of {MAXIMUM_RANK}")
        for size in extents:
            if isinstance(size, int):
                if size < -1:
                    raise ShapeError(f"a size cannot be {size}")
            elif may_name and size.is_symbol and size.text not in self.sources:
                self._journal.set_item(self.sources, size.text, None)
            else:
                self.require_known(size)
        return tuple(self.fresh() if size == -1 else size for size in extents)

    def require_known(self, size: Size) -> None:
        for symbol in sizes.symbols(size):
            if symbol not in self.sources:
                hint = suggestion(symbol, self.sources)
                raise ShapeError(f"no variable of this graph has a size named {symbol}.{hint}")

    def note_source(self, variable: SDVariable) -> None:
        for size in variable.shape:
            if isinstance(size, Size) and self.sources.get(size.text, variable) is None:
                self._journal.set_item(self.sources, size.text, variable)

    def forget_unused(self, variables: Sequence[SDVariable]) -> None:
        """After some variables have gone: find new sources, and free names that nothing has."""
        remaining = set(variables)
        for symbol, source in self.sources.items():
            if source not in remaining:
                self._journal.set_item(self.sources, symbol, None)
        in_use = set[str]()
        for variable in variables:
            self.note_source(variable)
            for size in (*variable.declared_shape, *(variable.op.iArgs if variable.op else ())):
                in_use.update(sizes.symbols(size))
        for symbol in [name for name in self.unified if name not in in_use]:
            if not any(symbol in sizes.symbols(size) for size in self.unified.values()):
                self._journal.remove_item(self.unified, symbol)

    def resolve(self, size: Extent) -> Extent:
        """`size` in terms of the symbols that unification has left."""
        while isinstance(size, Size) and any(name in self.unified for name in sizes.symbols(size)):
            size = sizes.substitute(size, self.unified)
        return size

    def resolved(self, program: Program) -> Program:
        return program.with_sizes(self.resolve) if self.unified else program

    def hand_over(self, source: SDVariable, size: Extent, successor: Extent) -> None:
        """`source` is being replaced: a symbol that only it supplied now means `successor`."""
        size, successor = self.resolve(size), self.resolve(successor)
        is_computed = isinstance(successor, Size) and not successor.is_symbol
        is_own = self.sources.get(str(size)) is source and str(size) not in sizes.symbols(successor)
        if is_computed and is_own:
            self._journal.set_item(self.unified, str(size), successor)

    def unify(self, first: Extent, second: Extent) -> Extent | None:
        """Make two resolved sizes one, if one is a symbol and the other a symbol or a number."""

        def permanence(size: Extent) -> tuple[int, int]:
            if isinstance(size, int):
                return 2, 0
            return int(not size.is_anonymous), -list(self.sources).index(size.text)

        if first == second:
            return first
        if not all(isinstance(size, int) or size.is_symbol for size in (first, second)):
            return None
        dropped, kept = sorted((first, second), key=permanence)
        self._journal.set_item(self.unified, str(dropped), kept)
        self._revise()  # placeholders now accept less
        return kept
