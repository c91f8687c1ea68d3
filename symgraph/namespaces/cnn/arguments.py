"""Reading the arguments that convolution and pooling share."""

from collections.abc import Sequence
from typing import Any, TypeAlias

from symgraph.core.errors import InvalidArgumentError, ShapeError
from symgraph.core.shapes import as_integer, as_tuple
from symgraph.core.sizes import Shape
from symgraph.core.variable import SDVariable
from symgraph.ops.primitives.windows import Slide

PerAxis: TypeAlias = int | Sequence[int]
Pairs: TypeAlias = int | Sequence[int | Sequence[int]]
Padding: TypeAlias = str | Pairs


def is_channels_first(data_format: str, rank: int) -> bool:
    spatial = "DHW"[-rank:]
    formats = {f"NC{spatial}": True, f"N{spatial}C": False}
    if str(data_format).upper() not in formats:
        raise InvalidArgumentError(
            f"data_format must be {' or '.join(formats)}, not {data_format!r}"
        )
    return formats[data_format.upper()]


def read_images(x: SDVariable, data_format: str, rank: int = 2) -> tuple[SDVariable, bool, Shape]:
    """`x`, whether its channels come first, and its spatial sizes."""
    first = is_channels_first(data_format, rank)
    if x.ndim != rank + 2:
        raise ShapeError(
            f"x must have a batch, channels and {rank} spatial axes, so rank {rank + 2}"
        )
    return x, first, x.shape[2:] if first else x.shape[1:-1]


def _for_each_axis(value: Any, rank: int, what: str) -> tuple[Any, ...]:
    items = as_tuple(value)
    if len(items) not in (1, rank):
        raise InvalidArgumentError(f"{what} must be one value or {rank}, not {value!r}")
    return items * (rank // len(items))


def per_axis(value: PerAxis, rank: int, what: str, least: int = 1) -> tuple[int, ...]:
    numbers = tuple(as_integer(item, what) for item in _for_each_axis(value, rank, what))
    if min(numbers) < least:
        raise InvalidArgumentError(f"{what} must be at least {least}, not {value!r}")
    return numbers


def read_pairs(value: Pairs, rank: int, what: str) -> list[tuple[int, ...]]:
    """A (before, after) pair for each axis."""
    return [per_axis(pair, 2, what, 0) for pair in _for_each_axis(value, rank, what)]


def read_slides(
    spatial: Shape, kernel: PerAxis, stride: PerAxis, dilation: PerAxis, padding: Padding
) -> list[Slide]:
    rank, given = len(spatial), {"kernel": kernel, "stride": stride, "dilation": dilation}
    slides = [*map(Slide, *(per_axis(value, rank, what) for what, value in given.items()))]
    if not isinstance(padding, str):
        pairs = read_pairs(padding, rank, "padding")
        return [Slide(*slide[:3], *pair) for slide, pair in zip(slides, pairs, strict=True)]
    if padding not in ("valid", "same"):
        raise InvalidArgumentError(f'padding must be "valid", "same" or numbers, not {padding!r}')
    return [*map(Slide.padded_to_keep, slides, spatial)] if padding == "same" else slides
