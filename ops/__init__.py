"""The built-in ops, one family a file. Importing this package registers them all."""

import importlib
import pkgutil

from symgraph.ops.composites.fused_batch_norm import FusedBatchNorm
from symgraph.ops.composites.moments import NormalizeMoments

for _module in pkgutil.walk_packages(__path__, f"{__name__}."):
    importlib.import_module(_module.name)

__all__ = ["FusedBatchNorm", "NormalizeMoments"]
