import importlib
import sys

import pytest


@pytest.mark.parametrize("extra", ["sklearn", "torch"])
def test_a_missing_library_names_its_extra(extra, monkeypatch):
    monkeypatch.setitem(sys.modules, extra, None)
    monkeypatch.delitem(sys.modules, f"aner_db.{extra}", raising=False)
    with pytest.raises(ImportError, match=rf'pip install "aner-db\[{extra}\]"'):
        importlib.import_module(f"aner_db.{extra}")
