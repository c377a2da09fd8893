"""The two classifiers, which train under a history, and their checkpoints."""
