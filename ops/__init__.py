"""The built-in ops, one family a file. Importing this package registers them all."""

import importlib
import pkgutil

from symgraph.core import registry

registry.is_loading_built_ins = True
for _module in pkgutil.walk_packages(__path__, f"{__name__}."):
    importlib.import_module(_module.name)
registry.is_loading_built_ins = False

from symgraph.ops.composites.fused_batch_norm import FusedBatchNorm  # noqa: E402
from symgraph.ops.composites.moments import NormalizeMoments  # noqa: E402

__all__ = ["FusedBatchNorm", "NormalizeMoments"]
