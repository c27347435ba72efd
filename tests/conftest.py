import contextlib
import gc
import io
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import settings

import c3d
from c3d.cli.main import main
from c3d.utils import stopping
from c3d.utils.errors import warn_once

pytest_plugins = ["browsers"]

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=200
)
settings.load_profile("seeded")
torch.set_num_threads(1)


def pytest_collection_finish():
    """Spare the garbage collector the millions of objects that torch and Numba keep for good."""
    gc.freeze()
    gc.set_threshold(50_000)


@pytest.fixture(autouse=True)
def no_warning_is_spent():
    warn_once.cache_clear()


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def root():
    return Path(__file__).parent.parent


@pytest.fixture(scope="session")
def public_data(root):
    """Other people's solved positions, which are not part of this repository."""
    folder = Path(os.environ.get("C3D_DATA", root.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("set C3D_DATA to a folder of the public solved positions")
    return folder


@pytest.fixture(scope="session")
def tiny_run(tmp_path_factory):
    """A finished run. Copy it before changing it."""
    return c3d.train("tiny", tmp_path_factory.mktemp("runs") / "tiny", progress=False).folder


@contextlib.contextmanager
def signals_and_output_put_back():
    output = os.dup(1)
    with stopping.handling_end_signals(signal.SIG_DFL), contextlib.redirect_stdout(sys.stdout):
        yield
    os.dup2(output, 1)
    os.close(output)


@pytest.fixture
def cli(monkeypatch, capfd, tmp_path):
    """Run the command line in this process, in an empty folder."""

    def run(*arguments, stdin=""):
        source = tmp_path / "stdin"
        source.write_bytes(stdin if isinstance(stdin, bytes) else stdin.encode())
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", ["c3d", *map(str, arguments)])
        monkeypatch.setattr(sys, "path", sys.path.copy())
        with (
            io.TextIOWrapper(source.open("rb")) as stream,
            signals_and_output_put_back(),
            pytest.raises(SystemExit) as ended,
        ):
            monkeypatch.setattr(sys, "stdin", stream)
            main()
        out, err = capfd.readouterr()
        code = ended.value.code
        if isinstance(code, str):  # Python would print it and exit with 1
            code, err = 1, err + code
        return subprocess.CompletedProcess(arguments, code, out, err)

    return run
