import importlib
import sys

import pytest


@pytest.mark.parametrize("extra", ["sklearn", "spark", "torch"])
def test_a_missing_library_names_its_extra(extra, monkeypatch):
    monkeypatch.setitem(sys.modules, {"spark": "pyspark"}.get(extra, extra), None)
    monkeypatch.delitem(sys.modules, f"aner_db.{extra}", raising=False)
    with pytest.raises(ImportError, match=rf'pip install "aner-db\[{extra}\]"'):
        importlib.import_module(f"aner_db.{extra}")
