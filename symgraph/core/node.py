"""`Node`: what the library does with an op, apart from what the op's author writes."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, ClassVar, Self

from symgraph.core import sizes
from symgraph.core.builder import ACTIVE, Builder
from symgraph.core.dtypes import DType, as_dtype
from symgraph.core.errors import (
    GraphError,
    OpContractError,
    ShapeError,
    SymgraphError,
)
from symgraph.core.graph import Graph
from symgraph.core.operands import as_variables
from symgraph.core.origin import Origin, user_origin
from symgraph.core.program import Program, TensorType
from symgraph.core.shapes import (
    Condition,
    SizeTable,
    counterparts,
    is_static,
    symbols_of,
)
from symgraph.core.sizes import Extent, Shape, Size
from symgraph.core.variable import Operand, SDVariable, VariableType

if TYPE_CHECKING:
    from symgraph.core.op import DynamicCustomOp

_ARRAY = VariableType.ARRAY
_NO_ARGUMENTS: Any = ()
_LISTS = ("iArgs", "tArgs", "bArgs", "dArgs", "sArgs")


class Node:
    """The library's side of `DynamicCustomOp`, its only subclass. Users need none of it."""

    opName: ClassVar[str]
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
    operands: tuple[Operand, ...]
    inputs: tuple[SDVariable, ...] = ()
    outputs: tuple[SDVariable, ...] = ()
    conditions: tuple[Condition, ...] = ()
    bodies: tuple[Program, ...] = ()
    origin: Origin

    # What a built-in op may define

    def prepare(self) -> None:
        """Check the arguments against `self.inputs` and make them canonical, before inference."""

    def scalar_dtype(self, value: float | Size, promoted: DType) -> DType:
        """The dtype for a Python scalar `value` among inputs whose common dtype is `promoted`."""
        return promoted

    # Joining a graph

    @property
    def output(self) -> SDVariable:
        """The first output, once the op has joined its graph."""
        return self.outputs[0]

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
        op: DynamicCustomOp = self  # type: ignore[assignment]
        graph, line = builder.graph, self.origin.line
        outputs: tuple[SDVariable, ...] = ()
        self.inputs = as_variables(graph, self.operands, op)
        for dtype, shape in self.infer() if like is None else self.infer_like(like):
            outputs += (SDVariable(graph, self.opName, _ARRAY, dtype, shape, line, op),)
        self.outputs = outputs
        builder.add(outputs, name, self.opName)
        if graph.is_redefining and not all(map(graph.has, self.inputs)):
            raise GraphError(f"the new {name!r} cannot be computed from the one it replaces")

    def infer(self) -> list[TensorType]:
        """The dtype and shape of each output, for the present inputs."""
        op: DynamicCustomOp = self  # type: ignore[assignment]
        self.require_known_sizes()
        self.prepare()
        dtypes: Any = op.calculateOutputDataTypes([variable.dtype for variable in self.inputs])
        shapes: Any = op.calculateOutputShape([variable.shape for variable in self.inputs])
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

    # Sizes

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
