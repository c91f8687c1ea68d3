"""The built-in ops, one family a file. Importing this package registers them all."""

import importlib
import pkgutil

from symgraph.ops.fused_batch_norm import FusedBatchNorm
from symgraph.ops.moments import NormalizeMoments

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")

__all__ = ["FusedBatchNorm", "NormalizeMoments"]
