"""One reader for each format, and the writers that export it. Heavy ones are imported on first use."""
