"""Publishing a registry as files without its data, and verifying and merging those."""
