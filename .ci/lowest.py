"""Prints pip constraints for the lowest declared version of each dependency, and of the named extras."""

import sys
import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
extras = [line for name in sys.argv[1:] for line in project["optional-dependencies"][name]]
print("\n".join(line.replace(">=", "==") for line in project["dependencies"] + extras))
