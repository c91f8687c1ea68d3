"""What the stages pass on: expressions over strided memory, and statements that store them."""
