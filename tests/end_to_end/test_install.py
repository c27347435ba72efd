import os
import re
import shutil
import subprocess
import sys
import zipfile

import numpy as np
import pytest

import c3d
from c3d.agents import first_start
from c3d.games.batch import _find_illegal
from c3d.jit import cache as kernel_cache
from c3d.jit.compiler import has_machine_code, kernel
from c3d.nets.inference import KernelEvaluator


def test_the_wheel_trains_and_plays_from_an_empty_folder(root, tmp_path):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path],
        cwd=root,
        check=True,
    )
    site, elsewhere = tmp_path / "site", tmp_path / "elsewhere"
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(site)
    assert [path.name for path in site.iterdir() if path.suffix != ".dist-info"] == ["c3d"]
    elsewhere.mkdir()
    (elsewhere / "training.py").touch()  # a user's own, which must not hide ours
    installed = sorted(site.rglob("*"))

    def python(*arguments):
        environment = os.environ | {"PYTHONPATH": str(site)}
        command = [sys.executable, "-B", *arguments]
        return subprocess.check_output(
            command, cwd=elsewhere, env=environment, input="0\n", text=True
        )

    assert str(site) in python(
        "-c", "from c3d.utils.files import bundled; print(bundled('models'))"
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
        return shown.count(b"First use"), b"functions done" in shown

    assert [notices(), notices()] == [(1, True), (0, False)]


def test_a_second_process_compiles_the_search_only_at_a_first_start(monkeypatch):
    c3d.load_agent("connect3d:ms=1")
    started, popen = [], subprocess.Popen

    def noting(*arguments, **options):
        started.append(popen(*arguments, **options))
        return started[-1]

    monkeypatch.setattr(subprocess, "Popen", noting)
    monkeypatch.setattr(first_start, "core_count", lambda: 2)
    c3d.load_agent("connect3d:ms=1")
    assert not started
    monkeypatch.setattr(KernelEvaluator, "is_compiled", False)
    c3d.load_agent("connect3d:ms=1", "connect3d:shape=4x4x5")
    assert [process.returncode for process in started] == [0]


def test_a_change_to_any_kernel_gives_a_new_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(kernel_cache, "_PACKAGE", tmp_path)
    (tmp_path / "nets").mkdir()
    folders = set()
    for limit in (1, 2):
        (tmp_path / "nets" / "encoding.py").write_text(f"NOISE_LIMIT = {limit}")
        folders.add(kernel_cache.cache_folder.__wrapped__())
    assert len(folders) == 2


@pytest.mark.parametrize("has_links", [True, False])
def test_a_users_own_training_py_does_not_hide_the_trainer(root, tmp_path, has_links):
    clone, mine = tmp_path / "clone", tmp_path / "mine"
    for folder in ("c3d", "training"):
        shutil.copytree(root / folder, clone / folder, symlinks=True)
    if not has_links:  # git then writes a link's target into a plain file
        (clone / "c3d" / "training").unlink()
        (clone / "c3d" / "training").write_text("../training")
    mine.mkdir()
    (mine / "training.py").write_text("import c3d.training.config.keys as it; print(it.__file__)")
    environment = os.environ | {"PYTHONPATH": str(clone)}
    found = subprocess.check_output([sys.executable, "training.py"], cwd=mine, env=environment)
    assert (clone / "training" / "config" / "keys.py").samefile(found.decode().strip())


def test_playing_a_line_network_imports_no_torch():
    command = [sys.executable, "-X", "importtime", "-m", "c3d", "play", "--first", "o"]
    done = subprocess.run(command, input="", capture_output=True, text=True, check=True)
    assert "O played" in done.stdout
    imported = set(re.findall(r"\| +(\w+)$", done.stderr, re.MULTILINE))
    assert "numba" in imported
    assert "torch" not in imported


@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[:999], lambda data: data[:-900] + bytes(900)]
)
def test_a_damaged_kernel_is_compiled_again(damage, tmp_path, monkeypatch):
    monkeypatch.setattr(kernel_cache, "cache_folder", lambda: tmp_path)

    def compilations():
        fresh = kernel(_find_illegal.py_func)
        assert has_machine_code(fresh) == any(tmp_path.iterdir())
        assert fresh(np.eye(2, dtype=bool), np.arange(2), np.zeros(2, int)) == 1
        return len(fresh.stats.cache_misses)

    assert [compilations(), compilations()] == [1, 0]
    (file,) = tmp_path.iterdir()
    file.write_bytes(damage(file.read_bytes()))
    assert [compilations(), compilations()] == [1, 0]


def test_the_vector_width_follows_the_processor_that_numba_compiles_for():
    """The cached kernels are named after that processor, so they must depend on no other."""
    command = [sys.executable, "-c", "from c3d.nets.kernels.simd import LANES; print(LANES)"]
    widths = [
        int(subprocess.check_output(command, env=os.environ | {"NUMBA_CPU_FEATURES": features}))
        for features in ("+avx2,-avx512f", "+avx2,+avx512f")
    ]
    assert widths == [16, 32]
