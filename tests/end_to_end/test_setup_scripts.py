"""The README's first command, against package indexes that are folders made here."""

import os
import platform
import runpy
import shutil
import subprocess
import sys
import zipfile

import pytest


@pytest.fixture
def environment(root, monkeypatch):
    monkeypatch.syspath_prepend(root / "scripts")
    return __import__("environment")


def make_index(folder, versions):
    (folder / "torch").mkdir(parents=True)
    links = ""
    for version in versions:
        name, info = f"torch-{version}-py3-none-any.whl", f"torch-{version}.dist-info"
        with zipfile.ZipFile(folder / "torch" / name, "w") as wheel:
            wheel.writestr(
                f"{info}/METADATA", f"Metadata-Version: 2.1\nName: torch\nVersion: {version}\n"
            )
            wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
            wheel.writestr(f"{info}/RECORD", "")
        links += f'<a href="{name}">{name}</a>'
    (folder / "torch" / "index.html").write_text(f"<!DOCTYPE html>{links}")
    return folder.as_uri()


@pytest.mark.parametrize(
    ("configured", "pytorchs", "gpu", "installed"),
    [
        (["9.9", "9.9+cpu"], [], False, "9.9+cpu"),
        (["9.9"], ["9.9+cpu"], False, "9.9+cpu"),
        (["9.9", "9.9+cpu"], ["9.9+cpu"], True, "9.9"),
    ],
)
def test_torchs_cpu_build_is_installed_unless_a_gpu_is_asked_for(
    configured, pytorchs, gpu, installed, environment, tmp_path, monkeypatch
):
    for name in [name for name in os.environ if name.startswith("PIP_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_INDEX_URL", make_index(tmp_path / "configured", configured))
    monkeypatch.setenv("PIP_TARGET", str(tmp_path / "site"))
    monkeypatch.setattr(environment, "_CPU_INDEX", make_index(tmp_path / "pytorch", pytorchs))
    monkeypatch.setattr(environment, "ROOT", tmp_path)
    monkeypatch.setattr(environment, "VENV", tmp_path / "no venv")
    monkeypatch.setattr(environment, "CONSTRAINTS", tmp_path / "constraints.txt")
    monkeypatch.setattr(
        environment, "_PIP_INSTALL", (sys.executable, *environment._PIP_INSTALL[1:])
    )
    (tmp_path / "constraints.txt").write_text("torch==9.9\n")
    environment._install_torch(gpu)
    assert [path.name for path in (tmp_path / "site").iterdir()] == [f"torch-{installed}.dist-info"]


@pytest.mark.parametrize(
    ("python", "machine", "macos", "cause"),
    [
        ((3, 15), "arm64", "15.1", "no wheels for Python 3.15"),
        ((3, 10), "arm64", "15.1", "needs Python 3.11"),
        ((3, 13), "x86_64", "15.1", "Intel Macs"),
        ((3, 13), "arm64", "13.6", "macOS 13.6"),
    ],
)
def test_a_machine_with_no_wheels_is_told_at_once(
    python, machine, macos, cause, environment, monkeypatch
):
    monkeypatch.setattr(platform, "system", lambda: "Darwin")
    monkeypatch.setattr(platform, "machine", lambda: machine)
    monkeypatch.setattr(platform, "mac_ver", lambda: (macos, "", ""))
    with monkeypatch.context() as patched, pytest.raises(SystemExit, match=cause):
        patched.setattr(sys, "version_info", python)
        environment.install()


def test_outside_ci_no_browser_is_installed_unasked(environment, root, monkeypatch, capsys):
    script = runpy.run_path(root / "scripts" / "test.py")
    monkeypatch.delenv("CI", raising=False)
    monkeypatch.setattr(shutil, "which", lambda name: name == "apt-get")
    monkeypatch.setattr(subprocess, "Popen", lambda *_, **__: pytest.fail("it ran a program"))
    script["install_debians_browser"]()
    script["install_browser"]()
    assert "need Chromium" in capsys.readouterr().out
