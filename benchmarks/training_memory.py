"""The rise in peak memory over a few steps of Adam, and their time, beside PyTorch. Linux only.

Each library trains each network in a fresh process. symgraph imports it through ONNX.

    python benchmarks/training_memory.py [NETWORK ...]
"""

import argparse
import ctypes
import gc
import multiprocessing
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import torch
from memory import megabytes
from torch import nn

STEPS, CLASSES, WORDS = 3, 10, 30522


class EncoderLayer(nn.Module):
    def __init__(self, width, heads):
        super().__init__()
        self.heads, self.first, self.second = heads, nn.LayerNorm(width), nn.LayerNorm(width)
        self.inward, self.outward = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.expand = nn.Sequential(
            nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        )

    def forward(self, x):
        heads = self.inward(x).reshape(*x.shape[:2], 3, self.heads, -1).permute(2, 0, 3, 1, 4)
        mixed = nn.functional.scaled_dot_product_attention(heads[0], heads[1], heads[2])
        x = self.first(x + self.outward(mixed.transpose(1, 2).reshape(x.shape)))
        return self.second(x + self.expand(x))


class FirstToken(nn.Module):
    def forward(self, x):
        return x[:, 0]


def encoder():
    """The shape of DistilBERT."""
    layers = [EncoderLayer(768, 12) for _ in range(6)]
    return [nn.Embedding(WORDS, 768), *layers, FirstToken(), nn.Linear(768, CLASSES)]


def perceptron(width, depth):
    layers = [layer for _ in range(depth) for layer in (nn.Linear(width, width), nn.GELU())]
    return [*layers, nn.Linear(width, CLASSES)]


def convolutional():
    layers = []
    for narrow, wide in [(3, 32), (32, 32), (32, 64), (64, 64)]:
        layers += [nn.Conv2d(narrow, wide, 3, padding=1), nn.BatchNorm2d(wide), nn.ReLU()]
    return [*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, CLASSES)]


NETWORKS = {  # from mostly weights to mostly activations
    "wide": (partial(perceptron, 2048, 8), (32, 2048)),
    "encoder_short": (encoder, (4, 32)),
    "encoder": (encoder, (8, 128)),
    "deep": (partial(perceptron, 256, 40), (4096, 256)),
    "convolutional": (convolutional, (32, 3, 96, 96)),
}
TINY = partial(perceptron, 64, 1), (8, 64)


def problem(name):
    torch.manual_seed(0)
    layers, shape = TINY if name == "tiny" else NETWORKS[name]
    network = nn.Sequential(*layers())
    for tensor in network.state_dict().values():
        if tensor.ndim == 1:  # equal tensors would be merged on export
            tensor += 0.01 * torch.rand_like(tensor)
    x = torch.randint(WORDS, shape) if layers is encoder else torch.randn(shape)
    return network, x, torch.randint(CLASSES, shape[:1])


def with_torch(name, fused):
    network, x, labels = problem(name)
    optimizer = torch.optim.Adam(network.parameters(), 1e-5, fused=fused)

    def step():
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(network(x), labels)
        loss.backward()
        optimizer.step()
        return loss.item()

    return step


def with_symgraph(name):
    import symgraph as sg

    network, x, labels = problem(name)
    with tempfile.TemporaryDirectory() as folder:
        names = {"input_names": ["x"], "output_names": ["logits"]}
        path = f"{folder}/model.onnx"
        torch.onnx.export(network.eval(), x, path, dynamo=False, do_constant_folding=False, **names)
        sd = sg.import_onnx(path)
    sd.convert_to_variables([name for name, _ in network.named_parameters()])
    sd.enable_batch_norm_training()
    classes = sd.placeholder("labels", labels.shape, "int64")
    sd.set_loss_variables(sd.loss.sparse_softmax_cross_entropy(classes, sd["logits"]))
    sd.set_training_config(sg.TrainingConfig(sg.Adam(1e-5)))
    batch = {"x": x.numpy(), "labels": labels.numpy()}
    return lambda: sd.fit([batch], progress=False).loss[0]


LIBRARIES = {
    "torch": partial(with_torch, fused=False),
    "torch, fused Adam": partial(with_torch, fused=True),
    "symgraph": with_symgraph,
}


def measure(library, name):
    """The rise in megabytes, compiling included; the quickest step's seconds; the last loss."""
    LIBRARIES[library]("tiny")()  # loads the library's own code
    step, seconds = LIBRARIES[library](name), []
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)  # or the steps would reuse what preparing has freed
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = megabytes("VmRSS")
    for _ in range(STEPS):
        began, loss = time.perf_counter(), step()
        seconds.append(time.perf_counter() - began)
    return megabytes("VmHWM") - before, min(seconds), loss


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("networks", nargs="*", default=NETWORKS, help=", ".join(NETWORKS))
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for name in parser.parse_args().networks:
            found = {library: pool.apply(measure, (library, name)) for library in LIBRARIES}
            cells = (f"{k} {rise:.0f} MB, {s * 1e3:.0f} ms" for k, (rise, s, _) in found.items())
            print(f"{name}: {'; '.join(cells)}", flush=True)
            np.testing.assert_allclose(found["symgraph"][2], found["torch"][2], rtol=0.02)


if __name__ == "__main__":
    main()
