"""Stage 3: loop nests become machine code, for any sizes."""
