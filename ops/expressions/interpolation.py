"""Reading arrays between their elements. Element `i` of an axis lies at the coordinate `i`."""

import itertools
import operator
from collections.abc import Sequence
from functools import reduce

from symgraph.core import sizes
from symgraph.core.dtypes import FLOAT64, INT64
from symgraph.core.sizes import Extent
from symgraph.core.variable import SDVariable
from symgraph.ops.composites.gathering import Gather
from symgraph.ops.primitives.arithmetic import Floor, Maximum, Minimum
from symgraph.ops.primitives.elementwise import Where, cast
from symgraph.ops.primitives.sources import Arange, scalar_like
from symgraph.ops.primitives.views import along, reshape


def source_coordinates(
    transform: str, steps: SDVariable, size: Extent, ratio: Sequence[SDVariable | Extent]
) -> SDVariable:
    """Where the elements `steps` (0, 1, ...) of a resized axis lie among the old `size` elements.

    The transforms have ONNX's names. `ratio` is the old length to the new, as a numerator and a
    denominator, so that each caller keeps its own rounding, which decides the nearest element.
    """
    last = scalar_like(steps, steps.shape[0] - 1)
    if transform == "align_corners":
        return steps * (size - 1) / Maximum.of(last, 1)
    if transform == "asymmetric":
        return steps * ratio[0] / ratio[1]
    if transform == "half_pixel_symmetric":
        offset = scalar_like(steps, size) / 2 * (1 - (last + 1) * ratio[0] / (ratio[1] * size))
        return cast(offset + (cast(steps, FLOAT64) + 0.5) * ratio[0] / ratio[1] - 0.5, steps.dtype)
    centres = (steps + 0.5) * ratio[0] / ratio[1]
    if transform == "pytorch_half_pixel":
        return Where.of(last > 0, centres - 0.5, 0)
    return centres if transform == "tf_half_pixel_for_nn" else centres - 0.5


def padded(
    place: SDVariable, size: Extent, padding: str = "border", aligns: bool = False
) -> SDVariable:
    """The coordinate within the axis that stands for `place`.

    "reflection" mirrors at the outer edges, or with `aligns` at the outermost elements' centres.
    """
    if padding == "reflection":
        low, span = (0.0, sizes.maximum(size - 1, 1)) if aligns else (-0.5, size)
        place = span - abs((place - low) % (2 * span) - span) + low
    return Minimum.of(Maximum.of(place, 0), size - 1)


def _index(place: SDVariable) -> SDVariable:
    """A NaN coordinate reads element 0, and shows in the weight."""
    return cast(Where.of(place > 0, place, 0), INT64)


def _cubic(distance: SDVariable, is_near: bool, slope: float) -> SDVariable:
    """Keys's kernel, at a distance of up to 1 or of 1 to 2."""
    if is_near:
        return ((slope + 2) * distance - (slope + 3)) * distance * distance + 1
    return slope * (distance - 1) * (distance - 2) * (distance - 2)


def _taps(place: SDVariable, method: str, slope: float) -> list[tuple[SDVariable, SDVariable]]:
    """The whole coordinates to read, with their weights, by "nearest", "linear" or "cubic"."""
    if method == "nearest":
        return [(Floor.of(place + 0.5), Where.of(place.eq(place), 1, place))]
    base = Floor.of(place)
    fraction = place - base
    if method == "linear":
        return [(base, 1 - fraction), (base + 1, fraction)]
    distances = {-1: fraction + 1, 0: fraction, 1: 1 - fraction, 2: 2 - fraction}
    return [(base + i, _cubic(distance, i in (0, 1), slope)) for i, distance in distances.items()]


def resample(
    x: SDVariable,
    axis: int,
    coordinates: SDVariable,
    method: str,
    slope: float = -0.75,
    exclude_outside: bool = False,
    *,
    adds_difference: bool = False,
) -> SDVariable:
    """`x` along `axis` at a vector of coordinates. Only "nearest" (halves go up) takes integers.

    Past an end, the last element repeats, or with `exclude_outside` has no weight. With
    `adds_difference`, "linear" is `a + (b - a) * t`: exact on a flat area, but NaN at an infinity.
    """
    values, weights = [], []
    for place, weight in _taps(coordinates, method, slope):
        within = padded(place, x.shape[axis])
        values.append(Gather.of(x, _index(within), axis))
        weights.append(Where.of(within.eq(place), weight, 0) if exclude_outside else weight)
    if method == "nearest":
        return values[0]
    if exclude_outside:
        total = reduce(operator.add, weights)
        weights = [weight / total for weight in weights]
    weights = [along(cast(weight, x.dtype), axis, x.ndim) for weight in weights]
    if adds_difference:
        return values[0] + (values[1] - values[0]) * weights[1]
    return reduce(operator.add, map(SDVariable.__mul__, values, weights))


def resample_smoothly(
    x: SDVariable,
    axis: int,
    coordinates: SDVariable,
    method: str,
    slope: float,
    exclude_outside: bool,
    scale: SDVariable,
    radius: Extent,
) -> SDVariable:
    """`resample` without aliasing: the kernel is widened by `1 / scale`, to span `radius`."""
    places = Floor.of(coordinates)[:, None] + Arange.of(2 * radius, FLOAT64, x.graph) - radius + 1
    distance, within = abs(places - coordinates[:, None]) * scale, padded(places, x.shape[axis])
    weights = Maximum.of(1 - distance, 0)
    if method == "cubic":
        far = Where.of(distance < 2, _cubic(distance, False, slope), 0)
        weights = Where.of(distance <= 1, _cubic(distance, True, slope), far)
    weights = Where.of(within.eq(places), weights, 0) if exclude_outside else weights
    weights = cast(weights / weights.sum(1, keepdims=True), x.dtype)
    return (Gather.of(x, _index(within), axis) * along(weights, axis, x.ndim)).sum(axis + 1)


def resample_area(x: SDVariable, axis: int, count: Extent) -> SDVariable:
    """The means of a floating `x` over `count` equal stretches of `axis`."""
    size = x.shape[axis]
    # In units of 1 / count, every boundary is a whole number.
    starts = reshape(Arange.of(count, INT64, x.graph) * size, (count, 1))
    most = size // count if size % count == 0 else (size + count - 1) // count + 1
    positions = starts // count + Arange.of(most, INT64, x.graph)
    ends = Minimum.of((positions + 1) * count, starts + size)
    shared = along(ends - Maximum.of(positions * count, starts), axis, x.ndim)
    values = Gather.of(x, Minimum.of(positions, size - 1), axis)
    return (Where.of(shared > 0, values, 0) * (cast(shared, x.dtype) / size)).sum(axis + 1)


def sample(
    x: SDVariable,
    examples: SDVariable,
    coordinates: Sequence[SDVariable],
    method: str,
    padding: str = "border",
    aligns: bool = False,
) -> SDVariable:
    """A floating (batch, *spatial, channels) at `examples` and `coordinates`, which broadcast."""
    pixels, terms = reshape(x, (sizes.product(x.shape[:-1]), x.shape[-1])), []
    taps = [
        [
            (_index(padded(place, size, padding, aligns)), weight, (place < 0) | (place >= size))
            for place, weight in _taps(given, method, -0.75)
        ]
        for given, size in zip(coordinates, x.shape[1:-1], strict=True)
    ]
    for corner in itertools.product(*taps):
        index, (positions, weights, outside) = examples, zip(*corner, strict=True)
        for position, size in zip(positions, x.shape[1:-1], strict=True):
            index = index * size + position
        term = Gather.of(pixels, index) * cast(reduce(operator.mul, weights), x.dtype)[..., None]
        if padding == "zeros":  # a weight of 0 would turn an infinite border pixel into NaN
            term = Where.of(reduce(operator.or_, outside)[..., None], 0, term)
        terms.append(term)
    return reduce(operator.add, terms)
