"""Kernels check no bounds, so here they are compiled once more with the checks on."""

import os
import subprocess
import sys

import pytest


def test_no_kernel_leaves_its_arrays_at_the_extremes_of_a_games_options(root):
    command = [sys.executable, root / "tests" / "extremes.py"]
    environment = os.environ | {"NUMBA_BOUNDSCHECK": "1", "NUMBA_OPT": "0"}  # which compiles sooner
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    games = done.stdout.splitlines()
    assert done.returncode == 0, f"{games[-1:]}\n{done.stderr}"
    assert len(games) > 100


@pytest.mark.parametrize("game", ["tictactoe:connect=2", "gomoku:shape=6x1,connect=2"])
def test_lines_of_two_are_won_by_the_first_player(game, cli):
    assert "X wins" in cli("analyze", "start", "--game", game, "--strategy", "win.txt").stdout
