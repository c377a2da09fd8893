"""Texts, digests and vectors to pairs of rows. Pure: arrays in, arrays out.

Rows that are exact copies become one item. A goal (`goals.py`) says which pairs of items still matter, and a
search (`texts.py`, `vectors.py`) hands it verified ones.
"""
