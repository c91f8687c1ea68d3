"""Rewriting a region's convolutions, and the ops between them, for channels-last memory.

`recognition` finds convolutions among the primitives; `direct`, `winograd` and `small_groups` write
them anew; and `propagation` carries their `layouts` onward. `rewriting` is the pass. The new
program is only ever lowered: where native code gives up, NumPy runs the original one.
"""
