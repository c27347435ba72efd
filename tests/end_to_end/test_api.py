import json
import re
import subprocess
import sys

import numpy as np
import pytest
from pettingzoo.test import api_test, seed_test

import c3d


def test_every_public_name_exists_and_is_documented(root):
    page = (root / "docs" / "python.md").read_text(encoding="utf-8")
    for name in c3d.__all__:
        assert getattr(c3d, name).__name__ == name
        assert re.search(rf"`{name}\b", page)


def test_the_documented_examples_run(root, tmp_path):
    page = (root / "docs" / "python.md").read_text(encoding="utf-8")
    examples = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    assert len(examples) >= 6
    names = [
        re.match(r"(?:# (\w+)\.py)?", code)[1] or f"example{i}" for i, code in enumerate(examples)
    ]
    for name, code in zip(names, examples, strict=True):
        (tmp_path / f"{name}.py").write_text(code, encoding="utf-8")
    command = [sys.executable, "-c", f"import {', '.join(names)}"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr


class Broken(c3d.Agent):
    def label(self, boards, rng):
        return c3d.Labels(np.full(boards.shape, np.nan))


def test_a_broken_teacher_is_named(tmp_path):
    with pytest.raises(c3d.C3DError, match="mine must give scores"):
        c3d.train("tiny", tmp_path, {"stages.0.teacher": "mine"}, agents={"mine": Broken()})


# PettingZoo advises against dict observations and all-zero boards, which its own games also have.
@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("game", ["connect3d", "connect4", "tictactoe:wrap=true"])
def test_pettingzoo_accepts_the_environment(game):
    api_test(c3d.pettingzoo_env(game), num_cycles=200)
    seed_test(lambda: c3d.pettingzoo_env(game))


def test_pettingzoo_rewards_the_winner():
    env = c3d.pettingzoo_env("tictactoe", render_mode="ansi")
    env.reset()
    for cell in (0, 3, 1, 4, 8, 5):
        env.step(cell)
    assert env.rewards == {"player_0": -1, "player_1": 1}
    assert "[O]" in env.render()


def test_analyze_and_evaluate_return_what_the_commands_print(cli):
    printed = cli("analyze", "XX-OO----", "--game", "tictactoe", "--json").stdout
    assert c3d.analyze("XX-OO----", "tictactoe") == json.loads(printed)
    assert json.loads(printed)["best"] == [2]
    printed = cli("evaluate", "random", "--game", "tictactoe", "--seed", 1, "--json").stdout
    assert c3d.evaluate("random", game="tictactoe", seed=1) == json.loads(printed)
    assert json.loads(printed)["mistakes"]["count"] > 0
