import importlib
import sys

import pytest


@pytest.mark.parametrize(
    ("extra", "libraries"), [("lightning", "torch lightning"), ("huggingface", "datasets")]
)
def test_a_missing_framework_names_its_extra(extra, libraries, monkeypatch):
    for library in libraries.split():
        monkeypatch.setitem(sys.modules, library, None)
    for name in [name for name in sys.modules if name.startswith(f"aner_db.{extra}")]:
        monkeypatch.delitem(sys.modules, name)
    with pytest.raises(ImportError, match=rf'pip install "aner-db\[{extra}\]"'):
        importlib.import_module(f"aner_db.{extra}")
