"""Every error that symgraph raises. Each also derives from the fitting built-in."""

import linecache
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from symgraph.core.origin import Line, user_line


class SymgraphError(Exception):
    """The base of all errors. Prints the op it concerns, the cause and the user's line."""

    def __init__(self, message: str, line: Line | None = None) -> None:
        """`message` gives the cause. `line` defaults to the user's line that is running."""
        super().__init__(message)
        self.subject = ""
        self.line = line or user_line()

    def __str__(self) -> str:
        subject = f"{self.subject}: " if self.subject else ""
        code = linecache.getline(*self.line).strip()
        return f"{subject}{self.args[0]}\n  at {self.line}" + (f"\n    {code}" if code else "")


class InvalidArgumentError(SymgraphError, ValueError):
    """An argument has a value that the call cannot use."""


class ShapeError(InvalidArgumentError):
    """Ranks or sizes do not fit."""


class AxisError(ShapeError, IndexError):
    """An axis does not exist, or is given twice."""


class DataTypeError(SymgraphError, TypeError):
    """A dtype is not supported, or does not fit."""


class OutOfRangeError(InvalidArgumentError, IndexError):
    """An index or a label lies outside its axis."""


class GraphError(SymgraphError, ValueError):
    """The call does not fit the graph: a name is taken, or a variable belongs to another graph."""


class UnknownVariableError(GraphError, KeyError):
    """No variable has that name."""


class FeedError(GraphError, KeyError):
    """A value that the run needs was not fed, or one that was fed cannot be used."""


class OpContractError(SymgraphError, RuntimeError):
    """An op returned something other than it declared."""


class UnsupportedOperationError(SymgraphError, NotImplementedError):
    """symgraph does not do this, and will not compute something else instead."""


class StorageError(SymgraphError, ValueError):
    """A model cannot be saved, or a file cannot be loaded."""


class NonFiniteError(SymgraphError, FloatingPointError):
    """A training step, or a run that updates state, met NaN or infinity and changed nothing."""


class ModelError(SymgraphError, ValueError):
    """A file is not the model that an importer takes, or is damaged."""


class MissingExtraError(SymgraphError, ImportError):
    """A feature needs a library that is not installed."""


class GradientCheckError(SymgraphError, AssertionError):
    """A gradient differs from finite differences."""


@contextmanager
def about(subject: str) -> Iterator[None]:
    """Errors raised inside name this subject."""
    try:
        yield
    except SymgraphError as error:
        error.subject = subject
        raise


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known names, or nothing."""
    import difflib  # slow to import, and seldom needed

    close = difflib.get_close_matches(name, list(known), n=3)
    return f" Did you mean {' or '.join(map(repr, close))}?" if close else ""
