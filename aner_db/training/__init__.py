"""Histories, and the classifiers that record into them."""
