"""A single-threaded GEMM, generalised to tensor contractions of any shape and strides.

`groups` sorts dimensions into batch, rows (M), columns (N) and depth (K), and cuts each group into
cache blocks, called segments. `strategy` chooses how to multiply them, and `descriptor` writes that
down as integers, with the tables of `transposing`. The code that reads those (`loops`, `packing`,
`microkernels`) depends only on the dtype and the processor.
"""
