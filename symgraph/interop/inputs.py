"""A model's inputs, as its file declares them and as `shapes=` and `constants=` change them."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, TypeAlias

from symgraph.core import errors
from symgraph.core.dtypes import DType, storable
from symgraph.core.errors import InvalidArgumentError, ShapeError, UnsupportedOperationError
from symgraph.core.variable import SDVariable
from symgraph.interop.building import ImportTarget

DeclaredShape: TypeAlias = Sequence[int | str | None]


class InputOptions:
    """The user's `shapes=` and `constants=`, by the names of the inputs."""

    def __init__(
        self,
        shapes: Mapping[str, DeclaredShape] | None = None,
        constants: Mapping[str, Any] | None = None,
    ) -> None:
        self.shapes, self.constants = _by_name(shapes, "shapes"), _by_name(constants, "constants")
        for name, shape in self.shapes.items():
            if not isinstance(shape, tuple | list):
                raise ShapeError(
                    f"shapes[{name!r}] must be a tuple with a size for each axis, not {shape!r}"
                )
            if name in self.constants:
                raise InvalidArgumentError(
                    f"{name!r} is in both shapes= and constants=, but a constant has its own shape"
                )

    def __contains__(self, name: str) -> bool:
        return name in self.shapes or name in self.constants

    def require_inputs(self, names: Collection[str]) -> None:
        """Refuse an option for anything but these, the model's inputs."""
        for option, given in (("shapes", self.shapes), ("constants", self.constants)):
            for name in given:
                if name not in names:
                    listed = ", ".join(map(repr, list(names)[:8])) or "none"
                    hint = errors.suggestion(name, map(str, names)) or f" Its inputs: {listed}."
                    raise errors.UnknownVariableError(
                        f"{option}= names {name!r}, which is no input of the model.{hint}"
                    )

    def variable(
        self, target: ImportTarget, name: str, declared: DeclaredShape | None, dtype: DType
    ) -> SDVariable:
        """The input, still unnamed. `declared` is the file's shape, or None if it gives no rank."""
        if name in self.constants:
            return self._constant(target, name, declared, dtype)
        shape = self.shapes.get(name, declared)
        if shape is None:
            raise UnsupportedOperationError(
                f"its rank is unknown: give its shape with shapes={{{name!r}: (...)}}, "
                f"or its value with constants={{{name!r}: ...}}"
            )
        if declared is not None and len(shape) != len(declared):
            raise ShapeError(
                f"shapes[{name!r}] is {tuple(shape)}, but the input has {len(declared)} axes: "
                f"{tuple(declared)}"
            )
        return target.sd.placeholder(None, shape, dtype)

    def _constant(
        self, target: ImportTarget, name: str, declared: DeclaredShape | None, dtype: DType
    ) -> SDVariable:
        what = f"constants[{name!r}]"
        value = storable(self.constants[name], dtype, what)
        if declared is not None and not _fits(value.shape, declared):
            raise ShapeError(f"{what} has the shape {value.shape}, not {tuple(declared)}")
        variable = target.constant(value)
        target.known(variable)  # folds it, so that it is never fed, or taken for a weight
        return variable


def _by_name(given: Mapping[str, Any] | None, option: str) -> dict[str, Any]:
    if given is None:
        return {}
    if not isinstance(given, Mapping) or not all(isinstance(name, str) for name in given):
        raise InvalidArgumentError(f"{option}= must be a dict whose keys are the names of inputs")
    return dict(given)


def _fits(shape: tuple[int, ...], declared: DeclaredShape) -> bool:
    return len(shape) == len(declared) and all(
        size == wanted or not isinstance(wanted, int)
        for size, wanted in zip(shape, declared, strict=True)
    )
