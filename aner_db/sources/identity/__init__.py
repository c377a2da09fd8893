"""What tells tables and rows apart: the digest, keys and labels."""
