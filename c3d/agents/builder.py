"""An attacking agent, without search, for games with long lines.

Minimax's evaluation gives no worth to a line that lacks many stones, so it does not attack in such
games. Extending a single line is no use either, since the opponent just blocks it. So this agent
starts lines that cross its own, and builds each up until it lacks three stones. From there one move
can advance two lines while a reply blocks only one, which in the end leads to a fork.
"""

import numpy as np

from c3d.agents.base import BuiltInAgent, Labels
from c3d.games.base import Positions
from c3d.games.lines import incidence, line_counts

# What an open line adds to the logit of each of its cells, indexed by the number of stones that it
# lacks. The last entry also applies to lines that lack more.
_OWN_LINE = np.array([0, 200, -1, 0.4, 3, 4], np.float32)
_OTHER_LINE = np.array([0, 100, 12, 6, 3.4], np.float32)
_EMPTY_LINE = 0.6
_CROSSING_STONE = 0.35  # an empty line's bonus for each stone in the mover's lines that cross it
_FORK = 60  # the bonus for a move that makes two threats at once
_PASSED_OVER = 20  # when a move is forced, the others are at least this many logits below it


class Builder(BuiltInAgent):
    def label_positions(self, positions: Positions, rng: np.random.Generator) -> Labels:
        boards, rules = positions.boards, self.game.require_lines()
        cells_of = incidence(rules)
        own, other = line_counts(rules, boards)
        lacking = rules.connect - own - other
        is_own, is_other = (own > 0) & (other == 0), (other > 0) & (own == 0)

        stones_through = (own * is_own).astype(np.float32) @ cells_of
        crossing_stones = stones_through @ cells_of.T
        line_logits = np.select(
            [is_own, is_other, own + other == 0],
            [
                _OWN_LINE.take(lacking, mode="clip"),
                _OTHER_LINE.take(lacking, mode="clip"),
                _EMPTY_LINE + _CROSSING_STONE * crossing_stones,
            ],
        )
        threats_made = (is_own & (lacking == 2)) @ cells_of
        logits = line_logits @ cells_of + _FORK * (threats_made > 1)
        # Completing a line must come first, and blocking one second, whatever the other lines add.
        completes, blocks = ((side & (lacking == 1)) @ cells_of > 0 for side in (is_own, is_other))
        urgency = np.where(completes, 2, blocks) * positions.legal
        is_most_urgent = urgency == urgency.max(axis=1, keepdims=True)
        best = np.where(is_most_urgent, logits, -np.inf).max(axis=1, keepdims=True)
        logits = np.where(is_most_urgent, logits, np.minimum(logits, best - _PASSED_OVER))
        return Labels(logits.round(3))  # rounded so that equivalent cells tie exactly
