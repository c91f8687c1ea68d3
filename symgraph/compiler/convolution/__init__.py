"""Rewriting a region's convolutions, and the ops between them, for channels-last memory.

`recognition` finds convolutions among the primitives; `direct`, `winograd` and `small_groups` write
them anew, after `folding`; and `propagation` carries their `layouts` onward. `rewriting` is the
pass. The new program is only lowered: where native code gives up, NumPy runs the original one.
"""
