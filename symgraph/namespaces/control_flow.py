"""`sd.if_cond`, `sd.while_loop`, `sd.scan` and `sd.vmap`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from symgraph.core.errors import DataTypeError, InvalidArgumentError, ShapeError
from symgraph.core.shapes import normalize_axis
from symgraph.core.sizes import Extent
from symgraph.core.variable import Operand, SDVariable
from symgraph.namespaces.namespace import Namespace
from symgraph.ops import control_flow
from symgraph.ops.primitives.views import move_axis
from symgraph.transforms.batching.vmap import vmap

_AS_ARRAY = "a list counts as several sequences, so give a single one as np.array(...)"


def _looks_like_array(given: Any) -> bool:
    return isinstance(given, list) and all(isinstance(item, list | int | float) for item in given)


def _like(model: Any, variables: Sequence[SDVariable]) -> Any:
    """The variables in the form of `model`: None, one variable, a tuple or a list."""
    if isinstance(model, tuple | list):
        return tuple(variables) if isinstance(model, tuple) else list(variables)
    return None if model is None else variables[0]


class ControlFlowOps(Namespace):
    """Each body is a Python function that is called once, now, to record its ops.

    It may use any variable of the graph. Where one variable is taken or returned, so is a tuple or
    list of them.
    """

    def _flat(self, given: Any) -> list[SDVariable]:
        items = () if given is None else given if isinstance(given, tuple | list) else [given]
        return [self._variable(item) for item in items]

    def _carried(self, given: Any, count: int) -> list[SDVariable]:
        if len(variables := self._flat(given)) != count:
            raise ShapeError(f"the body must return {count} carried values, not {len(variables)}")
        return variables

    def if_cond(
        self,
        condition: Operand,
        if_true: Callable[[], Any],
        if_false: Callable[[], Any],
        *,
        name: str | None = None,
    ) -> Any:
        """The result of one of two branches, by a bool scalar. The other does not run.

        Parameters
        ----------
        condition : variable
            A bool scalar. To choose element by element, use `where`.
        if_true, if_false : callable
            Functions without arguments, each called once, now, to record its ops. They may use any
            variable of the graph. Each returns a variable, or a tuple or list of them, with the
            same dtypes and ranks as the other.

        Examples
        --------
        >>> x = sd.placeholder("x", ())
        >>> y = sd.if_cond(x > 0, lambda: x * 2, lambda: -x)
        >>> float(y.eval({"x": -3}))
        3.0
        """
        returned = []

        def recorded(branch: Callable[[], Any]) -> list[SDVariable]:
            returned.append(_function(branch, "a branch")())
            return self._flat(returned[-1])

        bodies = (lambda _: recorded(if_true)), (lambda _: recorded(if_false))
        results = control_flow.if_cond(self._variable(condition), *bodies, name)
        return _like(returned[0], results)

    def while_loop(
        self,
        loop_variables: Any,
        condition: Callable[..., Operand],
        body: Callable[..., Any],
        *,
        name: str | None = None,
    ) -> Any:
        """The last values of `while condition(*values): values = body(*values)`.

        Both functions are called once, now, to record their ops, and may use any variable of the
        graph.

        Parameters
        ----------
        loop_variables : variable, or tuple or list of them
            The first values. The result has the same form.
        condition : callable
            Takes the values, and returns a bool scalar. It is checked before each step.
        body : callable
            Takes the values, and returns the next ones, each with the same dtype and shape.

        Examples
        --------
        >>> steps, power = sd.while_loop((0, 1), lambda n, p: p < 100, lambda n, p: (n + 1, p * 2))
        >>> int(steps.eval()), int(power.eval())
        (7, 128)
        """
        start = self._flat(loop_variables)
        results = control_flow.while_loop(
            self.graph,
            lambda values: self._flat(_function(condition, "the condition")(*values)),
            lambda values: self._carried(_function(body, "the body")(*values), len(start)),
            start,
            name,
        )
        return _like(loop_variables, results)

    def scan(
        self,
        step: Callable[[Any, Any], tuple[Any, Any]],
        initial: Any,
        sequences: Any = None,
        *,
        length: Extent | None = None,
        reverse: bool = False,
        name: str | None = None,
    ) -> tuple[Any, Any]:
        """Runs `carry, y = step(carry, x)` for each `x` along the first axis of `sequences`.

        The carry, `x` and `y` are each a variable, a tuple or list of them, or None.

        Parameters
        ----------
        step : callable
            Called once, now, to record its ops. It may use any variable of the graph, and keeps the
            dtype and shape of the carry.
        initial : variable, tuple, list or None
            The first carry.
        sequences : variable, tuple, list or None
            Of shape `(steps, ...)`. A list counts as several sequences, so give one as an array.
        length : int or Size, optional
            The number of steps, which is needed if there are no sequences.
        reverse : bool
            Whether to go from the last `x` to the first. Each `y` stays at the position of its `x`.

        Returns
        -------
        carry
            The last one.
        ys
            Each step's `y`, stacked on a new first axis.

        Examples
        --------
        >>> total, before = sd.scan(lambda carry, x: (carry + x, carry), 0, np.array([1, 2, 3]))
        >>> int(total.eval()), before.eval().tolist()
        (6, [0, 1, 3])
        """
        carries, inputs = self._flat(initial), self._flat(sequences)
        if length is None and not inputs:
            raise InvalidArgumentError("give sequences or a length")
        count, returned = len(carries), []
        if _looks_like_array(sequences) and not all(x.ndim for x in inputs):
            raise ShapeError(f"a number cannot be scanned: {_AS_ARRAY}")

        def body(values: list[SDVariable]) -> list[SDVariable]:
            function, x = _function(step, "the step"), _like(sequences, values[count:])
            try:
                pair = function(_like(initial, values[:count]), x)
            except (AttributeError, TypeError) as error:
                if not _looks_like_array(sequences):
                    raise
                raise DataTypeError(
                    f"the step failed on its x, which is a list of {len(x)}: {_AS_ARRAY}"
                ) from error
            if not isinstance(pair, tuple | list) or len(pair) != 2:
                raise InvalidArgumentError(
                    "the step must return a pair: the carry, and an output or None"
                )
            returned.append(pair[1])
            return self._carried(pair[0], count) + self._flat(pair[1])

        steps = control_flow.first_size(inputs[0]) if length is None else length
        results = control_flow.scan(
            self.graph, body, carries, inputs, steps, reverse=reverse, name=name
        )
        return _like(initial, results[:count]), _like(returned[0], results[count:])

    def vmap(
        self, function: Callable[..., Any], *mapped: Operand, axis: int = 0, name: str | None = None
    ) -> Any:
        """The results of `function` on each slice of the `mapped` variables, stacked on axis 0.

        Parameters
        ----------
        function : callable
            Takes one slice of each mapped variable, and returns a variable, or a tuple or list of
            them. It is called once, now, and its ops become ops on all slices at once. Each slice
            draws its own random numbers, and the other variables that it uses are shared.
        *mapped : variables or arrays
            They have one size on `axis`.
        axis : int
            The axis that they are cut along.

        Examples
        --------
        >>> sd.vmap(lambda row: row @ row, np.array([[1, 2], [3, 4]])).eval().tolist()
        [5, 25]
        """
        variables, returned = self._flat(mapped), []
        if not variables:
            raise InvalidArgumentError("give at least one variable to map over")

        def body(rows: list[SDVariable]) -> list[SDVariable]:
            returned.append(_function(function, "the function")(*rows))
            if not (results := self._flat(returned[0])):
                raise InvalidArgumentError("the function must return a variable, or several")
            return results

        leading = [move_axis(x, normalize_axis(axis, x.ndim), 0) for x in variables]
        results = self._all_named(vmap(self.graph, body, leading), name)
        return _like(returned[0], results)


def _function(body: Callable[..., Any], what: str) -> Callable[..., Any]:
    if not callable(body):
        raise InvalidArgumentError(
            f"{what} must be a function that defines it, such as `lambda: x + 1`"
        )
    return body
