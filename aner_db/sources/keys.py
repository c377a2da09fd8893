"""The key types that the bytes of a history hold."""

from aner_db.sources.identity.keys import INTEGER, UNTYPED

__all__ = ["INTEGER", "UNTYPED"]
