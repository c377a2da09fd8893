"""A view of rows, and what is read from one: batches, the standardizer and examples."""
