"""Groups with too few channels to fill a vector are merged, with zeros between their weights.

The zeros could turn an infinity into a NaN in a neighbouring group, so results are checked.
Letters: k is the place in the kernel, g the merged group, and e, f and h groups within that.
"""

import math

import numpy as np

from symgraph.compiler.convolution import direct
from symgraph.compiler.convolution.linear_map import finite_copy, mapped
from symgraph.compiler.convolution.recognition import Convolution
from symgraph.compiler.convolution.writer import Writer
from symgraph.core.dtypes import Array

_WIDTH = 16
_MOST_MERGED = 8


def _count(job: Convolution) -> int:
    """How many groups become one."""
    most = min(_WIDTH // min(job.inward, job.outward), 2 * _WIDTH // max(job.inward, job.outward))
    return max((n for n in range(1, min(most, _MOST_MERGED) + 1) if job.groups % n == 0), default=1)


def suits(job: Convolution) -> bool:
    return not job.is_depthwise and _count(job) > 1


def _merged(job: Convolution) -> Convolution:
    n = _count(job)
    return job._replace(groups=job.groups // n, inward=job.inward * n, outward=job.outward * n)


def _diagonal(count: int) -> Array:
    return np.einsum("ef,fh->efh", *[np.eye(count)] * 2)  # type: ignore[no-any-return]


def _block_diagonal(writer: Writer, job: Convolution, weights: int) -> int:
    count, wide = _count(job), _merged(job)
    shape = math.prod(job.kernel), job.inward, wide.groups, count, job.outward
    blocks = mapped(
        writer, writer.reshape(weights, shape), _diagonal(count), "kcgfo", "efh", "kecgho"
    )
    return writer.reshape(blocks, (*job.kernel, wide.inward, wide.groups, wide.outward))


def output(writer: Writer, job: Convolution, image: int, weights: int) -> int:
    blocks = _block_diagonal(writer, job, weights)
    return finite_copy(writer, direct.output(writer, _merged(job), image, blocks))


def image_gradient(writer: Writer, job: Convolution, weights: int, cotangent: int) -> int:
    blocks = _block_diagonal(writer, job, weights)
    return finite_copy(writer, direct.image_gradient(writer, _merged(job), blocks, cotangent))


def weights_gradient(writer: Writer, job: Convolution, image: int, cotangent: int) -> int:
    count, wide = _count(job), _merged(job)
    shape = math.prod(job.kernel), count, job.inward, wide.groups, count, job.outward
    blocks = writer.reshape(direct.weights_gradient(writer, wide, image, cotangent), shape)
    weights = mapped(writer, blocks, _diagonal(count), "kecgho", "efh", "kcgfo")
    return writer.reshape(weights, (*job.kernel, job.inward, job.groups, job.outward))
