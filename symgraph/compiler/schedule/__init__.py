"""Stage 2: statements are fused into kernels, and given loop nests and buffers."""
