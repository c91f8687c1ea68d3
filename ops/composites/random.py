"""Random numbers, as a hash of the graph's generator, a stream number and the position.

A hash has no sequence, so both back ends and any number of threads give the same numbers, and a
gradient can compute a mask again instead of keeping it.
"""

import math
from typing import Any

import numpy as np

from symgraph.core import sizes
from symgraph.core.arguments import Argument, bool_argument
from symgraph.core.composite import Composite
from symgraph.core.dtypes import FLOAT64, INT32, DType, accumulator, require_kind
from symgraph.core.errors import DataTypeError, InvalidArgumentError
from symgraph.core.graph import Graph
from symgraph.core.sizes import Shape
from symgraph.core.variable import Operand, SDVariable, VariableType
from symgraph.ops.composites.activations import clip
from symgraph.ops.composites.elementwise import ElementwiseComposite
from symgraph.ops.primitives import logic
from symgraph.ops.primitives.elementwise import Where, cast, gate
from symgraph.ops.primitives.functions import Cos, Erf, Exp, Log1p, Sqrt
from symgraph.ops.primitives.logic import RightShift
from symgraph.ops.primitives.modes import ByMode
from symgraph.ops.primitives.sources import Arange, Scalar
from symgraph.ops.primitives.views import Identity, reshape

UINT32, UINT64 = np.dtype(np.uint32), np.dtype(np.uint64)
_GOLDEN = 0x9E3779B97F4A7C15  # 2**64 over the golden ratio; odd, so adding it visits every state


def generator(graph: Graph) -> SDVariable:
    """The state that every run which draws random numbers advances. It is made on first use."""
    if graph.generator is None:
        with graph.scoped(""):
            [name] = graph.claim_names(None, "random_state")
            start = np.array(graph.random.generator().integers(2**64, dtype=UINT64))
            state = graph.add_stored(name, VariableType.STATE, start)
            graph.journal.set_attribute(graph, "generator", state)
    assert graph.generator is not None
    own = graph.builder.random_state
    return graph.generator if own is None else own


def advanced(state: SDVariable) -> SDVariable:
    return state + _GOLDEN


def _scrambled(x: SDVariable, shifts: tuple[int, ...], factors: tuple[int, ...]) -> SDVariable:
    for shift, factor in zip(shifts, factors, strict=False):
        x = (x ^ RightShift.of(x, shift)) * factor
    return x ^ RightShift.of(x, shifts[-1])


def mixed(state: SDVariable, stream: Operand) -> SDVariable:
    """A state unrelated to `state` and to that of any other stream: SplitMix64's finaliser."""

    def finalised(x: SDVariable) -> SDVariable:
        return _scrambled(x, (30, 27, 31), (0xBF58476D1CE4E5B9, 0x94D049BB133111EB))

    return finalised(finalised(state) + stream)


def fresh_state(graph: Graph) -> SDVariable:
    """A state that no other node draws from.

    It belongs to `graph`.
    """
    return mixed(generator(graph), graph.new_stream())


Composite.fresh_state = fresh_state


class RandomBits(Composite):
    """Uniform uint32 values."""

    opName = "random_bits"
    stream = Argument[int]("iArgs", 0)
    shape = Argument[tuple[Any, ...]]("iArgs", slice(1, None))

    def __init__(self, state: Operand, stream: int, shape: Shape) -> None:
        super().__init__([state], iArgs=[stream, *shape])

    def decompose(self, *inputs: SDVariable) -> list[SDVariable]:
        [state] = inputs
        if (state.dtype, state.ndim) != (UINT64, 0):
            raise DataTypeError("the generator's state must be a uint64 scalar")
        key = mixed(state, self.stream)
        # Two short ranges rather than one as long as the result, which would be read from memory.
        split = max(len(self.shape) - 1, 0) if len(self.shape) < 4 else len(self.shape) - 2
        rows, columns = self.shape[:split], self.shape[split:]
        starts, offsets = (
            Arange.of(sizes.product(part), UINT32, self.arg().graph) for part in (rows, columns)
        )
        starts = starts * cast(Scalar.of(sizes.product(columns), "int64", self.arg().graph), UINT32)
        starts = reshape(starts + cast(key, UINT32), rows + (1,) * len(columns))
        bits = starts + reshape(offsets, columns)
        murmur = (16, 13, 16), (0x85EBCA6B, 0xC2B2AE35)  # MurmurHash3's finaliser
        keyed = _scrambled(bits, *murmur) ^ cast(RightShift.of(key, 32), UINT32)
        return [_scrambled(keyed, *murmur)]


def random_bits(graph: Graph, shape: Shape) -> SDVariable:
    """Bits from a new stream, so that no two random nodes agree."""
    return RandomBits.of(generator(graph), graph.new_stream(), shape)


class Dropout(Composite):
    """Zeroes each element with probability `rate`, and scales the rest to keep the mean."""

    opName = "dropout"
    index_inputs = (1,)
    stream = Argument[int]("iArgs")
    rate = Argument[float]("tArgs")

    def __init__(self, x: Operand, state: Operand, stream: int, rate: float) -> None:
        super().__init__([x, state], iArgs=[stream], tArgs=[rate])

    def prepare(self) -> None:
        require_kind(self.arg().dtype, "f", "x")
        if not 0 <= self.rate <= 1:
            raise InvalidArgumentError(f"the rate of dropping must be in [0, 1], not {self.rate}")

    def decompose(self, *inputs: SDVariable) -> list[SDVariable]:
        x, state = inputs
        return [drop(x, RandomBits.of(state, self.stream, x.shape), self.rate)[0]]


def drop(x: SDVariable, bits: SDVariable, rate: float | SDVariable) -> list[SDVariable]:
    """Dropout by these random bits, and the mask of what is kept."""
    scale: float | SDVariable
    if isinstance(rate, SDVariable):
        limit, scale = cast(rate * 2**30, INT32), cast(gate(rate < 1, 1 / (1 - rate), 0), x.dtype)
    else:
        limit = Scalar.of(round(rate * 2**30), INT32, x.graph)
        scale = 1 / (1 - rate) if rate < 1 else 0
    is_kept = cast(RightShift.of(bits, 2), INT32) >= limit
    return [gate(is_kept, x * scale, 0), is_kept]


def dropout(x: SDVariable, rate: float, training: bool | None = None) -> SDVariable:
    """`training` fixes the mode; None follows the run."""
    dropped = Dropout.of(x, generator(x.graph), x.graph.new_stream(), rate)
    if training is None:
        return ByMode.of(dropped, x)
    return dropped if bool_argument(training) else Identity.of(x)


def uniform(graph: Graph, shape: Shape, dtype: DType) -> SDVariable:
    """In [0, 1), with as many random bits as `dtype` holds exactly."""

    def fraction(count: int) -> SDVariable:
        bits = logic.RightShift.of(random_bits(graph, shape), 32 - count)
        return cast(cast(bits, INT32), accumulator(dtype)) * 2.0**-count

    if dtype == FLOAT64:
        return fraction(26) + fraction(27) * 2.0**-26
    return fraction(np.finfo(dtype).nmant + 1)


def exponential(graph: Graph, shape: Shape, dtype: DType) -> SDVariable:
    return -Log1p.of(-uniform(graph, shape, dtype))


def normal(graph: Graph, shape: Shape, dtype: DType) -> SDVariable:
    return StandardNormal.of(uniform(graph, shape, dtype), uniform(graph, shape, dtype))


def truncated_normal(graph: Graph, shape: Shape, dtype: DType) -> SDVariable:
    return TruncatedStandardNormal.of(uniform(graph, shape, dtype))


class Sampler(ElementwiseComposite):
    """Turns uniform draws in [0, 1) into those of another distribution."""

    def __init__(self, *draws: Operand) -> None:
        super().__init__(draws)


class StandardNormal(Sampler):
    """The Box-Muller transform of two draws."""

    opName = "standard_normal"

    def decompose(self, *inputs: SDVariable) -> list[SDVariable]:
        return [Sqrt.of(-2 * Log1p.of(-inputs[0])) * Cos.of(math.pi * inputs[1])]


class TruncatedStandardNormal(Sampler):
    """Within [-2, 2], by inverting the error function, so that no draw is rejected."""

    opName = "truncated_normal"

    def decompose(self, *inputs: SDVariable) -> list[SDVariable]:
        target = (2 * inputs[0] - 1) * math.erf(math.sqrt(2))
        # Polya's approximation is within 3% here, and each of Halley's steps cubes the error.
        root = Sqrt.of(-math.pi / 4 * Log1p.of(-target * target))
        root = Where.of(target < 0, -root, root)
        for _ in range(3 if target.dtype == FLOAT64 else 2):
            step = (Erf.of(root) - target) * Exp.of(root * root) * (math.sqrt(math.pi) / 2)
            root = root - step / (1 + root * step)
        return [clip(root * math.sqrt(2), -2, 2)]
