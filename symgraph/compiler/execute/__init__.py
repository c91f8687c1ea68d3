"""Stage 4: for the sizes of a call, machine code gets its memory and threads, and runs."""
