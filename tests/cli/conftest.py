import json
import shlex
from typing import NamedTuple

import pytest

from aner_db.cli import kinds, loading, main
from aner_db.cli.parser import parse


class Run(NamedTuple):
    status: int
    out: str
    err: str

    def json(self):
        return json.loads(self.out)


@pytest.fixture
def run(tmp_path, fixtures, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "visits.csv").write_bytes((fixtures / "visits.csv").read_bytes())

    def run(command, *more):
        try:
            status = main([*shlex.split(command), *map(str, more)])
        except SystemExit as exit:
            status = exit.code
        return Run(status, *capsys.readouterr())

    return run


@pytest.fixture
def admissions(run, tmp_path, fixtures):
    (tmp_path / "admissions.csv").write_bytes((fixtures / "admissions.csv").read_bytes())


@pytest.fixture
def planned(run):
    """The split that the flags make, in a private registry, which is far quicker than a file."""

    def planned(flags, file="admissions.csv"):
        arguments = parse(["split", str(file), *shlex.split(flags)])
        return kinds.make(kinds.chosen(arguments), loading.load(str(file), arguments), arguments)

    return planned
