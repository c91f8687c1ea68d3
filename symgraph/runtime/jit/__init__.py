"""The fusing compiler, one file a stage; `docs/compiler.md` follows a graph through them."""
