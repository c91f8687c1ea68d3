"""`SameDiff`, the one object that users hold. It only delegates."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, Literal, overload

from numpy.typing import ArrayLike, DTypeLike

from symgraph.compiler.compiled import CompiledFunction
from symgraph.core import edits
from symgraph.core.dtypes import DType, as_dtype, require_kind, storable
from symgraph.core.errors import InvalidArgumentError, ShapeError, about
from symgraph.core.graph import Graph
from symgraph.core.journal import transaction
from symgraph.core.shapes import ShapeLike
from symgraph.core.variable import Feeds, SDVariable, VariableLike, VariableType
from symgraph.debug.nan_tracing import NanOrigin, find_nan
from symgraph.debug.profiling import Profile, profile
from symgraph.display.summary import html_summary, text_summary, totals
from symgraph.editing import batch_norm, fine_tuning, replacing
from symgraph.namespaces.base import BaseOps
from symgraph.namespaces.bitwise import Bitwise
from symgraph.namespaces.cnn import Convolutions
from symgraph.namespaces.control_flow import ControlFlowOps
from symgraph.namespaces.image import Images
from symgraph.namespaces.linalg import LinearAlgebra
from symgraph.namespaces.loss import Loss
from symgraph.namespaces.math import Math
from symgraph.namespaces.nn import NeuralNetwork
from symgraph.namespaces.random import Random
from symgraph.namespaces.rnn import Recurrent
from symgraph.runtime.results import Results
from symgraph.runtime.session import Session, gradients_planning, outputs_planning
from symgraph.training.fitting import Fitting
from symgraph.training.initializers import Initializer, initial_value
from symgraph.training.trainer import Trainer
from symgraph.transforms import jacobians
from symgraph.transforms.autodiff import gradients

if TYPE_CHECKING:
    from symgraph.display.picture import Picture
    from symgraph.symbolic.formulas.derivation import Derivation

Variables = VariableLike | Sequence[VariableLike]


class SameDiff(ControlFlowOps, BaseOps, Fitting, defines_ops=False):
    """A graph: define it with variables and ops, then run it. `seed` fixes all its randomness."""

    def __init__(self, seed: int | None = None, dtype: DTypeLike = "float32") -> None:
        super().__init__(Graph(self, seed, dtype))
        self.math = Math(self.graph)
        self.bitwise = Bitwise(self.graph)
        self.random = Random(self.graph)
        self.nn = NeuralNetwork(self.graph)
        self.cnn = Convolutions(self.graph)
        self.image = Images(self.graph)
        self.loss = Loss(self.graph)
        self.linalg = LinearAlgebra(self.graph)
        self.rnn = Recurrent(self.graph)
        self._session = Session(self.graph)
        self.trainer = Trainer(self.graph)

    @property
    def dtype(self) -> DType:
        """The floating dtype of what is made from Python numbers or from a shape alone."""
        return self.graph.dtype

    # Variables

    @transaction
    def placeholder(
        self, name: str | None, shape: ShapeLike, dtype: DTypeLike | None = None
    ) -> SDVariable:
        """An input that each run is fed. A size is an int, a name, or None (or -1) for any."""
        with about(f"placeholder({name!r})"):
            if shape is None or isinstance(shape, str):
                raise ShapeError(
                    f"the shape must be a tuple with a size for each axis, not {shape!r}"
                )
            declared = self.graph.sizes.declare(shape, may_name=True)
            dtype = self.graph.dtype_or_default(dtype)
            return self.graph.add_leaf(name, VariableType.PLACEHOLDER, dtype, declared)

    @transaction
    def var(
        self,
        name: str | None,
        value: ArrayLike | None = None,
        *,
        shape: ShapeLike | None = None,
        init: str | Initializer | None = None,
        dtype: DTypeLike | None = None,
    ) -> SDVariable:
        """A trainable variable: a copy of `value`, or float32 of `shape`, filled by `init`."""
        with about(f"var({name!r})"):
            if (value is None) == (shape is None) or (value is not None and init is not None):
                raise InvalidArgumentError("give either a value, or a shape and an init")
            if isinstance(value, tuple) and value and all(type(item) is int for item in value):
                raise InvalidArgumentError(
                    f"for that shape pass shape={value}; for those values, a list"
                )
            if shape is not None:
                value = initial_value(self.graph, name, init or "zeros", shape)
                dtype = self.graph.dtype_or_default(dtype)
            array = storable(value, dtype, "the value", self.dtype, trained=True)
            return self.graph.add_stored(name, VariableType.VARIABLE, array)

    def constant(
        self, name: str | None, value: ArrayLike, dtype: DTypeLike | None = None
    ) -> SDVariable:
        """A stored copy of `value` that training leaves alone."""
        with about(f"constant({name!r})"):
            array = storable(value, dtype, "the value", self.dtype)
            return self.graph.add_stored(name, VariableType.CONSTANT, array)

    def name_scope(self, scope: str) -> AbstractContextManager[None]:
        """Within `with sd.name_scope("block"):`, new names start with "block/"."""
        return self.graph.scoped(f"{self.graph.scope}{scope}/")

    def redefining(self) -> AbstractContextManager[None]:
        """Within `with sd.redefining():`, a name that is taken goes to the new variable.

        The old one leaves the graph, with all that was computed from it. If the block fails, none
        of it happened.
        """
        return self.graph.redefining()

    def _ipython_key_completions_(self) -> list[str]:
        return [variable.name for variable in self.variables]

    def __getitem__(self, name: VariableLike) -> SDVariable:
        return self.graph[name]

    def __contains__(self, name: object) -> bool:
        return self.graph.has(name)

    @property
    def variables(self) -> list[SDVariable]:
        """Every variable, in order of definition."""
        with self.graph.journal.lock:
            return list(self.graph.variables.values())

    def summary(self) -> str:
        """A table of the variables."""
        return text_summary(self.graph)

    def __repr__(self) -> str:
        return f"<SameDiff: {totals(self.graph)}>"

    def _repr_html_(self) -> str:
        return html_summary(self.graph)

    def draw(
        self,
        outputs: Variables | None = None,
        *,
        collapse: str | Sequence[str] = (),
        max_boxes: int = 100,
    ) -> Picture:
        """A picture of the graph, or of what `outputs` need. It takes the `viz` extra.

        Each name scope in `collapse` is one box. Past `max_boxes`, the picture is an overview.
        """
        from symgraph.display.picture import draw

        return draw(self.graph, outputs, collapse, max_boxes)

    def _formula(self, variable: SDVariable, language: Literal["text", "latex", "python"]) -> str:
        from symgraph.symbolic.formulas import formula

        return formula(variable, language)

    # Differentiation

    def set_loss_variables(self, *losses: Variables) -> None:
        """Make these the graph's losses, in place of earlier ones. Their elements are summed."""
        chosen = [variable for loss in losses for variable in self.graph.select(loss)]
        gradients.require_floating(chosen)
        self.graph.losses = tuple(dict.fromkeys(chosen))

    def add_loss_variable(self, loss: VariableLike) -> None:
        """Add one more loss to those set so far."""
        self.set_loss_variables(self.graph.losses, loss)

    @overload
    def grad(  # type: ignore[overload-overlap]
        self, wrt: VariableLike, of: Variables | None = None, *, seed: Any = None
    ) -> SDVariable: ...

    @overload
    def grad(
        self, wrt: Sequence[VariableLike], of: Variables | None = None, *, seed: Any = None
    ) -> list[SDVariable]: ...

    def grad(
        self, wrt: Variables, of: Variables | None = None, *, seed: Any = None
    ) -> SDVariable | list[SDVariable]:
        """The gradient for `wrt`, as variables that can be run, compiled or differentiated again.

        `of` defaults to the summed losses. If it is not a scalar, `seed` weighs its elements; for
        a list `of`, `seed` is a list too.
        """
        results = gradients.requested(self.graph, self.graph.select(wrt), of, seed)
        return results[0] if isinstance(wrt, str | SDVariable) else results

    def derivation(self, wrt: VariableLike, of: VariableLike | None = None) -> Derivation:
        """The chain rule for the gradient of `wrt`, to display. It adds nothing to the graph.

        It has a line for each named variable from the scalar `of`, by default the summed losses,
        back to `wrt`.
        """
        from symgraph.symbolic.formulas.derivation import derive

        return derive(self[wrt], gradients.losses(self.graph) if of is None else [self[of]])

    @overload
    def jacobian(self, y: VariableLike, x: VariableLike) -> SDVariable: ...  # type: ignore[overload-overlap]

    @overload
    def jacobian(self, y: VariableLike, x: Sequence[VariableLike]) -> list[SDVariable]: ...

    def jacobian(self, y: VariableLike, x: Variables) -> SDVariable | list[SDVariable]:
        """The derivative of each element of `y` by each of `x`, of shape `y.shape + x.shape`.

        For a list `x` it is a list. Forward or reverse mode is picked by the sizes.
        """
        blocks = jacobians.jacobians(self.graph, self[y], self.graph.select(x))
        return blocks[0] if isinstance(x, str | SDVariable) else blocks

    @overload
    def hessian(self, y: VariableLike, x: VariableLike) -> SDVariable: ...  # type: ignore[overload-overlap]

    @overload
    def hessian(self, y: VariableLike, x: Sequence[VariableLike]) -> list[list[SDVariable]]: ...

    def hessian(self, y: VariableLike, x: Variables) -> SDVariable | list[list[SDVariable]]:
        """The second derivatives of the scalar `y` by `x`, of shape `x.shape + x.shape`.

        For a list `x` it is a list of lists of blocks. For its product with a vector,
        `sd.jvp(sd.grad(x, of=y), x, v)` never forms it.
        """
        blocks = jacobians.hessians(self.graph, self[y], self.graph.select(x))
        return blocks[0][0] if isinstance(x, str | SDVariable) else blocks

    @overload
    def jvp(self, y: VariableLike, x: Variables, v: Any) -> SDVariable: ...

    @overload
    def jvp(self, y: Sequence[VariableLike], x: Variables, v: Any) -> list[SDVariable]: ...

    def jvp(self, y: Variables, x: Variables, v: Any) -> SDVariable | list[SDVariable]:
        """The derivative of `y` as `x` moves in the direction `v`, shaped like `y`.

        For a list `x`, `v` is a list too, and all move at once. A list `y` gives a list.
        """
        wrt, directions = self.graph.select(x), [v] if isinstance(x, str | SDVariable) else v
        if not isinstance(directions, list | tuple) or len(directions) != len(wrt):
            raise InvalidArgumentError(f"v must be a list of {len(wrt)}, one for each of x")
        results = jacobians.jvp(self.graph, self.graph.select(y), wrt, directions)
        return results[0] if isinstance(y, str | SDVariable) else results

    # Running

    def output(self, feeds: Feeds | None, outputs: Variables, *, training: bool = False) -> Results:
        """The outputs by name, computed in NumPy. With `training`, layers update their state."""
        chosen = self.graph.select(outputs)
        planning = outputs_planning(self.graph, chosen, training)
        return self._session.function((*chosen, training), planning)(feeds)

    def calculate_gradients(
        self, feeds: Feeds | None = None, wrt: Variables | None = None, *, training: bool = False
    ) -> Results:
        """The gradients of the summed losses by name; by default for all trainable variables."""
        chosen = gradients.trainable(self.graph) if wrt is None else self.graph.select(wrt)
        planning = gradients_planning(self.graph, gradients.losses(self.graph), chosen, training)
        return self._session.function((self.graph.losses, *chosen, training), planning)(feeds)

    def compile(self, outputs: Variables, *, training: bool = False) -> CompiledFunction:
        """A function from feeds to results like `output`'s, which runs as native code."""
        return CompiledFunction(self.graph, self.graph.select(outputs), training)

    # SymPy, which is slow to import

    def to_sympy(self, variable: VariableLike, training: bool = False) -> Any:
        """Exact formulas for small known shapes: a SymPy expression, or an `Array` of them."""
        from symgraph.symbolic.to_sympy import to_sympy

        return to_sympy(self[variable], training)

    def from_sympy(
        self, expression: Any, bindings: Mapping[Any, VariableLike], *, name: str | None = None
    ) -> SDVariable:
        """Nodes that compute a SymPy expression, with a variable in place of each symbol."""
        from symgraph.symbolic.from_sympy import from_sympy

        return from_sympy(self.graph, expression, bindings, name)

    # Storage

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the graph, its values and its training state to one file, atomically."""
        from symgraph.storage import file, model

        with about(f"cannot save {str(path)!r}"):
            file.write(path, *model.snapshot(self))

    @staticmethod
    def load(path: str | os.PathLike[str]) -> SameDiff:
        """The model that `save` wrote. Custom ops must be defined first; no code is read."""
        from symgraph.storage import file, model

        sd = SameDiff()
        with about(f"cannot load {str(path)!r}"):
            model.restore(sd, *file.read(path))
        return sd

    def __reduce__(self) -> tuple[Any, ...]:
        from symgraph.storage import model

        return model.reduced(self)

    # Debugging

    def find_nan(
        self, feeds: Feeds | None, outputs: Variables, *, training: bool = False
    ) -> NanOrigin | None:
        """Where a NaN or infinity that reaches these outputs began, or None. No state changes."""
        return find_nan(self.graph, feeds, self.graph.select(outputs), training)

    def profile(
        self, feeds: Feeds | None, outputs: Variables, *, training: bool = False
    ) -> Profile:
        """The interpreter's time and memory for each op and its gradient. It changes no state."""
        return profile(self.graph, feeds, self.graph.select(outputs), training)

    # Edits

    def unfuse_batch_norm(self) -> None:
        """Swap each `FusedBatchNorm` for differentiable ops. Its outputs keep their names."""
        batch_norm.unfuse_batch_norm(self.graph)

    def convert_to_variables(self, names: Variables) -> None:
        """Make stored variables trainable."""
        edits.convert_stored(self.graph, self.graph.select(names), VariableType.VARIABLE)

    def convert_to_constants(self, names: Variables) -> None:
        """Freeze stored variables."""
        edits.convert_stored(self.graph, self.graph.select(names), VariableType.CONSTANT)

    def make_trainable(
        self, exclude: Variables = (), include: Variables | None = None
    ) -> fine_tuning.Weights:
        """Turn the constants that are weights into trainable variables, and return those.

        A weight is told by how it meets the data. The doubtful stay frozen, and the result's
        `doubtful` gives the reason for each. `exclude` leaves weights out, and `include` takes only
        those that it names. An entry is a variable, a name or a pattern such as "encoder.*", of a
        weight or of the result of an op that uses one. An entry of `include` that names only
        doubtful constants takes them all the same.
        """
        return fine_tuning.make_trainable(self.graph, exclude, include)

    def enable_batch_norm_training(self, momentum: float | None = None) -> list[SDVariable]:
        """Make each batch norm that has stored statistics follow the `training` flag.

        Training runs then use the batch's statistics, and update the stored ones. `momentum` is
        the share of the old value that an update keeps. None means each node's own, as its ONNX
        file gave it, or else 0.99. Returns the outputs of those that were switched.
        """
        return batch_norm.enable_batch_norm_training(self.graph, momentum)

    def rename_variable(self, variable: VariableLike, name: str) -> None:
        """Give a variable another name. Scopes do not apply."""
        edits.rename(self[variable], name)

    def convert_data_types(self, dtype: DTypeLike) -> None:
        """Give the floating stored variables, placeholders and casts this floating `dtype`.

        Computed variables follow by promotion, so float32 plus an int64 array is still float64.
        """
        require_kind(as_dtype(dtype), "f", "the new dtype")
        edits.retype(self.graph, as_dtype(dtype))

    def replace_variable(self, old: VariableLike, new: VariableLike) -> None:
        """Make the users of `old` read `new` from now on.

        Parameters
        ----------
        old
            It keeps its name, and is computed as `new`. A weight or a placeholder that `new` is
            made from stays what it is, and only its other users change.
        new
            A variable with the dtype and shape of `old`. It may be made from `old`, as in
            `h + x @ a @ b`: the ops on that way go on reading the old value.
        """
        replacing.replace_variable(self[old], self[new])

    def extract(self, inputs: Variables, outputs: Variables) -> SameDiff:
        """A copy of the graph from `inputs`, which become placeholders, to `outputs`."""
        twin = self.dup()
        ends = ([twin[v.name] for v in self.graph.select(end)] for end in (inputs, outputs))
        edits.keep_between(twin.graph, *ends)
        return twin

    def dup(self) -> SameDiff:
        """An independent copy of the graph and its values."""
        twin = SameDiff()
        with self.graph.state_lock, self.graph.journal.lock:
            edits.copy_into(self.graph, twin.graph)
            twin.trainer.restore(*self.trainer.snapshot())
        return twin
