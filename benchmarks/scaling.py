"""How the time of each stage grows with the graph: tenfold is the aim, for ten times the nodes.

python benchmarks/scaling.py [--nodes 10000]
"""

import argparse
import time

import numpy as np

import symgraph as sg


def timed(function):
    began = time.perf_counter()
    result = function()
    return result, time.perf_counter() - began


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
    compile_stages(1)  # loads LLVM
    for stages, size, unit in [
        (chain_stages, nodes, "nodes"),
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
