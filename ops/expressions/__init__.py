"""Plain functions that combine ops. They define no op, so the graph holds only their parts."""
