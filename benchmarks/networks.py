"""Well-known networks, in training and in inference."""

from functools import partial
from itertools import pairwise

from network_adapters import ADAPTERS, job
from torch import nn
from torch.nn.functional import scaled_dot_product_attention

__all__ = ["ADAPTERS", "TOLERANCE", "WORKLOADS"]

TOLERANCE = 5e-2  # ReLUs that flip put PyTorch's own float32 gradients 1% from its float64 ones


class Sum(nn.ModuleList):
    def forward(self, x):
        return self[0](x) + self[1](x)


def skipped(*layers, beside=None):
    return Sum([nn.Sequential(*layers), beside or nn.Identity()])


def normed(inward, outward, kernel=1, stride=1, groups=1, then=None):
    settings = {"padding": kernel // 2, "groups": groups, "bias": False}
    layers = nn.Conv2d(inward, outward, kernel, stride, **settings), nn.BatchNorm2d(outward)
    return nn.Sequential(*layers, *([then()] if then else []))


def pooled(width, classes):
    return nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(width, classes)


def resnet(counts, expansion, width=64, groups=1):
    """With an `expansion` above 1, of bottleneck blocks."""
    layers, inward = [normed(3, width, 7, 2, then=nn.ReLU), nn.MaxPool2d(3, 2, 1)], width
    strides = [[1 + (level > 0)] + [1] * (count - 1) for level, count in enumerate(counts)]
    for middle, stride in ((width * 2**n, s) for n, level in enumerate(strides) for s in level):
        outward = middle * expansion
        if expansion == 1:
            path = normed(inward, middle, 3, stride, then=nn.ReLU), normed(middle, outward, 3)
        else:
            spatial = normed(middle, middle, 3, stride, groups, nn.ReLU)
            path = normed(inward, middle, then=nn.ReLU), spatial, normed(middle, outward)
        is_same = stride == 1 and inward == outward
        projection = None if is_same else normed(inward, outward, 1, stride)
        layers += [skipped(*path, beside=projection), nn.ReLU()]
        inward = outward
    return nn.Sequential(*layers, *pooled(inward, 1000))


def inverted(inward, outward, stride, kernel=3, then=nn.ReLU6, growth=6, gate=nn.Identity):
    wide = growth * inward
    spatial = normed(wide, wide, kernel, stride, wide, then)
    path = normed(inward, wide, then=then), spatial, gate(wide), normed(wide, outward)
    return skipped(*path) if (inward, stride) == (outward, 1) else nn.Sequential(*path)


def mobilenet():
    widths = [16] + [24] * 2 + [32] * 3 + [64] * 4 + [96] * 3 + [160] * 3

    blocks = [inverted(a, b, 2 if b not in (a, 96) else 1) for a, b in pairwise(widths)]
    ends = normed(3, 16, 3, 2, then=nn.ReLU6), normed(160, 1280, then=nn.ReLU6)
    return nn.Sequential(ends[0], *blocks, ends[1], *pooled(1280, 1000))


class SelfAttention(nn.Module):
    def __init__(self, width, heads, is_causal):
        super().__init__()
        self.project, self.merge = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.heads, self.is_causal = heads, is_causal

    def forward(self, x):
        parts = self.project(x).reshape(*x.shape[:2], 3, self.heads, -1).permute(2, 0, 3, 1, 4)
        attended = scaled_dot_product_attention(*parts, is_causal=self.is_causal)
        return self.merge(attended.transpose(1, 2).reshape(x.shape))


def transformer(words, classes, depth, width, heads, *, is_causal):
    layers = [nn.Embedding(words, width)]
    for _ in range(depth):
        dense = nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        layers += [skipped(nn.LayerNorm(width), SelfAttention(width, heads, is_causal))]
        layers += [skipped(nn.LayerNorm(width), *dense)]
    return nn.Sequential(*layers, nn.LayerNorm(width), nn.Linear(width, classes), nn.Flatten(0, 1))


class MeanState(nn.Module):
    def __init__(self, cells):
        super().__init__()
        self.cells = cells
        self.scores = nn.Linear(cells.hidden_size * (2 if cells.bidirectional else 1), 10)

    def forward(self, x):
        states, _ = self.cells(x)
        return self.scores(states.mean(1))


def lstm():
    return MeanState(nn.LSTM(40, 128, num_layers=2, batch_first=True))


gpt = partial(transformer, 4096, 4096, 4, 256, 4, is_causal=True)
encoder = partial(transformer, 8000, 9, 6, 384, 12, is_causal=False)

WORKLOADS = {
    "train_resnet18": job(partial(resnet, [2] * 4, 1), (8, 3, 128, 128), trains=True),
    "train_mobilenet": job(mobilenet, (16, 3, 96, 96), trains=True),
    "train_gpt": job(gpt, (8, 128), trains=True, words=4096),
    "train_lstm": job(lstm, (32, 100, 40), trains=True),
    "infer_resnet50": job(partial(resnet, [3, 4, 6, 3], 4), (1, 3, 224, 224), trains=False),
    "infer_mobilenet": job(mobilenet, (1, 3, 224, 224), trains=False),
    "infer_encoder": job(encoder, (1, 128), trains=False, words=8000),
    "infer_lstm": job(lstm, (1, 200, 40), trains=False),
}
