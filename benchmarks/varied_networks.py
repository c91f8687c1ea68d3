"""A second set of networks: other layers, odd widths and odd batch sizes."""

from functools import partial

import torch
from network_adapters import ADAPTERS, job
from networks import TOLERANCE, MeanState, inverted, normed, pooled, resnet, skipped, transformer
from torch import nn

__all__ = ["ADAPTERS", "TOLERANCE", "WORKLOADS"]


class Level(nn.Module):
    """One level of a U-Net, and all those below it."""

    def __init__(self, inward, widths):
        super().__init__()
        width, *below = widths

        def double(given):
            first, second = nn.Conv2d(given, width, 3, 1, 1), nn.Conv2d(width, width, 3, 1, 1)
            norms = nn.GroupNorm(4, width), nn.GroupNorm(4, width)
            return nn.Sequential(first, norms[0], nn.GELU(), second, norms[1], nn.GELU())

        self.enter, self.below = double(inward), None
        if below:
            up = nn.ConvTranspose2d(below[0], width, 3, 2, 1, output_padding=1)
            self.below = nn.Sequential(nn.AvgPool2d(2), Level(width, below), up)
            self.leave = double(2 * width)

    def forward(self, x):
        x = self.enter(x)
        return x if self.below is None else self.leave(torch.cat([x, self.below(x)], 1))


class Pixels(nn.Module):
    def forward(self, x):
        return x.movedim(1, -1).flatten(0, -2)


def unet():
    return nn.Sequential(Level(1, [20, 44, 88]), nn.Conv2d(20, 3, 1), Pixels())


class Excitation(nn.Sequential):
    def __init__(self, width):
        narrow = nn.Conv2d(width, width // 16, 1), nn.SiLU(), nn.Conv2d(width // 16, width, 1)
        super().__init__(nn.AdaptiveAvgPool2d(1), *narrow, nn.Sigmoid())

    def forward(self, x):
        return x * super().forward(x)


def efficient():
    """5 by 5 depthwise kernels, with squeeze and excitation."""
    block = partial(inverted, kernel=5, then=nn.SiLU, growth=4, gate=Excitation)
    stages = [(24, 40, 2), (40, 40, 1), (40, 72, 2), (72, 72, 1), (72, 120, 2), (120, 120, 1)]
    stem = normed(3, 24, 3, 2, then=nn.SiLU)
    return nn.Sequential(stem, *(block(*stage) for stage in stages), *pooled(120, 37))


def dilated():
    """A 1-D network, as for sound."""
    layers = [nn.Conv1d(13, 75, 7, 2, 3)]
    for gap in (1, 2, 4, 8, 16):
        spread = nn.Conv1d(75, 150, 3, padding=gap, dilation=gap)
        layers.append(skipped(spread, nn.GLU(1), nn.Conv1d(75, 75, 1)))
    return nn.Sequential(*layers, nn.Conv1d(75, 29, 1), Pixels())


def gru():
    return MeanState(nn.GRU(33, 90, num_layers=2, batch_first=True, bidirectional=True))


decoder = partial(transformer, 9001, 9001, 6, 520, 10, is_causal=True)
resnext = partial(resnet, [1, 2, 2], 2, width=96, groups=24)

WORKLOADS = {
    "train_unet": job(unet, (3, 1, 88, 72), trains=True),
    "train_efficient": job(efficient, (11, 3, 104, 104), trains=True),
    "train_gru": job(gru, (13, 77, 33), trains=True),
    "train_dilated": job(dilated, (5, 13, 999), trains=True),
    "infer_prompt": job(decoder, (1, 7), trains=False, words=9001),
    "infer_resnext": job(resnext, (3, 3, 150, 110), trains=False),
    "infer_efficient": job(efficient, (1, 3, 190, 190), trains=False),
    "infer_unet": job(unet, (1, 1, 180, 140), trains=False),
}
