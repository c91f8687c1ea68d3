"""`SDVariable`: a named tensor in a graph."""

from __future__ import annotations

import enum
import numbers
import sys
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, NoReturn, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from symgraph.core import sizes
from symgraph.core.array_methods import ArrayMethods
from symgraph.core.dtypes import Array, DType, convert
from symgraph.core.errors import DataTypeError, GraphError, ShapeError
from symgraph.core.mistakes import CURES, conversion_error
from symgraph.core.operators import Operators
from symgraph.core.origin import Line, is_called_by_array_code, user_line, user_origin
from symgraph.core.reduction_methods import ReductionMethods
from symgraph.core.shapes import is_static
from symgraph.core.size_formulas import SizeFormula
from symgraph.core.sizes import Shape, Size

if TYPE_CHECKING:
    from symgraph.core.builder import Builder
    from symgraph.core.graph import Graph
    from symgraph.core.op import DynamicCustomOp
    from symgraph.samediff import SameDiff


class VariableType(enum.Enum):
    """Where a variable's value comes from, and whether training changes it."""

    VARIABLE = "stored and trained"
    CONSTANT = "stored and fixed"
    PLACEHOLDER = "fed to each run"
    ARRAY = "computed by an op"
    STATE = "stored, updated by runs and never trained"

    def __repr__(self) -> str:
        return str(self)


class SDVariable(Operators, ReductionMethods, ArrayMethods):
    """A tensor in a graph. Its operators and methods add nodes, and so do NumPy's functions.

    Make one with `sd.var`, `sd.constant` or `sd.placeholder`. It has a shape and a dtype at
    once, and a value when the graph runs: see `eval`. `print` shows its formula.

    Examples
    --------
    >>> x = sg.SameDiff().var("x", [1.0, 2.0])
    >>> np.square(x).sum().eval().item()
    5.0
    """

    __slots__ = (
        "_dtype",
        "_name",
        "_op",
        "_shape",
        "_variable_type",
        "array",
        "builder",
        "graph",
        "line",
    )
    __array_priority__ = 1000  # makes `sparse + variable` come here
    __pandas_priority__ = 5000  # and `series + variable`

    def __init__(
        self,
        graph: Graph,
        name: str,
        variable_type: VariableType,
        dtype: DType,
        shape: Shape,
        line: Line | None = None,
        op: DynamicCustomOp | None = None,
    ) -> None:
        """Only `graph` and its ops call this.

        `name`, `variable_type`, `dtype`, `shape` and `op` become the properties of those names.
        `line` is where the user defined it.
        """
        self.graph, self._name, self._variable_type = graph, name, variable_type
        self._dtype, self._shape, self.line, self._op = dtype, shape, line or user_line(), op
        self.builder: Builder = graph  # the graph itself, or the builder that made it
        # Never written into while anything else refers to it, and a new value is a new object.
        # Take it under the journal's lock: a step of `fit` may be reusing its memory.
        self.array: Array | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        # Its graph travels whole, and once in a pickle, so variables keep their identity.
        return type(self.graph).__getitem__, (self.graph, self.graph[self].name)

    def resolved(self) -> SDVariable:
        """The node that this stands for: itself, unless it is the result of `==` or `!=`."""
        return self

    @property
    def name(self) -> str:
        """Its name in the graph. Assigning renames it, as `sd.rename_variable` does."""
        return self._name

    @name.setter
    def name(self, name: str) -> None:
        self.sd.rename_variable(self, name)

    @property
    def dtype(self) -> DType:
        """The NumPy dtype of its elements."""
        return self._dtype

    @property
    def variable_type(self) -> VariableType:
        """Whether it is trained, constant, fed, computed or state."""
        return self._variable_type

    @property
    def op(self) -> DynamicCustomOp | None:
        """The op that computes it; None for a placeholder or a stored variable."""
        return self._op

    @property
    def sd(self) -> SameDiff:
        """The `SameDiff` that it belongs to."""
        return self.graph.sd

    @property
    def shape(self) -> Shape:
        """Each size is an int, or a `Size` if it is known only at run time."""
        if not self.graph.sizes.unified or is_static(self._shape):
            return self._shape
        return tuple(map(self.graph.sizes.resolve, self._shape))

    @property
    def declared_shape(self) -> Shape:
        """The shape as it was defined, before any later unification."""
        return self._shape

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self._shape)

    @property
    def size(self) -> int | Size:
        """The number of elements: an int, or a `Size`, which ops accept, if a run decides it."""
        return sizes.product(self.shape)

    @property
    def value(self) -> Array:
        """A copy of the stored array. Assigning copies an array of the same shape in."""
        return self._stored().copy()

    @value.setter
    def value(self, value: ArrayLike) -> None:
        what = f"the new value of {self.name!r}"
        array = convert(value, self._stored().dtype, what)
        if array.shape != self.shape:
            raise ShapeError(f"{what} must have shape {self.shape}, not {array.shape}")
        self.graph.store(self, np.array(array, order="C"))

    def _stored(self) -> Array:
        with self.graph.journal.lock:
            array = self.array
        if array is None:
            kind = self.variable_type.value
            raise GraphError(f"{self.name!r} is {kind} and stores no value: use .eval(feeds)")
        return array

    def eval(self, feeds: Feeds | None = None, *, training: bool = False) -> Array:
        """This variable's value, computed by the interpreter.

        Parameters
        ----------
        feeds : mapping, optional
            An array for each placeholder that it needs, by name or by variable.
        training : bool
            Whether ops such as dropout and batch norm act as in training.
        """
        return self.sd.output(feeds, [self], training=training)[self.name]

    def to_sympy(self, training: bool = False) -> Any:
        """Exact formulas for small known shapes: a SymPy expression, or an `Array` of them.

        Parameters
        ----------
        training : bool
            Whether ops such as dropout and batch norm act as in training.
        """
        return self.sd.to_sympy(self, training)

    def describe(self) -> str:
        """Its name, dtype and shape, as messages show them."""
        return f"{self.name!r}: {self.dtype}[{', '.join(map(str, self.shape))}]"

    def __repr__(self) -> str:
        return f"<{self.variable_type.name} {self.describe()}>"

    def to_latex(self) -> str:
        """This variable's formula in LaTeX, without dollar signs. `str` gives it in plain text."""
        return self.sd._formula(self, "latex")

    def to_python(self) -> str:
        """This variable's formula as the source of a module that needs only NumPy and SciPy.

        Its last function takes the leaves that it needs, by their names.
        """
        return self.sd._formula(self, "python")

    def __str__(self) -> str:
        return self.sd._formula(self, "text") if self.op else repr(self)

    def _repr_latex_(self) -> str | None:
        # A leaf's formula is only its name, which says less than its repr.
        return f"$\\displaystyle {self.to_latex()}$" if self.op else None

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))

    def __getitem__(self, key: Any) -> SDVariable:
        return self.sd.index(self, key)

    def __iter__(self) -> Iterator[SDVariable]:
        if not self.ndim or isinstance(length := self.shape[0], Size):
            raise ShapeError(f"cannot iterate over {self.describe()}: its length is not known")
        return (self[index] for index in range(length))

    def __contains__(self, value: object) -> NoReturn:
        raise DataTypeError(f"`in` needs the value of {self.name!r}: use (x == value).any()")

    def __bool__(self) -> bool:
        raise DataTypeError(
            f"{self.name!r} has no truth value until the graph runs: "
            "use sd.where to choose, and & | ~ for logic"
        )

    def __array__(self, *arguments: object, **options: object) -> NoReturn:
        error = conversion_error(self.name)
        if sys._getframe(1).f_code is np.full.__code__:
            cure = "use np.broadcast_to(variable, shape), or run the function with sd.call"
            error = DataTypeError(
                f"np.full cannot fill an array with {self.name!r}: {cure}", error.line
            )
        raise error

    def __float__(self) -> NoReturn:
        raise DataTypeError(
            f"{self.name!r} has no value until the graph runs: use .eval(feeds). For a node, "
            "use NumPy's functions or sd.call for those of `math`, and np.stack or "
            "sd.scatter_update instead of writing into an array"
        )

    def __format__(self, specification: str) -> str:
        return format(float(self), specification) if specification else str(self)

    def __len__(self) -> int:
        if not self.ndim:
            raise DataTypeError(f"{self.describe()} has no len(), since it has no axes")
        if isinstance(length := self.shape[0], Size):
            raise DataTypeError(
                f"{self.describe()} has no len() until the graph runs: "
                "use .shape[0], which ops accept, or run the function with sd.call"
            )
        return length

    def __setitem__(self, key: Any, value: Any) -> NoReturn:
        raise DataTypeError(
            f"{self.name!r} cannot be written into: make a new variable with "
            "sd.scatter_update, sd.scatter_add, np.where or np.stack, run the function with "
            "sd.call, or assign a whole array to .value"
        )

    def __eq__(self, other: Any) -> SDVariable:  # type: ignore[override]
        return self._compare("equal", other)

    def __ne__(self, other: Any) -> SDVariable:  # type: ignore[override]
        return self._compare("not_equal", other)

    def _compare(self, op_name: str, other: Any) -> SDVariable:
        if isinstance(other, SDVariable):
            return _Comparison(op_name, self, other)
        if isinstance(other, numbers.Number | Size | list | tuple) or hasattr(other, "__array__"):
            return self._arithmetic(op_name, self, other)
        return NotImplemented  # type: ignore[no-any-return]

    __hash__ = object.__hash__

    if not TYPE_CHECKING:  # or type checkers would accept any attribute

        def __getattr__(self, name: str) -> NoReturn:
            # A variable that is being copied is asked for attributes before it has a graph.
            if name.startswith("_") or name in SDVariable.__slots__:
                raise AttributeError(name)
            cure = CURES.get(name) or self.sd._directions(name, SDVariable)
            raise AttributeError(f"{self.describe()} has no attribute {name!r}. {cure}")


class _Comparison(SDVariable):
    """`a == b` or `a != b` of two variables. It adds its node only when it is used as a value.

    Lists and dicts compare their items, and need to learn whether two are the same variable. So
    that is its truth value.
    """

    __slots__ = ("_node", "_op_name", "_operands", "_origin", "_scope")

    def __init__(self, op_name: str, left: SDVariable, right: SDVariable) -> None:
        self.graph, self._op_name, self._operands = left.graph, op_name, (left, right)
        self._origin, self._scope = left.graph.builder.origin or user_origin(), left.graph.scope
        self._node: SDVariable | None = None

    def __bool__(self) -> bool:
        if is_called_by_array_code():
            return bool(self.resolved())
        left, right = self._operands
        if isinstance(left, _Comparison) or isinstance(right, _Comparison):
            left, right = (
                v._node if isinstance(v, _Comparison) and v._node is not None else v
                for v in (left, right)
            )
        return (left is right) == (self._op_name == "equal")

    def resolved(self) -> SDVariable:
        # Its node leaves the graph if it was made in a loop's body, or by a call that failed.
        if self._node is None or not self.graph.has(self._node):
            with self.graph.scoped(self._scope), self.graph.deriving(self._origin):
                self._node = self._apply(self._op_name, *self._operands)
        return self._node

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            if name.startswith("_") and name not in SDVariable.__slots__:
                raise AttributeError(name)
            return getattr(self.resolved(), name)


VariableLike: TypeAlias = SDVariable | str
Operand: TypeAlias = SDVariable | str | Size | SizeFormula | ArrayLike
Feeds: TypeAlias = Mapping[str, Any] | Mapping[SDVariable, Any] | Mapping[VariableLike, Any]
