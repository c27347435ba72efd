"""Elo ratings from a Bradley-Terry fit to match results."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from c3d.arena.intervals import Z_95
from c3d.arena.match import Match, score_variance
from c3d.utils.arrays import Array

_GAMES_OF_AN_OPENING = 2
_ELO = 400 / math.log(10)


class Ratings(NamedTuple):
    elo: Array  # [players] relative to the anchor, whose rating is 0
    ci95: Array  # [players] half the width of its 95% interval


def _laplacian(weights: Array) -> Array:
    """The graph Laplacian of the weights between pairs of players.

    It is the matrix `L` for which `s @ L @ s` sums `weights[i, j] * (s[i] - s[j]) ** 2` over pairs.
    """
    return np.asarray(np.diag(weights.sum(axis=1)) - weights)


def elo_difference(match: Match) -> tuple[float, float]:
    """How far the match's first agent is above the second, and half the width of the interval."""
    ratings = fit_elo({(1, 0): match})
    return float(ratings.elo[1]), float(ratings.ci95[1])


def rating_against(results: Sequence[tuple[float, Match]]) -> float:
    """A newcomer's rating, from its matches against agents whose ratings are known and stay fixed.

    Each match gives an estimate, and these are weighted by the inverse of their variances.
    """
    differences, intervals = np.array([elo_difference(match) for _, match in results]).T
    estimates = differences + [rating for rating, _ in results]
    return float(np.average(estimates, weights=intervals**-2))


def fit_elo(matches: Mapping[tuple[int, int], Match], anchor: int = 0) -> Ratings:
    """The maximum-likelihood ratings, with the player `anchor` fixed at 0.

    `matches` is keyed by the two players' numbers. A draw counts as half a win. One extra draw is
    added to each match, which keeps the ratings finite when a player wins every game.

    Draws and paired openings make the results vary less than the model assumes. So the intervals
    use each match's measured variance, through the sandwich estimator (White, 1982).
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
        inverse = np.linalg.inv(_laplacian(weight)[free][:, free])
        step = inverse @ (points - games * expected).sum(axis=1)[free]
        strength[free] += step / max(1, abs(step).max())
        if abs(step).max() < 1e-9:
            break
    # Under the model, the variance is largest if an opening's two games always have the same
    # result, so cap it there.
    variance = np.minimum(variance, _GAMES_OF_AN_OPENING * weight)
    covariance = inverse @ _laplacian(variance)[free][:, free] @ inverse
    spread[free] = Z_95 * np.sqrt(covariance.diagonal())
    return Ratings(strength * _ELO, spread * _ELO)
