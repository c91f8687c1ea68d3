"""What the tests know about one op or namespace method. The files in `records` list them all."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import attrgetter

import numpy as np

import symgraph as sg
from symgraph.core.registry import BUILT_IN_OPS

FLOATS = ("float64", "float32", "float16")
INTEGERS = ("int64", "int32", "uint8")
NUMBERS = FLOATS + INTEGERS
EVERY_DTYPE = (*NUMBERS, "bool")


class Drawn:
    """A random input with its own range or dtype, in place of the record's."""

    def __init__(self, shape, domain=None, dtype=None):
        self.shape, self.domain, self.dtype = shape, domain, dtype

    def __repr__(self):
        return f"{self.dtype or ''}{self.shape}"


class Sample:
    """One call. Each input is fed, and `options` are passed by keyword.

    An input is a shape, which is filled at random in the dtype under test, a `Drawn`, or a list or
    array. Given floats take the floating dtype under test, and other values keep their own.
    """

    has_gradient = True

    def __init__(self, *inputs, **options):
        self.inputs = [
            Drawn(item) if isinstance(item, tuple) else item if isinstance(item, Drawn)
            else np.asarray(item)
            for item in inputs
        ]  # fmt: skip
        self.options = options

    def fits(self, dtype):
        given = [item for item in self.inputs if isinstance(item, np.ndarray)]
        return dtype in FLOATS or all(array.dtype.kind != "f" for array in given)

    def __repr__(self):
        inputs = [item if isinstance(item, Drawn) else item.tolist() for item in self.inputs]
        return f"{inputs} {self.options or ''}"


class Edge(Sample):
    """A sample at a tie, a kink or an infinity, where differences say nothing of the gradient."""

    has_gradient = False


class Bad(Sample):
    """A float32 call that must raise `error` when it is defined."""

    def __init__(self, error, *inputs, **options):
        super().__init__(*inputs, **options)
        self.error = error


class BadData(Bad):
    """A call that can be defined, but must raise `error` when it is run."""


@dataclass
class Record:
    name: str
    """A namespace method such as "sd.math.exp", or the `opName` of an op that has none."""
    reference: Callable
    """From arrays and options to the results, using nothing of symgraph."""
    samples: Sequence[Sample]
    bad: Sequence[Bad] = ()
    dtypes: Sequence[str] = FLOATS
    domain: tuple[float, float] = (-2, 2)
    """The range of random inputs."""
    call: Callable | None = None
    """`call(function, *variables, **options)`, if the inputs are not its leading arguments."""
    result_dtype: Callable | None = None
    """From the dtype under test to that of the results, if it is not the reference's."""
    differentiable: bool = True
    """If not, asking for a gradient must raise."""
    known_shapes: Sequence[int] = ()
    """The positions of the inputs whose sizes the op must know at definition."""
    roundings: float = 4
    """The error allowed, in epsilons of the result's dtype, both relative and absolute."""

    def build(self, sd, variables, options):
        """The outputs for these inputs, as a list."""

        def make_op(*arguments, **keywords):
            return BUILT_IN_OPS[self.name](*arguments, **keywords).join(sd.graph)

        is_method = self.name.startswith("sd.")
        function = attrgetter(self.name.removeprefix("sd."))(sd) if is_method else make_op
        if self.call:
            result = self.call(function, *variables, **options)
        else:
            result = function(*variables, **options)
        return [result] if isinstance(result, sg.SDVariable) else list(result)

    def expected(self, arrays, options):
        with np.errstate(all="ignore"):
            result = self.reference(*arrays, **options)
        return [np.asarray(item) for item in (result if isinstance(result, tuple) else [result])]


def at_least_float32(dtype):
    return np.result_type(dtype, np.float32)


def same_dtype(dtype):
    return dtype


SPECIAL = np.array([0.0, -0.0, 1.0, -1.0, 0.5, -2.5, 3.0, np.inf, -np.inf, np.nan])


def unary(name, reference, *, bad=(), **fields):
    """The record of an elementwise function of one input."""
    samples = [Sample((3, 7)), Sample(()), Sample((0, 2)), Edge(SPECIAL)]
    return Record(name, reference, samples, bad, **fields)


def binary(name, reference, *, bad=(), **fields):
    """The record of an elementwise function of two inputs."""
    samples = [
        Sample((3, 7), (3, 7)),
        Sample((2, 1, 3), (4, 1)),
        Sample((), (3,)),
        Sample((0, 2), (1, 2)),
        Edge(SPECIAL[:, None], SPECIAL),
    ]
    misfit = Bad(sg.ShapeError, Drawn((2, 3), dtype="int32"), Drawn((2,), dtype="int32"))
    return Record(name, reference, samples, [misfit, *bad], **fields)


def reduction(name, reference, *, empty=True, extra=(), **fields):
    """The record of an op over `axis`. Without `empty`, an empty axis must be refused.

    With `empty=Edge`, its result is not finite.
    """
    samples = [
        Sample((3, 4)),
        Sample((2, 5), axis=-1),
        Sample((2, 3, 2), axis=(2, 0), keepdims=True),
        Sample(()),
        Sample((0, 3), axis=1),
        *extra,
    ]
    bad = [Bad(sg.AxisError, (2, 3), axis=2), Bad(sg.AxisError, (2, 3), axis=(1, -1))]
    if empty:
        samples.append((Edge if empty is Edge else Sample)((0, 3), axis=0))
    else:
        bad.append(Bad(sg.ShapeError, (0, 3), axis=0))
    return Record(name, reference, samples, bad, **fields)
