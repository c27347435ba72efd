"""Run the tests on the lowest versions that pyproject.toml allows. Arguments go on to pytest."""

import re
import sys
import tempfile
import tomllib
from pathlib import Path

import environment


def lowest_versions() -> list[str]:
    project = tomllib.loads((environment.ROOT / "pyproject.toml").read_text())["project"]
    groups = [project["dependencies"], *project["optional-dependencies"].values()]
    bounds = (re.match(r"([\w-]+)>=([\d.]+)", each) for group in groups for each in group)
    return [f"{bound[1]}=={bound[2]}" for bound in bounds if bound]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        environment.VENV = Path(folder, "venv")
        environment.CONSTRAINTS = Path(folder, "constraints.txt")
        environment.CONSTRAINTS.write_text("\n".join(lowest_versions()))
        environment.install("[dev]")
        environment.run("pytest", "-n", "2", "--dist", "worksteal", *sys.argv[1:])
