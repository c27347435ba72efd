"""Set up the environment and run every check. Arguments go on to pytest."""

import os
import shutil
import subprocess
import sys

from environment import call, install, run


def install_browser() -> None:
    """Try to get Chromium. Without it the browser tests skip, or in CI fail."""
    if any(map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))):
        return
    if shutil.which("apt-get") and os.geteuid() == 0:
        subprocess.run(["apt-get", "update", "-qq"], check=False)
        subprocess.run(
            ["apt-get", "install", "-qqy", "--no-install-recommends", "chromium"], check=False
        )
    if not shutil.which("chromium"):
        call("playwright", "install", "chromium")


if __name__ == "__main__":
    install("[dev]")
    install_browser()
    run("ruff", "check")
    run("ruff", "format", "--check")
    run("lint-imports")
    run("mypy")
    run("pytest", "-n", "2", "--dist", "worksteal", *sys.argv[1:])
