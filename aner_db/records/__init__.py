"""Plain values that every layer shares. None needs a connection or a file."""
