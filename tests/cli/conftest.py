import json
import shlex
from typing import NamedTuple

import pytest

from aner_db.cli import main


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
