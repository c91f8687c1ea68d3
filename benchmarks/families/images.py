"""Convolution, pooling, resizing and local response normalization, beside PyTorch's."""

from torch.nn import functional


def arrays(small, large):
    def make(rng, is_large):
        return [rng.standard_normal(shape, "float32") for shape in (large if is_large else small)]

    return make


def images(rank, last=False, kernel=None):
    """Images, and weights for `kernel` x ... x `kernel` windows if one is given."""

    def shapes(batch, channels, side):
        x = (batch, *[side] * rank, channels) if last else (batch, channels, *[side] * rank)
        return [x, (*[kernel] * rank, channels, channels)] if kernel else [x]

    return arrays(shapes(2, 4, 8), shapes(16, 32, {1: 2048, 2: 48, 3: 12}[rank]))


def channels_last(function):
    return lambda x, *others: function(x.movedim(-1, 1), *others).movedim(1, -1)


def torch_weights(w):
    return w.movedim((-1, -2), (0, 1))


def convolution(rank, last=False, stride=1):
    spatial = "DHW"[-rank:]
    layout = f"N{spatial}C" if last else f"NC{spatial}"

    def ours(sd, x, w):
        return getattr(sd.cnn, f"conv{rank}d")(x, w, stride=stride, padding=1, data_format=layout)

    def theirs(x, w):
        return getattr(functional, f"conv{rank}d")(x, torch_weights(w), stride=stride, padding=1)

    return ours, channels_last(theirs) if last else theirs, images(rank, last, 3)


def resize(method, scale, torch_method, **options):
    def size(height, width):
        return int(height * scale), int(width * scale)

    return (
        lambda sd, x: sd.image.image_resize(x, size(*x.shape[1:3]), method=method, **options),
        channels_last(
            lambda x: functional.interpolate(x, size(*x.shape[2:]), mode=torch_method, **options)
        ),
        arrays([(2, 8, 8, 3)], [(16, 128, 128, 3)]),
    )


CASES = {
    **{f"conv{rank}d": convolution(rank) for rank in (1, 2, 3)},
    **{f"conv{rank}d channels last": convolution(rank, last=True) for rank in (1, 2, 3)},
    "conv2d strided": convolution(2, stride=2),
    "conv2d depthwise": (
        lambda sd, x, w: sd.cnn.depth_wise_conv2d(x, w, padding=1),
        lambda x, w: functional.conv2d(x, w.permute(2, 3, 0, 1), padding=1, groups=x.shape[1]),
        arrays([(2, 4, 8, 8), (3, 3, 4, 1)], [(16, 32, 48, 48), (3, 3, 32, 1)]),
    ),
    "conv2d transposed": (
        lambda sd, x, w: sd.cnn.deconv2d(x, w, stride=2),
        lambda x, w: functional.conv_transpose2d(x, torch_weights(w), stride=2),
        images(2, kernel=3),
    ),
    "max pooling": (
        lambda sd, x: sd.cnn.max_pooling2d(x, 2),
        lambda x: functional.max_pool2d(x, 2),
        images(2),
    ),
    "max pooling overlapping": (
        lambda sd, x: sd.cnn.max_pooling2d(x, 3, 2, padding=1),
        lambda x: functional.max_pool2d(x, 3, 2, 1),
        images(2),
    ),
    "average pooling": (
        lambda sd, x: sd.cnn.avg_pooling2d(x, 2),
        lambda x: functional.avg_pool2d(x, 2),
        images(2),
    ),
    "upsampling": (
        lambda sd, x: sd.cnn.upsampling2d(x),
        lambda x: functional.interpolate(x, scale_factor=2),
        images(2),
    ),
    "resize nearest": resize("nearest", 2, "nearest-exact"),
    "resize bilinear": resize("bilinear", 2, "bilinear"),
    "resize bicubic": resize("bicubic", 2, "bicubic", align_corners=True),
    "resize area": resize("area", 0.5, "area"),
    "local response normalization": (
        lambda sd, x: sd.cnn.local_response_normalization(x, 2, alpha=0.1, beta=0.75),
        lambda x: functional.local_response_norm(x, 5, alpha=0.5, beta=0.75),
        images(2),
    ),
}
