"""A convolution and its gradients as products over windows, all channels-last.

Images are (batch, *spatial, channels), and so are outputs. Weights are (*kernel, in, group, out).
"""

import math
from collections.abc import Sequence

from symgraph.compiler.convolution.linear_map import finite_copy
from symgraph.compiler.convolution.recognition import Convolution
from symgraph.compiler.convolution.writer import Writer
from symgraph.compiler.ir.expressions import nominal
from symgraph.core import sizes
from symgraph.core.sizes import Shape
from symgraph.ops.composites.convolution import convolution_labels
from symgraph.ops.primitives.windows import Slide


def _padding(image: Shape, slides: Sequence[Slide]) -> tuple[Shape, Shape]:
    """Where an image starts within its padded form, and the shape of that."""
    spatial = (n + slide.before + slide.after for n, slide in zip(image[1:-1], slides, strict=True))
    return (0, *(slide.before for slide in slides), 0), (image[0], *spatial, image[-1])


def padded(writer: Writer, image: int, slides: Sequence[Slide]) -> int:
    starts, shape = _padding(writer.shapes[image], slides)
    return image if shape == writer.shapes[image] else writer.pad(image, starts, shape)


def _grouped(writer: Writer, x: int, groups: int) -> int:
    *outer, channels = writer.shapes[x]
    return writer.reshape(x, (*outer, groups, channels // groups))


def _ungrouped(writer: Writer, x: int) -> int:
    *outer, groups, channels = writer.shapes[x]
    return writer.reshape(x, (*outer, groups * channels))


def _windows(writer: Writer, job: Convolution, image: int) -> int:
    windows = writer.windows(padded(writer, image, job.slides), [s.unpadded for s in job.slides])
    return _grouped(writer, windows, job.groups)


def output(writer: Writer, job: Convolution, image: int, weights: int) -> int:
    weights = writer.copy(weights) if job.is_depthwise else weights  # for channels in the lanes
    labels = convolution_labels(len(job.slides), False)
    return _ungrouped(writer, writer.contract(_windows(writer, job, image), weights, *labels))


def weights_gradient(writer: Writer, job: Convolution, image: int, cotangent: int) -> int:
    windows, weights, outputs = convolution_labels(len(job.slides), False)
    # With `out` first, the product's result is near the order in which most formats store weights.
    stored = weights if job.is_depthwise or not job.channels_first else f"go{weights[:-2]}"
    operands = _windows(writer, job, image), _grouped(writer, cotangent, job.groups)
    result = writer.contract(*operands, windows, outputs, stored)
    return writer.permute(result, [*map(stored.index, weights)])


def transposed(job: Convolution) -> Convolution | None:
    """The image's gradient as a convolution with the mirrored weights, if it is one."""
    slides = [
        slide._replace(before=slide.reach - 1 - slide.before, after=slide.reach - 1 - slide.after)
        for slide in job.slides
    ]
    if not all(s.stride == 1 and all(map(sizes.is_never_negative, s[3:])) for s in slides):
        return None
    swapped = {"inward": job.outward, "outward": job.inward}
    return job._replace(slides=slides, spatial=job.positions, **swapped)  # type: ignore[arg-type]


def image_gradient(writer: Writer, job: Convolution, weights: int, cotangent: int) -> int:
    rank, shape = len(job.slides), (job.batch, *job.spatial, job.groups * job.inward)
    reverse, is_pointwise = transposed(job), math.prod(job.kernel) == 1
    places = nominal(sizes.product(shape[:-1]))
    if reverse and (is_pointwise or places > math.prod(job.kernel) * job.outward):
        if not is_pointwise:
            ends, steps = [*(n - 1 for n in job.kernel), 0, 0, 0], [*[-1] * rank, 1, 1, 1]
            weights = writer.slice(weights, ends, writer.shapes[weights], steps)
        weights = writer.permute(weights, [*range(rank), rank + 2, rank + 1, rank])
        if any(slide[3:] != (0, 0) for slide in reverse.slides):
            weights = finite_copy(writer, weights)  # or the new padding would turn them into NaN
        return output(writer, reverse, cotangent, weights)
    weights = writer.copy(weights) if job.is_depthwise else weights
    labels = reversed(convolution_labels(rank, False))
    windows = writer.contract(_grouped(writer, cotangent, job.groups), weights, *labels)
    starts, whole = _padding(shape, job.slides)
    image = writer.overlap(_ungrouped(writer, windows), [s.unpadded for s in job.slides], whole)
    return writer.slice(image, starts, shape)
