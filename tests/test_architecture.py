"""What the linters cannot check of the architecture."""

import inspect
import re
from pathlib import Path

import pytest

import aner_db as ad

PACKAGE = Path(ad.__file__).parent


def test_only_the_store_asks_a_registry_for_a_session():
    asking = {
        file.relative_to(PACKAGE).parts[0]
        for file in PACKAGE.rglob("*.py")
        if re.search(
            r"database\.(reading|writing|engine)\b|\bscratch\(\)|\.connection\b", file.read_text("utf-8")
        )
    }
    assert asking == {"store"}


@pytest.mark.parametrize("name", ad.__all__)
def test_every_public_name_and_member_has_a_docstring(name):
    value = getattr(ad, name)
    members = {
        title: member
        for title, member in (inspect.getmembers(value) if isinstance(value, type) else [])
        if not title.startswith("_") and (inspect.isroutine(member) or isinstance(member, property))
    }
    assert value.__doc__ and [title for title, member in members.items() if not member.__doc__] == []
