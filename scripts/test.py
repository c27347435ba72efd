"""Set up the environment and run every check. Arguments go on to pytest."""

import os
import shutil
import subprocess
import sys

from environment import call, install, run


def install_browser() -> None:
    """In CI, get Chromium. Elsewhere the machine is not ours, and without it those tests skip."""
    if any(map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))):
        return
    if not os.environ.get("CI"):
        print("The browser tests need Chromium; `.venv/bin/playwright install chromium` gets one.")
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
