"""Libraries that only some features need."""

from importlib import import_module

from symgraph.core.errors import MissingExtraError


def require_extra(module: str, extra: str, feature: str) -> None:
    try:
        import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"{feature} needs {module}, from the `{extra}` extra: in symgraph's folder, "
            f'run pip install ".[{extra}]"'
        ) from error
