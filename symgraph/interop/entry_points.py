"""The public functions. Each imports its format's library only when it is called."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from symgraph.core.arguments import bool_argument
from symgraph.core.extras import require_extra
from symgraph.core.variable import VariableLike
from symgraph.samediff import SameDiff

if TYPE_CHECKING:
    import onnx
    import torch

    from symgraph.interop.files import FilePath


def _names(outputs: str | Sequence[str] | None) -> Sequence[str] | None:
    return [outputs] if isinstance(outputs, str) else outputs


def import_onnx(
    path_or_model: FilePath | onnx.ModelProto,
    outputs: str | Sequence[str] | None = None,
    *,
    shapes: Mapping[str, Sequence[int | str | None]] | None = None,
    constants: Mapping[str, Any] | None = None,
) -> SameDiff:
    """An ONNX model as a graph with the model's own value names. Its weights are constants.

    It takes the `onnx` extra. `sd.make_trainable()` prepares the result for fine-tuning.

    Parameters
    ----------
    path_or_model
        A file, or a loaded model.
    outputs
        The names of the values to import, with all that they need; by default, the model's outputs.
    shapes
        Sets or relaxes the shapes of inputs, as in `{"input": ("batch", 576)}`.
    constants
        Fixes the values of inputs, as in `{"rate": 16000}`.
    """
    require_extra("onnx", "onnx", "import_onnx")
    from symgraph.interop.inputs import InputOptions
    from symgraph.interop.onnx.importer import import_model

    return import_model(path_or_model, _names(outputs), InputOptions(shapes, constants))


def import_tensorflow(
    path: FilePath,
    outputs: str | Sequence[str] | None = None,
    *,
    signature: str = "serving_default",
    shapes: Mapping[str, Sequence[int | str | None]] | None = None,
    constants: Mapping[str, Any] | None = None,
) -> SameDiff:
    """A TensorFlow model as a graph with the model's own names. Its weights are constants.

    It takes the `tensorflow` extra, but not TensorFlow itself.

    Parameters
    ----------
    path
        A SavedModel folder, or a frozen graph in binary or text.
    outputs
        The names of the values to import, with all that they need; by default, the signature's
        outputs or all of a frozen graph.
    signature
        Picks one of a SavedModel's, whose keys name the inputs and outputs.
    shapes
        Sets or relaxes the shapes of inputs, as in `{"x": ("batch", 28, 28)}`.
    constants
        Fixes the values of inputs, as in `{"rate": 16000}`.
    """
    require_extra("tensorboard", "tensorflow", "import_tensorflow")
    from symgraph.interop.inputs import InputOptions
    from symgraph.interop.tensorflow.importer import import_model

    return import_model(path, _names(outputs), signature, InputOptions(shapes, constants))


def import_keras(
    path: FilePath, *, regularizers: bool = True, constraints: bool = True
) -> SameDiff:
    """A Keras or TensorFlow.js layers model as a graph that is ready to train.

    Inputs and results have their layers' names. Weights are trainable as they were there, and batch
    norm and dropout follow the `training` flag. It takes the `keras` extra.

    Parameters
    ----------
    path
        A `.keras` file, an `.h5` file, or a `model.json` or its folder. Code in the file is
        refused, and never run.
    regularizers
        Whether training adds the penalties of the layers' regularisers to its loss, as Keras does.
    constraints
        Whether training refuses a weight that has a constraint, which it cannot apply. False trains
        the weight without it.
    """
    require_extra("h5py", "keras", "import_keras")
    from symgraph.interop.keras.importer import import_model

    return import_model(path, bool_argument(regularizers), bool_argument(constraints))


def import_torch(module: torch.nn.Module, inputs: Mapping[str, Any]) -> SameDiff:
    """A PyTorch module as a graph that is ready to train. The module itself does not change.

    The result is named "output", the items of a tuple "output_0" and so on, and those of a dict by
    their keys. It takes the `torch` extra.

    Parameters
    ----------
    module
        Its parameters and buffers keep their `state_dict` names and layouts, and the `training`
        flag chooses between its `train()` and its `eval()`.
    inputs
        From arguments of `forward` to examples. A tensor or an array becomes a placeholder, whose
        first axis is free where the module allows it. Any other value is fixed.
    """
    for library in ("torch", "onnx", "onnxscript"):
        require_extra(library, "torch", "import_torch")
    from symgraph.interop.torch.importer import import_module

    return import_module(module, inputs)


def export_onnx(
    sd: SameDiff, path: FilePath, outputs: VariableLike | Sequence[VariableLike]
) -> None:
    """Write what `outputs` need, gradients included, as an ONNX model in inference mode.

    `sd` is their graph, and `path` the file, which has opset 18 and holds at most 2 GB. One error
    lists all that cannot be exported.

    Parameters
    ----------
    sd
        The graph, whose stored values go into the file.
    path
        The file to write.
    outputs
        A variable or a name, or a list of them.
    """
    require_extra("onnx", "onnx", "export_onnx")
    from symgraph.interop.onnx.export.exporter import export_model

    export_model(sd, path, sd.graph.select(outputs))
