"""The HTML report: one self-contained file on every split and history of a registry."""

from aner_db.report.writing import write_report

__all__ = ["write_report"]
