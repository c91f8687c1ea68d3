"""Types, variables, the op contract and the graph store. Nothing here imports an op."""
