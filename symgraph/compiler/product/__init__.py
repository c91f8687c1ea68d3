"""One single-threaded tensor contraction, for every shape and layout.

`groups` sorts dimensions into batch, rows, columns and depth and cuts each group into segments.
`strategy` chooses how to multiply them, and `plan` writes that down as integers. The machine code
that reads those (`loops`, `packing`, `kernels`) depends only on the dtype and the target.
"""
