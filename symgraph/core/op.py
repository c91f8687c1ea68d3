"""`DynamicCustomOp`: the base of every built-in op and of users' ops."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, ParamSpec

from numpy.typing import DTypeLike

from symgraph.core import arguments, registry, sizes
from symgraph.core.dtypes import Array, DType, as_dtype
from symgraph.core.errors import (
    GraphError,
    OpContractError,
    SymgraphError,
    UnsupportedOperationError,
)
from symgraph.core.node import Node
from symgraph.core.shapes import (
    Condition,
    ShapeLike,
    is_static,
)
from symgraph.core.sizes import Extent, Shape
from symgraph.core.variable import Operand, SDVariable

if TYPE_CHECKING:
    from symgraph.samediff import SameDiff

Parameters = ParamSpec("Parameters")


class DynamicCustomOp(Node):
    """A node, fully described by its `opName`, its inputs and its argument lists.

    A subclass defines `calculateOutputDataTypes`, `calculateOutputShape`, `exec` and, to be
    differentiable, `doDiff`. It joins the graph of its inputs at the first `outputVariables()`.
    The methods that it inherits from `Node` are the library's own: neither call nor override them.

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

    # Rules on sizes, for `calculateOutputShape`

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
