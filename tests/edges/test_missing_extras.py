import importlib
import sys

import pytest

LIBRARIES = {
    "sklearn": ["sklearn"],
    "spark": ["pyspark"],
    "torch": ["torch"],
    "lightning": ["torch", "lightning"],
    "huggingface": ["datasets"],
}


@pytest.mark.parametrize("extra", LIBRARIES)
def test_a_missing_library_names_its_extra(extra, monkeypatch):
    for library in LIBRARIES[extra]:
        monkeypatch.setitem(sys.modules, library, None)
    for name in [name for name in sys.modules if name.startswith(f"aner_db.{extra}")]:
        monkeypatch.delitem(sys.modules, name)
    with pytest.raises(ImportError, match=rf'pip install "aner-db\[{extra}\]"'):
        importlib.import_module(f"aner_db.{extra}")
