"""`DynamicCustomOp`: the base of every built-in op and of users' ops."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, ClassVar, ParamSpec, Self

from numpy.typing import DTypeLike

from symgraph.core import arguments, registry, sizes
from symgraph.core.builder import ACTIVE, Builder
from symgraph.core.dtypes import Array, DType, as_dtype
from symgraph.core.errors import (
    GraphError,
    OpContractError,
    ShapeError,
    SymgraphError,
    UnsupportedOperationError,
)
from symgraph.core.graph import Graph
from symgraph.core.operands import as_variables
from symgraph.core.origin import Origin, user_origin
from symgraph.core.program import Program, TensorType
from symgraph.core.shapes import (
    Condition,
    ShapeLike,
    SizeTable,
    counterparts,
    is_static,
    symbols_of,
)
from symgraph.core.sizes import Extent, Shape, Size
from symgraph.core.variable import Operand, SDVariable, VariableType

if TYPE_CHECKING:
    from symgraph.samediff import SameDiff

Parameters = ParamSpec("Parameters")
_ARRAY = VariableType.ARRAY
_NO_ARGUMENTS: Any = ()
_LISTS = ("iArgs", "tArgs", "bArgs", "dArgs", "sArgs")


class DynamicCustomOp:
    """A node, fully described by its `opName`, its inputs and its argument lists.

    A subclass defines `calculateOutputDataTypes`, `calculateOutputShape`, `exec` and, to be
    differentiable, `doDiff`. It joins the graph of its inputs at the first `outputVariables()`.

    Parameters
    ----------
    inputs
        A list of variables, names, arrays or numbers.
    iArgs, tArgs, bArgs, dArgs, sArgs
        Its settings: integers or sizes, floats, bools, dtypes and strings. Only these are saved
        with the graph.
    sd
        The graph, which is needed only if no input is a variable.

    Examples
    --------
    >>> class Double(sg.DynamicCustomOp):
    ...     def calculateOutputDataTypes(self, dtypes):
    ...         return dtypes
    ...
    ...     def calculateOutputShape(self, shapes):
    ...         return shapes
    ...
    ...     def exec(self, x):
    ...         return [2 * x]
    >>> Double.of([sd.var("x", [1.0, 2.0])]).eval().tolist()
    [2.0, 4.0]
    """

    opName: ClassVar[str] = ""
    tensorflowNames: ClassVar[tuple[str, ...]] = ()
    onnxNames: ClassVar[tuple[str, ...]] = ()
    is_built_in: ClassVar[bool] = False
    has_rounding_errors: ClassVar[bool] = False
    """Whether implementations round differently, so that comparisons need a tolerance."""
    index_inputs: ClassVar[tuple[int, ...]] = ()
    """Positions of the inputs that are indices or labels, and take no part in promotion."""
    returns_view: ClassVar[bool] = False
    """Whether `exec` may return memory of its first input."""

    has_data_dependent_shape: ClassVar[bool] = False
    may_find_sizes: ClassVar[bool] = False
    """Whether an output can have a size that neither the inputs nor the arguments give."""

    # The commonest built-in ops keep these, since five empty lists would double a node's cost.
    iArgs: list[Any] = _NO_ARGUMENTS
    tArgs: list[float] = _NO_ARGUMENTS
    bArgs: list[bool] = _NO_ARGUMENTS
    dArgs: list[DType] = _NO_ARGUMENTS
    sArgs: list[str] = _NO_ARGUMENTS

    graph: Graph | None = None
    inputs: tuple[SDVariable, ...] = ()
    outputs: tuple[SDVariable, ...] = ()
    conditions: tuple[Condition, ...] = ()
    bodies: tuple[Program, ...] = ()
    origin: Origin

    def __init_subclass__(cls) -> None:
        cls.is_built_in = registry.is_loading_built_ins
        cls.may_find_sizes |= cls.has_data_dependent_shape or not cls.is_built_in
        if not cls.is_built_in and "opName" not in vars(cls):
            cls.opName = cls.__name__
        if not isinstance(cls.opName, str):
            raise OpContractError(f"{cls.__name__}.opName must be text, such as 'my_op'")
        if "opName" in vars(cls):
            (registry.BUILT_IN_OPS if cls.is_built_in else registry.USER_OPS)[cls.opName] = cls

    def __init__(
        self,
        inputs: Iterable[Operand] = (),
        *,
        iArgs: Iterable[Extent] = (),
        tArgs: Iterable[float] = (),
        bArgs: Iterable[bool] = (),
        dArgs: Iterable[DTypeLike] = (),
        sArgs: Iterable[str] = (),
        sd: SameDiff | None = None,
    ) -> None:
        if isinstance(inputs, (SDVariable, str)):
            raise OpContractError(
                f"{self.opName} must pass a list of inputs: super().__init__([x])"
            )
        self.operands = tuple(inputs)
        try:
            self.iArgs = [*map(arguments.integer_argument, iArgs)]
            self.tArgs = [*map(arguments.float_argument, tArgs)]
            self.bArgs = [*map(arguments.bool_argument, bArgs)]
            self.dArgs = [*map(as_dtype, dArgs)]
            self.sArgs = [*map(arguments.string_argument, sArgs)]
        except SymgraphError as error:
            error.subject = self.describe()
            raise
        if sd is not None:
            self.graph = sd.graph

    # What a subclass defines

    def calculateOutputDataTypes(self, dtypes: Sequence[DType]) -> Sequence[DTypeLike]:
        """One dtype for each output, from the inputs' `dtypes`."""
        raise self._missing("calculateOutputDataTypes(dtypes)")

    def calculateOutputShape(self, shapes: Sequence[Shape]) -> Sequence[ShapeLike]:
        """A list with a shape for each output, from `shapes`, which has one for each input.

        An unknown size is a `Size`, which supports arithmetic. Give None for one that depends on
        the data.
        """
        raise self._missing("calculateOutputShape(shapes)")

    def exec(self, *arrays: Array) -> Sequence[Array]:
        """One array for each output, from the inputs' `arrays`, which are read-only."""
        raise self._missing("exec(*arrays)")

    def doDiff(self, grads: Sequence[Any]) -> registry.Gradients:
        """A list with the loss's gradient by each input, or None where there is no dependence.

        Parameters
        ----------
        grads
            The loss's gradient by each output. They are variables, so this method defines ops.
        """
        rule = registry.GRADIENT_RULES.get(type(self))
        if rule is None:
            raise self._missing("doDiff(grads), so no gradient can pass through it")
        return rule(self, *grads)

    def prepare(self) -> None:
        """Check the arguments against `self.inputs` and make them canonical, before inference."""

    def scalar_dtype(self, value: float | Size, promoted: DType) -> DType:
        """The dtype for a Python scalar `value` among inputs whose common dtype is `promoted`."""
        return promoted

    def _missing(self, method: str) -> SymgraphError:
        return UnsupportedOperationError(f"{type(self).__name__} does not define {method}")

    # Argument lists, which are open until the op joins its graph

    def _extend(self, list_name: str, more: Iterable[Any]) -> None:
        if self.outputs:
            raise GraphError(
                f"{self.describe()} is already in its graph, so its arguments are fixed"
            )
        setattr(self, list_name, [*getattr(self, list_name), *more])

    def addIArgument(self, *values: Extent) -> None:
        """Append the integers or sizes `values` to `iArgs`, before the op joins its graph."""
        self._extend("iArgs", map(arguments.integer_argument, values))

    def addTArgument(self, *values: float) -> None:
        """Append the floats `values` to `tArgs`, before the op joins its graph."""
        self._extend("tArgs", map(arguments.float_argument, values))

    def addBArgument(self, *values: bool) -> None:
        """Append the bools `values` to `bArgs`, before the op joins its graph."""
        self._extend("bArgs", map(arguments.bool_argument, values))

    def addDArgument(self, *values: DTypeLike) -> None:
        """Append the dtypes `values` to `dArgs`, before the op joins its graph."""
        self._extend("dArgs", map(as_dtype, values))

    def addSArgument(self, *values: str) -> None:
        """Append the strings `values` to `sArgs`, before the op joins its graph."""
        self._extend("sArgs", map(arguments.string_argument, values))

    # The op in its graph

    @classmethod
    def of(
        cls: Callable[Parameters, DynamicCustomOp],
        *args: Parameters.args,
        **kwargs: Parameters.kwargs,
    ) -> SDVariable:
        """Make the op from `args` and `kwargs`, and return its first output: `Exp.of(x)`."""
        return cls(*args, **kwargs).outputVariable()

    @property
    def sd(self) -> SameDiff:
        """The `SameDiff` that its inputs belong to."""
        return self._find_graph().sd

    @property
    def output(self) -> SDVariable:
        """The first output, once the op has joined its graph."""
        return self.outputs[0]

    def args(self) -> list[SDVariable]:
        """The inputs."""
        return list(self.inputs or self.operands)  # type: ignore[arg-type]

    def arg(self, index: int = 0) -> SDVariable:
        """The input at `index`."""
        return self.args()[index]

    def outputVariables(self, name: str | None = None) -> list[SDVariable]:
        """The outputs, called `name`, `name:1` and so on. The first call joins the graph."""
        return list(self.outputs or self.join(self._find_graph(), name))

    def outputVariable(self, name: str | None = None) -> SDVariable:
        """The first output. The first call joins the graph, and calls that output `name`."""
        return (self.outputs or self.join(self._find_graph(), name))[0]

    def _find_graph(self) -> Graph:
        if self.graph is not None:
            return self.graph
        for operand in self.operands:
            if isinstance(operand, SDVariable):
                return operand.graph
        raise GraphError(
            f"{self.describe()} has no variable among its inputs, so it has no graph: "
            "pass a variable, or run it at once with sg.execute(op)"
        )

    def join(
        self, graph: Graph, name: str | None = None, like: Sequence[Shape] | None = None
    ) -> tuple[SDVariable, ...]:
        """Infer the outputs and add them to the builder of `graph`; on any error, add nothing.

        They are called `name`, `name:1` and so on. For an op that is defined again, `like` holds
        the shapes that it had.
        """
        given_graph, builder = self.graph, ACTIVE.get().get(graph, graph)
        self.graph, self.origin = graph, builder.origin or user_origin()
        try:
            graph.journal.run(self._join, builder, name, like)
        except BaseException as error:
            if isinstance(error, SymgraphError):
                error.subject, error.line = self.describe(), self.origin.line
            self.graph, self.inputs, self.outputs, self.conditions = given_graph, (), (), ()
            raise
        self.operands = ()
        return self.outputs

    def _join(self, builder: Builder, name: str | None, like: Sequence[Shape] | None) -> None:
        graph, line = builder.graph, self.origin.line
        outputs: tuple[SDVariable, ...] = ()
        self.inputs = as_variables(graph, self.operands, self)
        for dtype, shape in self.infer() if like is None else self.infer_like(like):
            outputs += (SDVariable(graph, self.opName, _ARRAY, dtype, shape, line, self),)
        self.outputs = outputs
        builder.add(outputs, name, self.opName)
        if graph.is_redefining and not all(map(graph.has, self.inputs)):
            raise GraphError(f"the new {name!r} cannot be computed from the one it replaces")

    def infer(self) -> list[TensorType]:
        """The dtype and shape of each output, for the present inputs."""
        self.require_known_sizes()
        self.prepare()
        dtypes: Any = self.calculateOutputDataTypes([variable.dtype for variable in self.inputs])
        shapes: Any = self.calculateOutputShape([variable.shape for variable in self.inputs])
        if not self.is_built_in:
            _check_declarations(dtypes, shapes)
            dtypes = map(as_dtype, dtypes)
            shapes = [self.size_table.declare(shape, may_name=True) for shape in shapes]
        return list(zip(dtypes, shapes, strict=True))

    def infer_like(self, former: Sequence[Shape]) -> list[TensorType]:
        """As `infer`, but sizes that depend on the data keep their symbols, which others use.

        `former` holds the shapes that the outputs had.
        """
        table = self.size_table
        known, types = len(table.sources), self.infer()
        if len(table.sources) == known:
            return types
        shapes = [tuple(map(table.resolve, shape)) for _, shape in types]
        fresh = set(table.forget_since(known))
        kept = counterparts(fresh, shapes, former)
        shapes = [tuple(sizes.substitute(size, kept) for size in shape) for shape in shapes]
        if not fresh.isdisjoint(symbols_of(shapes)):
            raise ShapeError("its sizes depend on the data, unlike those that it had before")
        self.conditions = tuple(
            c for c in self.conditions if fresh.isdisjoint(symbols_of([(c.left, c.right)]))
        )
        return [(dtype, shape) for (dtype, _), shape in zip(types, shapes, strict=True)]

    # Copies

    def twin(self, **changes: Any) -> Self:
        """This op with the attributes in `changes`, for a program: it does not join a graph."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), **changes)
        return twin

    def copy(self, inputs: Sequence[Operand] = ()) -> Self:
        """The same op on other `inputs`, not yet in a graph."""
        lists = {name: list(getattr(self, name)) for name in _LISTS if name in vars(self)}
        unjoined = {"graph": None, "inputs": (), "outputs": (), "conditions": ()}
        return self.twin(operands=tuple(inputs), **unjoined, **lists)

    def identity(self, inputs: object) -> tuple[object, ...]:
        """A key that is equal for ops that compute the same from `inputs`."""
        if not (self.iArgs or self.tArgs or self.bArgs or self.dArgs or self.sArgs):
            return type(self), inputs
        # In hexadecimal, because 0.0 == -0.0 and NaN != NaN.
        floats = map(float.hex, self.tArgs)
        return type(self), inputs, *self.iArgs, ..., *floats, *self.bArgs, *self.dArgs, *self.sArgs

    def with_sizes(self, evaluate: Callable[[Extent], Extent]) -> Self:
        """This op or, if `iArgs` holds unknown sizes, a stand-in with `evaluate` applied."""
        if not self.iArgs or is_static(self.iArgs):
            return self
        return self.twin(iArgs=list(map(evaluate, self.iArgs)))

    def resized(self, change: Callable[[Extent], Extent]) -> Self:
        """With `change` applied to each size in its arguments, conditions and bodies."""
        if not self.conditions and is_static(self.iArgs):
            return self
        conditions = tuple(condition.with_sizes(change) for condition in self.conditions)
        arguments = [*map(change, self.iArgs)]
        if (conditions, arguments) == (self.conditions, list(self.iArgs)):
            return self
        return self.twin(iArgs=arguments, conditions=conditions)

    # Rules on sizes, for `calculateOutputShape`

    @property
    def size_table(self) -> SizeTable:
        """What is known of the unknown sizes, where the op is being defined."""
        return self._find_graph().builder.sizes

    def symbols_in_use(self) -> set[str]:
        """The symbols that a run must know, besides the shapes of the inputs."""
        return symbols_of([self.iArgs])

    def found_symbols(self) -> set[str]:
        """The symbols that only its outputs tell."""
        given = self.symbols_in_use() | symbols_of(x.shape for x in self.inputs)
        return symbols_of(y.shape for y in self.outputs) - given

    def require_known_sizes(self) -> None:
        """Raise if `iArgs` holds a size that no run could find."""
        for size in self.iArgs:
            if type(size) is Size:
                self.size_table.require_known(size)

    def require(self, condition: Condition) -> None:
        """Check `condition` now if its sizes are known, and at each run otherwise."""
        left, right = condition.left, condition.right
        if isinstance(left, int) and isinstance(right, int):
            condition.check(left, right)
        elif not condition.always_holds:
            self.conditions += (condition,)

    def require_equal(self, first: Extent, second: Extent, what: str) -> None:
        """`require` that the sizes `first` and `second` are equal. `what` words the error."""
        self.require(Condition(first, "equal", second, what))

    def unify(self, first: Extent, second: Extent, what: str = "sizes differ") -> Extent:
        """Make the sizes `first` and `second` one size, for the whole graph, and return it.

        `what` words the error if they differ.
        """
        if self.graph is not None and not is_static((first, second)):
            table, is_conditional = self.size_table, self.graph.builder.is_conditional
            first, second = table.resolve(first), table.resolve(second)
            if first != second and not is_static((first, second)) and not is_conditional:
                unified = table.unify(first, second)
                if unified is not None:
                    return unified
        self.require_equal(first, second, what)
        return second if isinstance(second, int) else first

    def broadcast(self, *shapes: Shape) -> Shape:
        """NumPy's broadcast of `shapes`. It unifies nothing: an unknown size may be 1."""
        longest = max(shapes, key=len)
        if shapes.count(longest) + (shapes.count(()) if longest else 0) == len(shapes):
            return longest
        distinct = [shape for shape in dict.fromkeys(shapes) if shape]
        what = f"shapes {' and '.join(map(str, distinct))} do not broadcast"
        result = []
        for axis in range(-max(map(len, distinct)), 0):
            members = [shape[axis] for shape in distinct if len(shape) >= -axis]
            result.append(sizes.broadcast(*members))
            for member in members:
                self.require(Condition(member, "broadcast to", result[-1], what))
        return tuple(result)

    # Errors

    def describe(self) -> str:
        """The op and its inputs, as an error shows them."""
        inputs = (
            item.describe() if isinstance(item, SDVariable) else type(item).__name__
            for item in self.inputs or self.operands
        )
        return f"{self.opName}({', '.join(inputs)})"

    def derived_origin(self, *, is_backward: bool = False) -> Origin:
        """The origin of nodes that stand for this op or, if `is_backward`, for its gradient."""
        line, source, was_backward = self.origin
        own = self.outputs[0]._op if self.outputs else None  # `self` may be a twin of that
        return tuple.__new__(Origin, (line, source or own or self, was_backward or is_backward))

    def blame(self, error: BaseException, *, is_backward: bool = False) -> None:
        """Make `error` name the user's op that this op is, or was derived from.

        `is_backward` says that it arose in the gradient.
        """
        source = self.origin.source or self
        name = f" -> {source.output.name!r}" if source.outputs else ""
        prefix = "the gradient of " if is_backward or self.origin.is_backward else ""
        subject = prefix + source.describe() + name
        if isinstance(error, SymgraphError):
            error.subject, error.line = subject, self.origin.line
        else:
            error.add_note(f"in {subject}, defined at {self.origin.line}")

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """A context in which any error is passed to `blame`."""
        try:
            yield
        except Exception as error:
            self.blame(error)
            raise

    def __repr__(self) -> str:
        return f"<{self.describe()}>"


def _check_declarations(dtypes: object, shapes: object) -> None:
    if not isinstance(dtypes, list | tuple) or not dtypes:
        raise OpContractError(f"calculateOutputDataTypes must return a list of dtypes: {dtypes!r}")
    if not isinstance(shapes, list | tuple) or not all(isinstance(s, list | tuple) for s in shapes):
        raise OpContractError(f"calculateOutputShape must return a list of shapes: {shapes!r}")
    if len(dtypes) != len(shapes):
        raise OpContractError(f"it declares {len(dtypes)} output dtypes but {len(shapes)} shapes")
