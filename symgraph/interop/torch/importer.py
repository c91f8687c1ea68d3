"""A module's two modes as one graph.

`forward` may do anything with `self.training`, so it is traced once in each mode. The traces share
their inputs and weights, and each output picks its trace by the run's flag.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import torch

from symgraph.core.dtypes import INT64
from symgraph.core.errors import UnsupportedOperationError
from symgraph.core.variable import SDVariable, VariableType
from symgraph.interop.building import ImportTarget
from symgraph.interop.onnx.importer import import_into
from symgraph.interop.torch.comparing import require_same_results
from symgraph.interop.torch.exporting import WEIGHT_PREFIX, Exported, export
from symgraph.interop.torch.operators import ENTRIES
from symgraph.interop.torch.preparing import check_training, copy_of, examples_of, with_several_rows
from symgraph.interop.torch.structure import named_tensors, weights_of
from symgraph.ops.primitives.bounds import checked, provided
from symgraph.ops.primitives.modes import ByMode
from symgraph.samediff import SameDiff


class _Target(ImportTarget):
    def advice(self, variable: SDVariable) -> str:
        """The options of the other importers do not exist here."""
        return ""


def import_module(original: torch.nn.Module, inputs: Mapping[str, Any]) -> SameDiff:
    with torch.inference_mode(False), torch.enable_grad(), torch.random.fork_rng([]):
        return _import(copy_of(original), inputs)


def _import(module: torch.nn.Module, inputs: Mapping[str, Any]) -> SameDiff:
    target = _Target()
    weights = _weights(target, module)
    examples, (inference, training) = _both_modes(module, examples_of(module, inputs))
    if training.output_names != inference.output_names:
        raise UnsupportedOperationError(
            f"forward returns {training.output_names} in train(), but {inference.output_names} in "
            "eval(): wrap it in a module that returns the same in both"
        )
    _require_distinct_names(module, examples, inference.output_names)
    fed = _inputs(target, examples, [inference, training])

    def imported(exported: Exported, scope: str) -> list[SDVariable]:
        names = [item.name for item in exported.model.graph.input]
        values = weights | dict(zip(names, fed, strict=True))
        return import_into(target, exported.model, values, ENTRIES, scope)

    if training.model.graph == inference.model.graph:
        results = inferred = imported(inference, "forward/")
    else:
        trained, inferred = imported(training, "train/"), imported(inference, "eval/")
        results = [ByMode.of(*pair) for pair in zip(trained, inferred, strict=True)]
    for name, result in zip(inference.output_names, results, strict=True):
        target.named(result, name)
    outputs = dict(zip(inference.output_names, inferred, strict=True))
    require_same_results(target.sd, outputs, module, examples)
    check_training(module, examples)
    return target.sd


def _require_distinct_names(
    module: torch.nn.Module, examples: Mapping[str, Any], outputs: Sequence[str]
) -> None:
    owners = dict.fromkeys(weights_of(module), "a parameter or buffer")
    inputs = [name for name, _ in named_tensors(examples)]
    for owner, names in (("an argument of forward", inputs), ("a result of forward", outputs)):
        for name in names:
            if name in owners:
                raise UnsupportedOperationError(
                    f"{name!r} names both {owners[name]} and {owner}, but a graph has one value "
                    "for each name: rename one, or wrap the module in another"
                )
            owners[name] = owner


def _both_modes(
    module: torch.nn.Module, examples: dict[str, Any]
) -> tuple[dict[str, Any], list[Exported]]:
    """The examples that were traced, and the traces of `eval()` and `train()`."""
    several = with_several_rows(module, examples)
    modes = [export(module, several, training) for training in (False, True)]
    pairs = enumerate(zip(named_tensors(examples), named_tensors(several), strict=True))
    repeated = [position for position, ((_, x), (_, y)) in pairs if x.shape != y.shape]
    if all(mode.first_axes[position] for mode in modes for position in repeated):
        return several, modes
    # The trace holds for two rows alone, where the example has one.
    return examples, [export(module, examples, training) for training in (False, True)]


def _weights(target: ImportTarget, module: torch.nn.Module) -> dict[str, SDVariable]:
    """A tied weight is stored under its first name, and its other names read that."""
    stored: dict[int, SDVariable] = {}
    weights = weights_of(module)
    for name, weight in weights.items():
        if id(weight) not in stored:
            kind = VariableType.VARIABLE if weight.requires_grad else VariableType.CONSTANT
            array = weight.detach().numpy().copy()
            stored[id(weight)] = target.sd.graph.add_stored(None, kind, array)
        target.named(stored[id(weight)], name)
    return {WEIGHT_PREFIX + name: stored[id(weight)] for name, weight in weights.items()}


def _inputs(
    target: ImportTarget, examples: Mapping[str, Any], modes: Sequence[Exported]
) -> list[SDVariable]:
    """The first free axis is named "batch", as are those that the module needs equal to it."""
    sd, fed, size_names = target.sd, [], dict[str, str]()
    for position, (name, example) in enumerate(named_tensors(examples)):
        shape: list[int | str] = [*example.shape]
        axes = [axis for mode in modes if (axis := mode.first_axes[position])]
        if is_free := len(axes) == len(modes):
            unused = f"{name}_rows" if size_names else "batch"
            shape[0] = size_names.setdefault(axes[0].symbol, unused)
        x = target.named(sd.placeholder(None, shape, example.numpy().dtype), name)
        if is_free:
            x = _limited(x, max(axis.least for axis in axes), min(axis.most for axis in axes))
        fed.append(x)
    return fed


def _limited(x: SDVariable, least: int, most: float) -> SDVariable:
    """With another number of rows, `forward` could take a path that was not traced."""
    if not least and most == math.inf:
        return x
    rows = x.graph.sd.scalar(x.shape[0], INT64)
    message = f"the module was traced for {least} to {most:.0f} rows of {x.name!r}"
    return provided(x, checked((rows >= least) & (rows <= most), message))
