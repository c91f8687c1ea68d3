"""From nodes to index notation."""
