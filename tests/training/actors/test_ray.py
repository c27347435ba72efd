import os
import shutil
import subprocess
import sys

import pytest
import runs

from c3d.jit.cache import cache_folder

ISOLATE = ["unshare", "--net", "--map-root-user"]


@pytest.fixture
def scenario(root, tmp_path):
    if not shutil.which("unshare") or subprocess.run([*ISOLATE, "true"], check=False).returncode:
        pytest.skip("Ray is only started in a network namespace, and none can be made here")

    def run(where):
        quiet = {
            "HOME": str(tmp_path),  # for Ray's token
            "NUMBA_CACHE_DIR": str(cache_folder().parent),
            "RAY_worker_niceness": "0",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_USAGE_STATS_ENABLED": "0",
        }
        command = [*ISOLATE, sys.executable, root / "tests" / "ray_scenario.py", tmp_path, where]
        done = subprocess.run(
            command,
            env=os.environ | quiet,
            capture_output=True,
            text=True,
            timeout=400,
            check=False,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


def test_a_cluster_loses_its_second_node_and_the_run_is_the_same(scenario, tmp_path):
    before, killed, _ = scenario("cluster").partition("killing the second node")
    assert killed
    assert "wants its token" in before
    assert before.count("Games are being played on the Ray node") == 2
    assert runs.weights(tmp_path) == runs.weights(runs.train(tmp_path / "here", workers=2).folder)


def test_ctrl_c_saves_and_leaves_no_process(scenario, tmp_path):
    assert "interrupted\nleft behind: []" in scenario("local")
    assert runs.weights(runs.train(tmp_path).folder) == runs.weights(
        runs.train(tmp_path / "here", workers=2).folder
    )
