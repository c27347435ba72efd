"""Elo ratings from a Bradley-Terry fit to match results."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from c3d.arena.intervals import Z_95
from c3d.arena.match import Match, score_variance
from c3d.utils.arrays import Array

_GAMES_OF_AN_OPENING = 2
_ELO = 400 / math.log(10)


class Ratings(NamedTuple):
    elo: Array  # [players] above the anchor's
    ci95: Array  # [players] half the width of its 95% interval


def _summed_over_pairs(weights: Array) -> Array:
    """The matrix of a sum of squared differences between players, each with its pair's weight."""
    return np.asarray(np.diag(weights.sum(axis=1)) - weights)


def fit_elo(matches: Mapping[tuple[int, int], Match], anchor: int = 0) -> Ratings:
    """The ratings that make the results likeliest.

    `matches` is keyed by the two players' numbers. A draw counts as half a win, and each match
    gets one imagined draw more, which keeps the ratings finite after a clean sweep.

    Draws and paired openings make results steadier than the model supposes. So the intervals take
    each match's own variance, by the sandwich estimator (White, 1982).
    """
    players = 1 + max(map(max, matches))
    games, points, variance = np.zeros((3, players, players))
    for (a, b), match in matches.items():
        games[a, b] = games[b, a] = match.games + 1
        points[a, b] = match.score * match.games + 0.5
        points[b, a] = games[a, b] - points[a, b]
        variance[a, b] = variance[b, a] = match.games**2 * score_variance(match)

    free = np.arange(players) != anchor
    strength, spread = np.zeros(players), np.zeros(players)
    for _ in range(200):  # Newton's method on the log-likelihood
        expected = 1 / (1 + np.exp(strength[None] - strength[:, None]))
        weight = games * expected * (1 - expected)
        inverse = np.linalg.inv(_summed_over_pairs(weight)[free][:, free])
        step = inverse @ (points - games * expected).sum(axis=1)[free]
        strength[free] += step / max(1, abs(step).max())
        if abs(step).max() < 1e-9:
            break
    variance = np.minimum(variance, _GAMES_OF_AN_OPENING * weight)  # as if they always agreed
    covariance = inverse @ _summed_over_pairs(variance)[free][:, free] @ inverse
    spread[free] = Z_95 * np.sqrt(covariance.diagonal())
    return Ratings(strength * _ELO, spread * _ELO)
