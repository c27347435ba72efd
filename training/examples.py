"""Training examples, and how the positions of played games become examples.

A `History` holds the positions of some games with the teacher's labels. `with_value_targets`
replaces the teacher's values by TD(λ) returns, which blend in how each game went on. `Examples`
then keeps only what the learner needs.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from c3d.agents.base import LOWEST_LOGIT, Labels
from c3d.games.base import Game, Positions
from c3d.utils import threads
from c3d.utils.arrays import Array, rows_of

VALIDATE_ONE_IN = 20  # one game in this many is used for validation instead of training
VALIDATION_SIZE = 2000  # how many positions the validation buffer holds
NEVER_PLAYED = -30.0  # logits are clipped to this, with the best at 0, so that float16 suffices
_FINGERPRINTS_AT_ONCE = 4096


class Examples(NamedTuple):
    """What the network is to learn, with a row for each position."""

    boards: Array  # [N, position_size] int8, as the side to move sees them
    legal: Array  # [N, actions] bool
    logits: Array  # [N, actions] float16, 0 for the best action
    values: Array  # [N] float32

    @classmethod
    def of(cls, positions: Positions, logits: Array, values: Array) -> "Examples":
        logits = np.where(positions.legal, np.maximum(logits, LOWEST_LOGIT), -np.inf)
        logits = np.maximum(logits - logits.max(axis=1, keepdims=True), NEVER_PLAYED)
        return cls(
            positions.boards, positions.legal, logits.astype(np.float16), values.astype(np.float32)
        )

    @classmethod
    def blank(cls, count: int, game: Game) -> "Examples":
        return cls(
            np.zeros((count, game.position_size), np.int8),
            np.zeros((count, game.actions), bool),
            np.zeros((count, game.actions), np.float16),
            np.zeros(count, np.float32),
        )

    @staticmethod
    def bytes_each(game: Game) -> int:
        return sum(array.nbytes for array in Examples.blank(1, game))

    @property
    def size(self) -> int:
        return len(self.values)

    def take(self, rows: Array | slice) -> "Examples":
        return rows_of(self, rows)


class HeldOutFilter(NamedTuple):
    """Removes from examples the held-out positions that evaluations use, under any symmetry."""

    game: Game
    stones: Array  # the held-out positions' numbers of stones, to rule out most examples cheaply
    fingerprints: Array

    def __call__(self, examples: Examples, variant: Game) -> Examples:
        if variant != self.game:  # a stage's other shapes have no held-out positions
            return examples
        candidates = np.flatnonzero(np.isin(np.count_nonzero(examples.boards, axis=1), self.stones))
        is_kept = np.ones(examples.size, bool)
        for some in threads.shards(len(candidates), _FINGERPRINTS_AT_ONCE):
            found = self.game.fingerprints(examples.boards[candidates[some]])
            is_kept[candidates[some]] = ~np.isin(found, self.fingerprints)
        return examples.take(is_kept)


class History(NamedTuple):
    """Positions from some games, with a row for each, as the teacher labelled them."""

    games: Array  # the number of its game
    validates: Array  # whether that game is for validation
    plies: Array  # how many actions had been played in that game
    turns: Array  # 1 if X is to move, -1 if O is
    boards: Array  # [N, position_size] as the side to move sees them
    legal: Array  # [N, actions]
    logits: Array  # [N, actions]
    values: Array  # for the side to move; NaN if the teacher gives none
    exact: Array  # whether that value is proved
    followed: Array  # whether the teacher's own move was played

    @classmethod
    def of(
        cls,
        games: Array,
        validates: Array,
        plies: Array,
        turns: Array,
        positions: Positions,
        labels: Labels,
        followed: Array,
    ) -> "History":
        values = np.full(len(games), np.nan) if labels.values is None else labels.values
        exact = np.zeros(len(games), bool) if labels.exact is None else labels.exact
        place, position = (games, validates, plies, turns), (positions.boards, positions.legal)
        return cls(*place, *position, labels.scores, values, exact, followed)

    @classmethod
    def empty(cls, game: Game) -> "History":
        numbers, flags = np.zeros(0, int), np.zeros(0, bool)
        return cls(numbers, flags, numbers, numbers, *Examples.blank(0, game), flags, flags)

    def examples(self) -> Examples:
        return Examples.of(Positions(self.boards, self.legal), self.logits, self.values)


def with_value_targets(
    history: History, results: Mapping[int, float], td_lambda: float, discount: float
) -> History:
    """Replace the teacher's values by TD(λ) returns (Sutton, 1988).

    The rest of a game thereby corrects the teacher's estimate: with λ = 0 the target is the
    teacher's value, and with λ = 1 it is the game's result, as in AlphaZero, unless a discount, a
    proof or a move other than the teacher's comes between.

    `results` are for X, by the game's number. A game that was resigned or cut short has NaN or no
    entry, and the teacher's last value stands in for its result. Positions that are left with no
    target, because the teacher gives no values either, are dropped.
    """
    numbers, columns = np.unique(history.games, return_inverse=True)
    shape, places = (history.plies.max(initial=0) + 1, len(numbers)), (history.plies, columns)
    values, traces, discounts = np.full(shape, np.nan), np.zeros(shape), np.ones(shape)
    values[places] = history.turns * history.values
    # As in Watkins's Q(λ), the trace is cut at any move but the teacher's: the rest of the game
    # then says little about this position. A proved value needs no correcting.
    traces[places] = td_lambda * (history.followed & ~history.exact)
    discounts[places] = np.where(history.exact, 1, discount)
    outcomes = np.array([results.get(number, np.nan) for number in numbers.tolist()])
    targets = history.turns * lambda_returns(values, traces, discounts, outcomes)[places]
    return rows_of(history._replace(values=targets), ~np.isnan(targets))


def lambda_returns(values: Array, traces: Array, discounts: Array, results: Array) -> Array:
    """Compute the targets backwards from the games' results:

        target[ply] = discount * ((1 - trace) * value + trace * target[ply + 1])

    `results` is `[games]`, and the others are `[plies, games]`. All values are for X. Where the
    value is NaN, only the next target is used. Where the next target is NaN, as at the end of a
    game that was cut short, only the value is used.
    """
    traces = np.where(np.isnan(values), 1, traces)
    own_parts = (1 - traces) * np.nan_to_num(values)
    targets, following = np.empty_like(values), results
    for ply in reversed(range(len(values))):
        blended = own_parts[ply] + traces[ply] * following
        blended = np.where(np.isnan(following), values[ply], blended)
        targets[ply] = following = discounts[ply] * blended
    return targets
