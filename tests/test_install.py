import os
import subprocess
import sys
import zipfile

import pytest

from c3d.support import jit


def test_the_wheel_trains_and_plays_from_an_empty_folder(root, tmp_path):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path],
        cwd=root,
        check=True,
    )
    site, elsewhere = tmp_path / "site", tmp_path / "elsewhere"
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(site)
    elsewhere.mkdir()
    installed = sorted(site.rglob("*"))

    def python(*arguments):
        environment = os.environ | {"PYTHONPATH": str(site)}
        command = [sys.executable, "-B", *arguments]
        return subprocess.check_output(
            command, cwd=elsewhere, env=environment, input="0\n", text=True
        )

    assert str(site) in python(
        "-c", "from c3d.support.files import bundled; print(bundled('models'))"
    )
    assert "Play it" in python("-m", "c3d", "train", "tiny", "--set", "evaluation.points=1")
    assert "O played" in python("-m", "c3d", "play")
    assert (site / "c3d" / "web" / "static" / "index.html").is_file()
    assert sorted(site.rglob("*")) == installed  # so it may be read-only


def test_kernels_run_with_nowhere_to_cache_them(tmp_path):
    (blocked := tmp_path / "a file").touch()
    environment = os.environ | {"NUMBA_CACHE_DIR": str(blocked)}
    command = [sys.executable, "-m", "c3d", "move", "--agent", "heuristic", "--game", "tictactoe"]
    assert subprocess.check_output(command, env=environment, input="XX-OO----", text=True) == "2\n"


def test_a_terminal_is_told_of_compilation_the_first_time_only(tmp_path):
    pty = pytest.importorskip("pty")
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-m", "c3d", "arena", "random", "heuristic", "--games", "2"]

    def notices():
        screen, terminal = pty.openpty()
        subprocess.run(command, env=environment, stderr=terminal, check=True)
        os.write(terminal, b"end")
        shown = b""
        while not shown.endswith(b"end"):
            shown += os.read(screen, 4096)
        os.close(screen)
        os.close(terminal)
        return shown.count(b"Compiling")

    assert [notices(), notices()] == [1, 0]


def test_a_change_to_any_kernel_gives_a_new_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(jit, "__file__", str(tmp_path / "jit.py"))
    (tmp_path / "jit.py").touch()
    (tmp_path / "nets").mkdir()
    folders = set()
    for limit in (1, 2):
        (tmp_path / "nets" / "base.py").write_text(f"NOISE_LIMIT = {limit}")
        folders.add(jit.cache_folder.__wrapped__())
    assert len(folders) == 2
