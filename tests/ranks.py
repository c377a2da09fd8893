"""Runs a script as two processes of torch.distributed, which meet in a file and talk on loopback."""

import os
import subprocess
import sys

import pytest

_PRELUDE = """
import datetime, os, pathlib, torch.distributed
RANK = int(os.environ["RANK"])
torch.distributed.init_process_group(
    "gloo", pathlib.Path("store").absolute().as_uri(), datetime.timedelta(seconds=200), 2, RANK
)
"""


def run_on_two(script, folder):
    """What each printed."""
    if sys.platform != "linux":
        pytest.skip("the loopback interface is named for Linux")
    (folder / "script.py").write_text(_PRELUDE + script, encoding="utf-8")
    shared = {"WORLD_SIZE": "2", "LOCAL_WORLD_SIZE": "2", "GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
    shared |= {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": "0"}
    processes = []
    try:
        for rank in "01":
            with (folder / f"{rank}.out").open("w") as out, (folder / f"{rank}.err").open("w") as errors:
                environment = os.environ | shared | {"RANK": rank, "LOCAL_RANK": rank}
                command = [sys.executable, "script.py"]
                processes.append(
                    subprocess.Popen(command, cwd=folder, env=environment, stdout=out, stderr=errors)
                )
        statuses = [process.wait(timeout=400) for process in processes]
    finally:
        for process in processes:
            process.kill()
    assert statuses == [0, 0], "\n".join((folder / f"{rank}.err").read_text()[-3000:] for rank in "01")
    return [(folder / f"{rank}.out").read_text() for rank in "01"]
