"""Refusing values that are out of range, or that break a condition."""

from symgraph.core.arguments import Argument
from symgraph.core.dtypes import Array
from symgraph.core.errors import InvalidArgumentError
from symgraph.core.variable import Operand, SDVariable
from symgraph.ops.primitives.base import Primitive
from symgraph.ops.primitives.elementwise import Where
from symgraph.ops.primitives.reductions import AllTrue
from symgraph.ops.primitives.sources import literal_value, scalar_like


class CheckRange(Primitive):
    """Its input, which must lie from `low` to `high`.

    `what` names the input in the error. For a bool input it is the whole message.
    """

    opName = "check_range"
    returns_view = True
    low = Argument[float]("tArgs", 0)
    high = Argument[float]("tArgs", 1)
    what = Argument[str]("sArgs")

    def __init__(self, x: Operand, low: float, high: float, what: str) -> None:
        super().__init__([x], tArgs=[low, high], sArgs=[what])

    def exec(self, *arrays: Array) -> list[Array]:
        [x] = arrays
        for extreme in (x.min(), x.max()) if x.size else ():
            _require_within(extreme.item(), self.low, self.high, self.what)
        return [x]


def _require_within(value: float, low: float, high: float, what: str) -> None:
    if value is False and low > 0:
        raise InvalidArgumentError(what)
    if not low <= value <= high:
        raise InvalidArgumentError(f"{what} must be in [{low:g}, {high:g}], not {value}")


def within(x: SDVariable, low: float, high: float, what: str) -> SDVariable:
    """`x`, checked now if it is a plain number, and otherwise in each run."""
    value = literal_value(x.op)
    if value is None:
        return CheckRange.of(x, low, high, what)
    _require_within(value, low, high, what)
    return x


def checked(condition: SDVariable, message: str) -> SDVariable:
    """An assertion: the scalar True, or an error with `message` if any element is false."""
    return CheckRange.of(AllTrue.of(condition) if condition.ndim else condition, 1, 1, message)


def provided(x: SDVariable, check: SDVariable) -> SDVariable:
    """`x`, made to depend on an assertion from `checked`, so that no run skips it."""
    return Where.of(check, x, scalar_like(x, 0))
