"""Writing and loading LLVM IR. Nothing in this package knows about graphs."""
