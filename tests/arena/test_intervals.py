"""Each 95% interval that c3d prints covers the truth about that often, by simulation."""

import itertools
import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import runs

from c3d import Match
from c3d.arena.intervals import format_share, student_half_width
from c3d.arena.match import match_seeds
from c3d.arena.ratings import fit_elo
from c3d.arena.scoring import Rate

TRIALS = 1000


def simulated(rng, games, score, draws=0.0, decided=0.0):
    """A match with this expected score. X wins both games of a `decided` share of the openings."""
    own = (score - decided / 2) / (1 - decided)
    margins = rng.choice(
        [1, 0, -1], (2, games // 2), p=[own - draws / 2, draws, 1 - own - draws / 2]
    )
    margins[:, rng.random(games // 2) < decided] = [[1], [-1]]
    return Match(margins, 0)


def is_about_95(covered):
    return 0.925 <= np.mean(covered) <= 0.985


@pytest.mark.parametrize(
    ("games", "score", "draws", "decided"),
    [(20, 0.5, 0, 0), (20, 0.7, 0.2, 0), (100, 0.6, 0.7, 0), (200, 0.95, 0, 0), (200, 0.6, 0, 0.6)],
)
def test_a_matchs_score(games, score, draws, decided, rng):
    matches = [simulated(rng, games, score, draws, decided) for _ in range(4 * TRIALS)]
    assert is_about_95([abs(match.score - score) <= match.ci95 for match in matches])


@pytest.mark.parametrize(
    ("elos", "draws", "decided"),
    [([0, 150, -100], 0, 0), ([0, 0, 0, 0], 0.7, 0), ([0, 40, 80], 0.2, 0.5)],
)
def test_ratings(elos, draws, decided, rng):
    covered = []
    for _ in range(TRIALS // 3):
        matches = {
            (a, b): simulated(rng, 200, 1 / (1 + 10 ** ((elos[b] - elos[a]) / 400)), draws, decided)
            for a, b in itertools.combinations(range(len(elos)), 2)
        }
        elo, ci95 = fit_elo(matches)
        covered += list(abs(elo - elos)[1:] <= ci95[1:])
    assert is_about_95(covered)


@pytest.mark.parametrize("seeds", [2, 5, 12])
def test_a_mean_over_seeds(seeds, rng):
    groups = rng.normal(size=(TRIALS, seeds)).tolist()
    assert is_about_95([abs(np.mean(x)) <= student_half_width(x) for x in groups])


@pytest.mark.parametrize(("positions", "share"), [(350, 0.02), (40, 0.3)])
def test_a_rate_of_mistakes(positions, share, rng):
    intervals = [Rate(x, positions).interval for x in rng.binomial(positions, share, TRIALS)]
    assert is_about_95([low <= share <= high for low, high in intervals])


def test_a_scores_interval_stays_within_0_and_1():
    assert format_share(0.7, 1.271, 3) == "0.700 (0.000 to 1.000)"
    assert Match(np.ones((2, 1)), 0).ci95 <= 1


def test_each_match_of_a_round_robin_has_its_own_seed():
    assert len({seed for first in range(5) for seed in match_seeds(first, 10)}) == 50


def test_identical_agents_are_not_ranked_by_their_order(tiny_run, cli, tmp_path):
    def is_a_ladder(elos):
        return len({round(b - a, 0) for a, b in itertools.pairwise(elos)}) < 3

    report = json.loads(cli("arena", *["random"] * 6, "--seed", 14, "--json").stdout)
    assert not is_a_ladder([rating["elo"] for rating in report["ratings"]])
    for keep in range(3, 9):
        folder = shutil.copytree(tiny_run, tmp_path / "same" / str(keep))
        state = runs.state(folder)
        config = state.config.model_copy(update={"workers": keep})
        replace(state, config=config).save(folder / "state.bin", folder / "state.previous.bin")
    groups = json.loads(cli("compare", "same", "--seed", 14, "--json").stdout)
    assert len(groups) == 6
    assert not is_a_ladder([group["elo"]["mean"] for group in groups])
