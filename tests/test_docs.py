"""Runs every example in the docs, and checks that the reference pages leave nothing out."""

import contextlib
import inspect
import io
import os
import re
import shutil
import subprocess
import sys
import types
from pathlib import Path

import pytest

import aner_db as ad
from aner_db.cli.parser import build_parsers

ROOT = Path(__file__).resolve().parent.parent
PAGES = {page.stem: page for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}
FRAMEWORKS = {"datasets", "lightgbm", "lightning", "optuna", "torch", "transformers", "xgboost"}


def text(*pages):
    return "\n".join(PAGES[page].read_text(encoding="utf-8") for page in pages)


def blocks(page):
    return re.findall(r"^```(.*?)\n(.*?)^```$", text(page), flags=re.MULTILINE | re.DOTALL)


def shell(script):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = subprocess.run(
        ["sh", "-ec", script], capture_output=True, text=True, env=os.environ | {"PATH": path}
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def run(language, code, names, may_fail):
    if language == "sh":
        return shell(code)
    if language == "bash":  # .ci/run runs these whole, set-up included
        job = code.rpartition(".venv/bin/")[2]
        return shell(job) if job.startswith("aner-db") else ""
    if language == "sql":
        found = names["db"].sql(code).to_pylist()
        assert found
        return str(found)
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        try:
            exec(code, names)
        except ad.AnerError as error:
            if not may_fail:
                raise
            print(f"{type(error).__name__}: {error}")
    return printed.getvalue()


WITH_EXAMPLES = [page for page in PAGES if any(kind in ("python", "sh") for kind, _ in blocks(page))]


# tests/spark runs the page on Spark, in its own session.
@pytest.mark.parametrize("page", [page for page in WITH_EXAMPLES if page != "spark"])
@pytest.mark.slow
def test_examples(page, tmp_path, monkeypatch):
    for library in set(re.findall(r"^(?:from|import) (\w+)", text(page), flags=re.MULTILINE)) & FRAMEWORKS:
        pytest.importorskip(library)
    shutil.copytree(ROOT / "fixtures", tmp_path / "fixtures")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "example", types.ModuleType("example"))
    found = blocks(page)
    for (language, code), (next_language, expected) in zip(found, [*found[1:], ("", "")], strict=True):
        assert language in ("python", "sh", "bash", "sql", "text", "text output", "mermaid")
        if language in ("python", "sh", "bash", "sql"):
            lines = expected.splitlines() if next_language == "text output" else []
            printed = run(
                language, code, vars(sys.modules["example"]), any("Error: " in line for line in lines)
            )
            assert all(line in printed for line in lines), printed


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text(page)):
        file = PAGES[page].parent / target if target else PAGES[page]
        headings = re.findall(r"^#+ (.*)", file.read_text(encoding="utf-8"), flags=re.MULTILINE)
        assert not anchor or anchor in [
            re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings
        ], anchor
    assert page == "README" or f"(docs/{page}.md)" in text("README")


def test_every_public_name_is_documented_and_typed():
    manual = text("api", "training", "next-token", "duplicates")
    source = inspect.getsource(ad)
    for name in ad.__all__:
        value = getattr(ad, name)
        members = (
            [member for member in dir(value) if not member.startswith("_")]
            if isinstance(value, type) and not issubclass(value, Exception)
            else []
        )
        assert f"import {name} as {name}" in source
        assert [
            word for word in (name, *members) if not re.search(rf"[`.]{word}\b", manual + text("files"))
        ] == [], name


def test_every_command_and_flag_is_documented():
    for name, parser in build_parsers()[1].items():
        assert f"aner-db {name} " in text("cli")
        assert [
            flag for flag in set(re.findall(r"--[\w-]+", parser.format_help())) if flag not in text("cli")
        ] == []


def test_every_table_and_public_view_is_documented():
    db = ad.connect()
    names = db.sql("SELECT table_name FROM information_schema.tables")["table_name"].to_pylist()
    assert [name for name in names if name not in text("registry", "formats")] == []
    views = re.findall(r"^\| `(\w+)` \| .* \| (`.*`) \|$", text("registry"), flags=re.MULTILINE)
    assert len(views) == 15
    for view, columns in views:
        assert re.findall(r"\w+", columns) == db.sql(f"FROM {view}").column_names
