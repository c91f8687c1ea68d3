"""The fusing compiler, one folder a stage. `docs/compiler.md` follows a graph through them."""
