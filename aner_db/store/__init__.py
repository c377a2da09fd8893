"""The only code that opens DuckDB: it locks, migrates, writes and queries a registry."""
