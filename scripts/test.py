"""Set up the environment and run every check. Arguments go on to pytest."""

import os
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor

from environment import CHROMIUMS, call, install, run


def _has_browser() -> bool:
    return any(map(shutil.which, CHROMIUMS))


def install_debians_browser() -> None:
    """Only in CI. Elsewhere the machine is not ours, and without Chromium those tests skip."""
    is_ours = os.environ.get("CI") and shutil.which("apt-get") and os.geteuid() == 0
    if is_ours and not _has_browser():
        subprocess.run(["apt-get", "update", "-qq"], check=False)
        subprocess.run(
            ["apt-get", "install", "-qqy", "--no-install-recommends", CHROMIUMS[0]], check=False
        )


def install_browser() -> None:
    """In CI, get Playwright's own Chromium if there is still none."""
    if _has_browser():
        return
    if os.environ.get("CI"):
        call("playwright", "install", "chromium")
    else:
        print("The browser tests need Chromium; `.venv/bin/playwright install chromium` gets one.")


def compile_kernels() -> None:
    """Now, on the core that pip leaves idle, and not later in each of pytest's workers."""
    with tempfile.TemporaryDirectory() as folder:
        training = f"c3d.train('tiny', {folder!r}, {{'game': 'qubic'}}, progress=False)"
        call("python", "-c", f"import c3d; {training}", quiet=True)


if __name__ == "__main__":
    with ThreadPoolExecutor(2) as background:
        debians_browser = background.submit(install_debians_browser)
        install()
        background.submit(compile_kernels)
        install("[dev]")
        run("ruff", "check")
        run("ruff", "format", "--check")
        run("lint-imports")
        types = background.submit(call, "mypy")  # beside the tests, so that no core is idle
        debians_browser.result()
        install_browser()
        status = call("pytest", "-n", "2", "--dist", "worksteal", *sys.argv[1:])
    if types.result():
        sys.exit("mypy found the errors that are shown above the tests' output")
    sys.exit(status)
