"""What a line of weights has seen, and its bytes."""
