"""How the processor time of each stage grows: tenfold is the aim, for ten times the nodes.

python benchmarks/scaling.py [--nodes 10000]
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np

import symgraph as sg


def timed(function):
    began = time.process_time()
    result = function()
    return result, time.process_time() - began


def chain(sd, nodes):
    """Elementwise ops, one after another, each of which the gradient needs."""
    x = y = sd.placeholder("x", ("batch", 4))
    for index in range(nodes):
        y = (sd.math.tanh, lambda v: v * 1.01, lambda v: v + x)[index % 3](y)
    return x, y.sum()


def chain_stages(nodes):
    sd = sg.SameDiff()
    feeds = {"x": np.ones((8, 4), "float32")}
    (x, loss), define = timed(lambda: chain(sd, nodes))
    slope, differentiate = timed(lambda: sd.grad(x, of=loss))
    _, interpret = timed(lambda: sd.output(feeds, [loss, slope]))
    stages = {"define": define, "differentiate": differentiate, "interpret": interpret}
    return stages | {"all three": sum(stages.values())}


def file_stages(nodes):
    sd = sg.SameDiff()
    loss = chain(sd, nodes)[1]
    with tempfile.TemporaryDirectory() as folder:
        saved, exported = Path(folder, "model.safetensors"), Path(folder, "model.onnx")
        stages = {
            "save": lambda: sd.save(saved),
            "load": lambda: sg.SameDiff.load(saved),
            "export to ONNX": lambda: sg.export_onnx(sd, exported, loss),
            "import from ONNX": lambda: sg.import_onnx(exported),
        }
        return {name: timed(stage)[1] for name, stage in stages.items()}


def display_stages(nodes):
    sd = sg.SameDiff()
    x, loss = chain(sd, nodes)
    slope = sd.grad(x, of=loss)
    return {"draw": timed(lambda: sd.draw()._repr_svg_())[1], "formula": timed(slope.to_latex)[1]}


def compile_stages(layers):
    """Layers of different widths, so that few can share their code."""
    sd = sg.SameDiff(seed=0)
    h = sd.placeholder("x", ("batch", 8))
    weights = []
    for index in range(layers):
        weights.append(sd.var(None, shape=(h.shape[1], 9 + index), init="xavier"))
        h = sd.nn.relu(sg.BatchNormalization()(h @ weights[-1], training=True))
    step = sd.compile(sd.grad(weights, of=h.sum()))
    return {"compile": timed(lambda: step({"x": np.ones((8, 8), "float32")}))[1]}


def jacobian_stages(size):
    sd = sg.SameDiff(seed=0)
    x = sd.placeholder("x", (size,))
    y = sd.nn.softmax(sd.math.tanh(x @ sd.var("w", shape=(size, size), init="xavier")))
    return {"jacobian": timed(lambda: sd.jacobian(y, x).eval({x: np.ones(size)}))[1]}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=10_000)
    nodes = parser.parse_args().nodes
    for stages in (compile_stages, file_stages, display_stages):
        stages(1)  # loads the libraries
    for stages, size, unit in [
        (chain_stages, nodes, "nodes"),
        (file_stages, nodes, "nodes"),
        (display_stages, nodes, "nodes"),
        (compile_stages, nodes // 1000, "layers"),
        (jacobian_stages, 100, "rows and columns"),
    ]:
        small, large = stages(size), stages(10 * size)
        for stage in small:
            print(
                f"{stage}: {small[stage]:.3g} s for {size:,} {unit}, {large[stage]:.3g} s for "
                f"{10 * size:,} ({large[stage] / small[stage]:.1f}x)"
            )


if __name__ == "__main__":
    main()
