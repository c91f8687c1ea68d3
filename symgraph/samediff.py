"""`SameDiff`, the one object that users hold. It only delegates."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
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
from symgraph.transforms import jacobians
from symgraph.transforms.autodiff import gradients

if TYPE_CHECKING:
    from symgraph.debug.nan_tracing import NanOrigin
    from symgraph.debug.profiling import Profile
    from symgraph.display.picture import Picture
    from symgraph.editing import fine_tuning
    from symgraph.symbolic.formulas.derivation import Derivation
    from symgraph.training.initializers import Initializer

Variables = VariableLike | Sequence[VariableLike]


class SameDiff(ControlFlowOps, BaseOps, Fitting, defines_ops=False):
    """A graph: define it with variables and ops, then run it.

    Defining an op computes nothing. It adds a variable whose shape and dtype are known. Ops are
    operators, methods of `sd`, and those of its namespaces: `math`, `nn`, `cnn`, `rnn`, `loss`,
    `linalg`, `image`, `random` and `bitwise`. A name is accepted wherever its variable is.

    Parameters
    ----------
    seed
        Fixes initial values, random draws and shuffling. None takes a fresh one.
    dtype
        The floating dtype of what is made from Python floats or from a shape alone, as by `var`,
        `constant`, `placeholder` and `eye`. Arrays keep their own.

    Examples
    --------
    >>> sd = sg.SameDiff(seed=0, dtype="float64")
    >>> x = sd.placeholder("x", ("batch",))
    >>> y = (x * x).sum()
    >>> sd.grad(x, of=y).eval({x: [1, 2]}).tolist()
    [2.0, 4.0]
    """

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

    @property
    def dtype(self) -> DType:
        """The floating dtype of what is made from Python numbers or from a shape alone."""
        return self.graph.dtype

    # Variables

    @transaction
    def placeholder(
        self, name: str | None, shape: ShapeLike, dtype: DTypeLike | None = None
    ) -> SDVariable:
        """An input that each run is fed.

        Parameters
        ----------
        name
            Its name in the graph. None makes one up.
        shape
            A size for each axis: an int, a name, or None (or -1) for any. Equal names are equal
            sizes, which each run checks.
        dtype
            What feeds are converted to; by default `sd.dtype`.

        Examples
        --------
        >>> x = sd.placeholder("x", ("batch", 2))
        >>> x.sum(1).eval({x: [[1, 2], [3, 4]]}).tolist()
        [3.0, 7.0]
        """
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
        """A trainable floating array, from a value or from a shape.

        Parameters
        ----------
        name
            Its name in the graph. None makes one up.
        value
            The starting value, which is copied.
        shape
            Known sizes, in place of `value`.
        init
            What fills `shape`: "zeros" (the default), "ones", "identity"; "xavier", "he" or
            "lecun", each also with "_uniform"; an initialiser such as `sg.Normal(0, 0.02)`; or a
            function of a shape and a NumPy generator.
        dtype
            By default that of an array `value`, and otherwise `sd.dtype`.

        Examples
        --------
        >>> sd.var("bias", [1, 2]).value.tolist()
        [1.0, 2.0]
        >>> sd.var("w", shape=(3, 2), init="xavier").shape
        (3, 2)
        """
        from symgraph.training.initializers import initial_value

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
        """A stored array that training leaves alone.

        Parameters
        ----------
        name
            Its name in the graph. None makes one up.
        value
            The array or numbers, which are copied.
        dtype
            By default an array keeps its own, Python floats take `sd.dtype`, and ints int64.

        Examples
        --------
        >>> (2 * sd.constant("c", [1, 2])).eval().tolist()
        [2, 4]
        """
        with about(f"constant({name!r})"):
            array = storable(value, dtype, "the value", self.dtype)
            return self.graph.add_stored(name, VariableType.CONSTANT, array)

    def name_scope(self, scope: str) -> AbstractContextManager[None]:
        """A context in which new names start with `scope` and a slash. Scopes nest.

        Examples
        --------
        >>> with sd.name_scope("block"):
        ...     w = sd.var("w", 1.0)
        >>> w.name
        'block/w'
        """
        return self.graph.scoped(f"{self.graph.scope}{scope}/")

    def redefining(self) -> AbstractContextManager[None]:
        """Within `with sd.redefining():`, a name that is taken goes to the new variable.

        The old one leaves the graph, with all that was computed from it. If the block fails, none
        of it happened.

        Examples
        --------
        >>> w = sd.var("w", 1.0)
        >>> with sd.redefining():
        ...     w = sd.var("w", [1.0, 2.0])
        >>> sd["w"].shape
        (2,)
        """
        return self.graph.redefining()

    @transaction
    def call(self, function: Callable[..., Any], /, *arguments: Any, **options: Any) -> Any:
        """Call a function that was written for arrays, on variables.

        A plain call reaches NumPy's functions and SciPy's ufuncs. This also reaches what makes
        arrays of its arguments at once: `np.array([x, y])`, `scipy.special.logsumexp`,
        `scipy.linalg`, `scipy.stats` and the rest that docs/numpy.md lists. It does so in
        `function` and in the Python functions that it calls, by running copies that are compiled
        from their source. If it fails, no node is added.

        Parameters
        ----------
        function
            Any callable. It runs once.
        *arguments, **options
            They are passed on as they are: variables, arrays or anything else.

        Returns
        -------
        What `function` returns.

        Examples
        --------
        >>> def field(state):
        ...     return np.array([state[1], -np.sin(state[0])])
        >>> sd.call(field, sd.var("state", [0.0, 2.0])).eval().tolist()
        [2.0, -0.0]
        """
        from symgraph.dispatch.redirecting import Redirector

        return Redirector(self).run(function, *arguments, **options)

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
        from symgraph.display.summary import text_summary

        return text_summary(self.graph)

    def __repr__(self) -> str:
        from symgraph.display.summary import totals

        return f"<SameDiff: {totals(self.graph)}>"

    def _repr_html_(self) -> str:
        from symgraph.display.summary import html_summary

        return html_summary(self.graph)

    def draw(
        self,
        outputs: Variables | None = None,
        *,
        collapse: str | Sequence[str] = (),
        max_boxes: int = 100,
    ) -> Picture:
        """A picture of the graph, which a notebook shows. It takes the `viz` extra.

        Parameters
        ----------
        outputs
            Draws only what these need; by default, everything.
        collapse
            Name scopes to draw as one box each.
        max_boxes
            Past this many boxes, the picture is an overview.
        """
        from symgraph.display.picture import draw

        return draw(self.graph, outputs, collapse, max_boxes)

    def _formula(self, variable: SDVariable, language: Literal["text", "latex", "python"]) -> str:
        from symgraph.symbolic.formulas import formula

        return formula(variable, language)

    # Differentiation

    def set_loss_variables(self, *losses: Variables) -> None:
        """Make `losses` the graph's losses, in place of earlier ones.

        Each is a floating variable, a name, or a list of those. The sum of all their elements is
        what `fit` minimises, and what `grad` and `calculate_gradients` differentiate.
        """
        chosen = [variable for loss in losses for variable in self.graph.select(loss)]
        gradients.require_floating(chosen)
        self.graph.losses = tuple(dict.fromkeys(chosen))

    def add_loss_variable(self, loss: VariableLike) -> None:
        """Add the floating variable `loss` to the losses set so far."""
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
        """A gradient as a variable, which can be run, compiled or differentiated again.

        Parameters
        ----------
        wrt
            A floating variable, or a list of them. One that `of` does not depend on gets zeros.
        of
            What to differentiate: a variable or a list. By default, the summed losses.
        seed
            For an `of` that is not a scalar, a weight for each element: the result is then the
            gradient of `(seed * of).sum()`. For a list `of`, it is a list too.

        Returns
        -------
        SDVariable or list
            The shape and dtype of `wrt`; a list for a list.

        Examples
        --------
        >>> x = sd.var("x", 2.0)
        >>> slope = sd.grad(x, of=x**3)
        >>> float(slope.eval()), float(sd.grad(x, of=slope).eval())
        (12.0, 12.0)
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

        Forward or reverse mode is picked by the sizes.

        Parameters
        ----------
        y
            The floating variable to differentiate.
        x
            A floating variable, or a list of them, which gives a list.

        Examples
        --------
        >>> x = sd.var("x", [1.0, 2.0])
        >>> sd.jacobian(x * x, x).eval().tolist()
        [[2.0, 0.0], [0.0, 4.0]]
        """
        blocks = jacobians.jacobians(self.graph, self[y], self.graph.select(x))
        return blocks[0] if isinstance(x, str | SDVariable) else blocks

    @overload
    def hessian(self, y: VariableLike, x: VariableLike) -> SDVariable: ...  # type: ignore[overload-overlap]

    @overload
    def hessian(self, y: VariableLike, x: Sequence[VariableLike]) -> list[list[SDVariable]]: ...

    def hessian(self, y: VariableLike, x: Variables) -> SDVariable | list[list[SDVariable]]:
        """The second derivatives of the scalar `y` by `x`, of shape `x.shape + x.shape`.

        For its product with a vector, `sd.jvp(sd.grad(x, of=y), x, v)` never forms it.

        Parameters
        ----------
        y
            A floating scalar.
        x
            A floating variable, or a list of them. A list gives a list of lists, whose block
            `[i][j]` has the shape `x[i].shape + x[j].shape`.

        Examples
        --------
        >>> x = sd.var("x", [1.0, 2.0])
        >>> sd.hessian((x**3).sum(), x).eval().tolist()
        [[6.0, 0.0], [0.0, 12.0]]
        """
        blocks = jacobians.hessians(self.graph, self[y], self.graph.select(x))
        return blocks[0][0] if isinstance(x, str | SDVariable) else blocks

    @overload
    def jvp(self, y: VariableLike, x: Variables, v: Any) -> SDVariable: ...

    @overload
    def jvp(self, y: Sequence[VariableLike], x: Variables, v: Any) -> list[SDVariable]: ...

    def jvp(self, y: Variables, x: Variables, v: Any) -> SDVariable | list[SDVariable]:
        """The derivative of `y` as `x` moves in the direction `v`, shaped like `y`.

        It is the Jacobian times `v`, computed without forming the Jacobian.

        Parameters
        ----------
        y
            A floating variable, or a list of them, which gives a list.
        x
            A floating variable, or a list of them that all move at once.
        v
            An array or a variable in the shape of `x`; a list for a list.

        Examples
        --------
        >>> x = sd.var("x", [1.0, 2.0])
        >>> sd.jvp(x * x, x, [1.0, 0.5]).eval().tolist()
        [2.0, 2.0]
        """
        wrt, directions = self.graph.select(x), [v] if isinstance(x, str | SDVariable) else v
        if not isinstance(directions, list | tuple) or len(directions) != len(wrt):
            raise InvalidArgumentError(f"v must be a list of {len(wrt)}, one for each of x")
        results = jacobians.jvp(self.graph, self.graph.select(y), wrt, directions)
        return results[0] if isinstance(y, str | SDVariable) else results

    # Running

    def output(self, feeds: Feeds | None, outputs: Variables, *, training: bool = False) -> Results:
        """Run the graph in NumPy, which starts at once. `compile` is faster for many runs.

        Parameters
        ----------
        feeds
            Arrays by variable or name, or None. Any variable can be fed, and what would have
            computed it then does not run.
        outputs
            A variable or a name, or a list of them.
        training
            Whether layers such as dropout and batch norm run in training mode, and update their
            state.

        Returns
        -------
        dict
            The arrays by name. A variable works as a key too.

        Examples
        --------
        >>> x = sd.placeholder("x", (None,))
        >>> y = 2 * x
        >>> sd.output({x: [1, 2]}, [y])[y].tolist()
        [2.0, 4.0]
        """
        chosen = self.graph.select(outputs)
        planning = outputs_planning(self.graph, chosen, training)
        return self._session.function((*chosen, training), planning)(feeds)

    def calculate_gradients(
        self, feeds: Feeds | None = None, wrt: Variables | None = None, *, training: bool = False
    ) -> Results:
        """The gradients of the summed losses, as arrays. No state changes.

        Parameters
        ----------
        feeds
            Arrays by variable or name, as for `output`.
        wrt
            A floating variable or a list of them; by default, all trainable variables.
        training
            Whether layers run in training mode.

        Returns
        -------
        dict
            Each gradient by the name of its variable, which works as a key too.

        Examples
        --------
        >>> w = sd.var("w", [1.0, 2.0])
        >>> sd.set_loss_variables((w * w).sum())
        >>> sd.calculate_gradients()[w].tolist()
        [2.0, 4.0]
        """
        chosen = gradients.trainable(self.graph) if wrt is None else self.graph.select(wrt)
        planning = gradients_planning(self.graph, gradients.losses(self.graph), chosen, training)
        return self._session.function((self.graph.losses, *chosen, training), planning)(feeds)

    def compile(self, outputs: Variables, *, training: bool = False) -> CompiledFunction:
        """A function from feeds to results like `output`'s, which runs as native code.

        Code is generated at the first call. The function sees later changes to stored values and to
        the graph.

        Parameters
        ----------
        outputs
            A variable or a name, or a list of them.
        training
            Whether layers run in training mode, and update their state.

        Examples
        --------
        >>> x = sd.placeholder("x", (None,))
        >>> y = x * x + 1
        >>> sd.compile(y)({x: [1, 2]})[y].tolist()
        [2.0, 5.0]
        """
        return CompiledFunction(self.graph, self.graph.select(outputs), training)

    # SymPy, which is slow to import

    def to_sympy(self, variable: VariableLike, training: bool = False) -> Any:
        """Exact formulas for small known shapes: a SymPy expression, or an `Array` of them.

        Parameters
        ----------
        variable
            What to express, in symbols for the elements of its leaves.
        training
            Whether layers have their formulas of training mode.
        """
        from symgraph.symbolic.to_sympy import to_sympy

        return to_sympy(self[variable], training)

    def from_sympy(
        self, expression: Any, bindings: Mapping[Any, VariableLike], *, name: str | None = None
    ) -> SDVariable:
        """Nodes that compute a SymPy expression, with a variable in place of each symbol.

        Parameters
        ----------
        expression
            The SymPy expression.
        bindings
            From each of its symbols to a variable or a name.
        name
            The result's name.
        """
        from symgraph.symbolic.from_sympy import from_sympy

        return from_sympy(self.graph, expression, bindings, name)

    # Storage

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the graph, its values and its training state to one safetensors file.

        Parameters
        ----------
        path
            Exactly where the file goes. A save that fails leaves an older file whole.
        """
        from symgraph.storage import file, model

        with about(f"cannot save {str(path)!r}"):
            file.write(path, *model.snapshot(self))

    @staticmethod
    def load(path: str | os.PathLike[str]) -> SameDiff:
        """The graph that `save` wrote, ready to run or to go on training.

        Parameters
        ----------
        path
            The file. It holds no code, so the classes of its custom ops must be defined first. A
            damaged file raises `StorageError`.
        """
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
        """Where a NaN or infinity that reaches these outputs began, or None. No state changes.

        Parameters
        ----------
        feeds, outputs, training
            The run to examine, as for `output`.

        Examples
        --------
        >>> x = sd.placeholder("x", ())
        >>> y = sd.math.sqrt(x) + 1
        >>> sd.find_nan({x: 4}, y) is None, sd.find_nan({x: -4}, y) is None
        (True, False)
        """
        from symgraph.debug.nan_tracing import find_nan

        return find_nan(self.graph, feeds, self.graph.select(outputs), training)

    def profile(
        self, feeds: Feeds | None, outputs: Variables, *, training: bool = False
    ) -> Profile:
        """The interpreter's time and memory for each op and its gradient. It changes no state.

        Parameters
        ----------
        feeds, outputs, training
            The run to measure, as for `output`.
        """
        from symgraph.debug.profiling import profile

        return profile(self.graph, feeds, self.graph.select(outputs), training)

    # Edits

    def unfuse_batch_norm(self) -> None:
        """Swap each `FusedBatchNorm` for differentiable ops. Its outputs keep their names."""
        from symgraph.editing import batch_norm

        batch_norm.unfuse_batch_norm(self.graph)

    def convert_to_variables(self, names: Variables) -> None:
        """Make stored floating variables trainable. `names` is a variable, a name or a list."""
        edits.convert_stored(self.graph, self.graph.select(names), VariableType.VARIABLE)

    def convert_to_constants(self, names: Variables) -> None:
        """Freeze stored variables. `names` is a variable, a name or a list."""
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
        from symgraph.editing import fine_tuning

        return fine_tuning.make_trainable(self.graph, exclude, include)

    def enable_batch_norm_training(self, momentum: float | None = None) -> list[SDVariable]:
        """Make each batch norm that has stored statistics follow the `training` flag.

        Training runs then use the batch's statistics, and update the stored ones. `momentum` is
        the share of the old value that an update keeps. None means each node's own, as its ONNX
        file gave it, or else 0.99. Returns the outputs of those that were switched.
        """
        from symgraph.editing import batch_norm

        return batch_norm.enable_batch_norm_training(self.graph, momentum)

    def rename_variable(self, variable: VariableLike, name: str) -> None:
        """Give `variable` a new `name`, which feeds and results then use. Scopes do not apply."""
        edits.rename(self[variable], name)

    def convert_data_types(self, dtype: DTypeLike) -> None:
        """Give the floating stored variables, placeholders and casts this floating `dtype`.

        Computed variables follow by promotion, so float32 plus an int64 array is still float64.

        It also becomes `sd.dtype`, the default for new variables.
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
        from symgraph.editing import replacing

        replacing.replace_variable(self[old], self[new])

    def extract(self, inputs: Variables, outputs: Variables) -> SameDiff:
        """A new graph with a copy of the part between some variables.

        Parameters
        ----------
        inputs
            The variables that become its placeholders.
        outputs
            The variables that it computes. They may need no placeholder beyond `inputs`.

        Examples
        --------
        >>> hidden = sd.math.exp(sd.placeholder("x", ()), name="hidden")
        >>> head = sd.extract(hidden, sd.math.mul(hidden, 3, name="y"))
        >>> float(head["y"].eval({"hidden": 2}))
        6.0
        """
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
