"""How each library runs a PyTorch network: one step of gradient descent, or inference.

PyTorch gets images channels last, its faster layout. onnxruntime and symgraph read the exported
ONNX file. A step is checked by its loss and by the change in every weight.
"""

import io
from typing import NamedTuple

import numpy as np
import torch

RATE = 0.05


class Job(NamedTuple):
    module: torch.nn.Module
    onnx: bytes
    x: np.ndarray
    labels: np.ndarray | None
    """None for inference."""


def job(make, shape, *, trains, words=None):
    """A workload: `make()` gives a module whose result has a row of scores for each label."""

    def build(rng):
        torch.manual_seed(0)
        module, file = make().eval(), io.BytesIO()
        x = rng.integers(0, words, shape) if words else rng.standard_normal(shape, np.float32)
        example = torch.from_numpy(x)
        with torch.no_grad():
            # The exporter would merge vectors that are equal, as new gains and biases are.
            for vector in module.state_dict().values():
                if vector.ndim == 1 and vector.is_floating_point():
                    vector += torch.rand_like(vector) / 10
            rows, classes = module(example).shape
        settings = {"input_names": ["x"], "output_names": ["scores"], "dynamo": False}
        torch.onnx.export(module, (example,), file, do_constant_folding=not trains, **settings)
        return Job(module, file.getvalue(), x, rng.integers(0, classes, rows) if trains else None)

    return build


def _checked(loss, old, new):
    """Lazy, so that timed steps do not compute the differences."""
    yield loss
    yield from (after - before for before, after in zip(old, new, strict=True))


class Eager:
    def wrapped(self, module):
        return module

    def prepare(self, work):
        module, x = work.module.train(work.labels is not None), torch.from_numpy(work.x)
        if x.ndim == 4:
            module = module.to(memory_format=torch.channels_last)
            x = x.contiguous(memory_format=torch.channels_last)
        forward, weights = self.wrapped(module), [*module.parameters()]
        if work.labels is None:
            return torch.no_grad()(lambda: [forward(x)])
        optimiser = torch.optim.SGD(weights, RATE, fused=True)
        labels, old = torch.from_numpy(work.labels), [w.detach().clone() for w in weights]

        def step():
            optimiser.zero_grad()
            (loss := torch.nn.functional.cross_entropy(forward(x), labels)).backward()
            optimiser.step()
            return _checked(loss.detach(), old, (w.detach() for w in weights))

        return step


class Compiled(Eager):
    def wrapped(self, module):
        torch.compiler.reset()
        return torch.compile(module, dynamic=False, options={"freezing": True})


class OnnxRuntime:
    def prepare(self, work):
        import onnxruntime

        if work.labels is not None:
            raise NotImplementedError("it does not train")
        session = onnxruntime.InferenceSession(work.onnx)
        return lambda: session.run(None, {"x": work.x})


class Symgraph:
    def __init__(self):
        import onnx

        import symgraph

        self.onnx, self.sg = onnx, symgraph

    def prepare(self, work):
        sd = self.sg.import_onnx(self.onnx.load_from_string(work.onnx))
        if work.labels is None:
            function = sd.compile(["scores"])
            return lambda: function({"x": work.x}).values()
        names = [*dict(work.module.named_parameters())]
        sd.convert_to_variables(names)
        sd.enable_batch_norm_training()
        batches = [{"x": work.x, "labels": work.labels.reshape(len(work.x), -1)}]
        labels = sd.placeholder("labels", batches[0]["labels"].shape, "int64")
        loss = sd.loss.sparse_softmax_cross_entropy(labels.reshape((-1,)), sd["scores"])
        sd.set_loss_variables(loss)
        sd.set_training_config(self.sg.TrainingConfig(self.sg.Sgd(RATE)))
        old = [sd[name].value for name in names]
        return lambda: _checked(
            sd.fit(batches, progress=False).loss[0], old, (sd[name].value for name in names)
        )


ADAPTERS = {
    "torch": Eager,
    "torch.compile": Compiled,
    "onnxruntime": OnnxRuntime,
    "symgraph.compiled": Symgraph,
}
