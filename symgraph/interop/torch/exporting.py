"""One mode of a module as an ONNX model without its weights."""

import logging
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import onnx
import torch

from symgraph.core.errors import SymgraphError, UnsupportedOperationError
from symgraph.interop.torch.markers import Marking
from symgraph.interop.torch.structure import map_tensors, named_tensors, weights_of

WEIGHT_PREFIX = "module."


@dataclass
class FreeAxis:
    """A first axis for which the trace holds from `least` to `most` rows."""

    symbol: str
    least: int
    most: float


@dataclass
class Exported:
    model: onnx.ModelProto
    output_names: list[str]
    first_axes: list[FreeAxis | None]
    """For each input; None if its size is fixed."""


class _Flat(torch.nn.Module):
    """The module as a function from tensors to tensors."""

    def __init__(self, module: torch.nn.Module, examples: Mapping[str, Any]) -> None:
        super().__init__()
        self.module, names = module, list[str]()

        def call(tensors: tuple[torch.Tensor, ...]) -> list[torch.Tensor]:
            given = iter(tensors)
            arguments = map_tensors(lambda _: next(given), examples)
            with Marking():
                results = named_tensors(module(**arguments))
            names[:] = [name for name, _ in results]
            return [tensor for _, tensor in results]

        # Tracing undoes changes to a module's attributes, but not to what a function holds.
        self.call = call
        self.output_names: Callable[[], list[str]] = lambda: names

    def forward(self, *tensors: torch.Tensor) -> list[torch.Tensor]:
        return self.call(tensors)


def export(module: torch.nn.Module, examples: Mapping[str, Any], training: bool) -> Exported:
    module.train(training)
    flat, tensors = _Flat(module, examples), tuple(x for _, x in named_tensors(examples))
    free = tuple({0: torch.export.Dim.AUTO} if x.ndim else None for x in tensors)
    try:
        with _quiet():
            traced = torch.export.export(flat, tensors, dynamic_shapes={"tensors": free})
            # Optimising would fold, transpose and merge the weights.
            program: Any = torch.onnx.export(traced, optimize=False, verbose=False)
    except SymgraphError:
        raise
    except Exception as error:
        raise UnsupportedOperationError(
            f"PyTorch cannot export {type(module).__name__} in "
            f"{'train' if training else 'eval'}(): {_reason(error)}"
        ) from error
    _refuse_changed_weights(program.exported_program.graph_signature)
    for name in weights_of(module):  # they would be copied, and a model holds at most 2 GB
        program.model.graph.initializers.pop(WEIGHT_PREFIX + name, None)
    return Exported(program.model_proto, flat.output_names(), _first_axes(traced))


@contextmanager
def _quiet() -> Iterator[None]:
    """The exporter warns of its own affairs, such as that torchvision is not installed."""
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logger.setLevel(level)


def _reason(error: BaseException) -> str:
    while isinstance(error, torch.onnx.OnnxExporterError) and error.__cause__:
        error = error.__cause__
    return str(error).strip().partition("\n")[0] or repr(error)


def _refuse_changed_weights(signature: torch.export.ExportGraphSignature) -> None:
    changed = [*signature.buffers_to_mutate.values(), *signature.parameters_to_mutate.values()]
    # A batch norm's count of batches has no bearing on any result.
    names = [
        n.removeprefix(WEIGHT_PREFIX) for n in changed if not n.endswith("num_batches_tracked")
    ]
    if names:
        raise UnsupportedOperationError(
            f"forward changes {', '.join(map(repr, names))}, but only the statistics of batch "
            "norms can change in an imported module"
        )


def _first_axes(traced: torch.export.ExportedProgram) -> list[FreeAxis | None]:
    axes: list[FreeAxis | None] = []
    for node in traced.graph.find_nodes(op="placeholder"):
        if node.name in traced.graph_signature.user_inputs:
            size = next(iter(node.meta["val"].shape), 1)
            symbol = size.node.expr if isinstance(size, torch.SymInt) else None
            if symbol is None or symbol.is_number:
                axes.append(None)
            else:
                span = traced.range_constraints[symbol]
                # Tracing assumes at least two rows of any module, which says nothing of this one.
                least = int(span.lower) if span.lower > 2 else 0
                axes.append(FreeAxis(str(symbol), least, float(span.upper)))
    return axes
