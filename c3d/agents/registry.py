"""The agents that have names: the built-in ones, the shipped networks, and the levels."""

from pathlib import Path

from c3d.games.base import Game
from c3d.games.line_game import PRESETS
from c3d.utils import limits
from c3d.utils.files import bundled
from c3d.utils.options import Reader, number

SHIPPED_STRATEGY = "qubic-strategy"
LEVEL_NAMES = ("beginner", "casual", "club", "strong", "full strength")
THINKING_MS = 200  # for a network that plays against a person
_ROLLOUT_LEVELS = (10, 60, 300, 1500)  # simulations at levels 1 to 4, in a game without lines

# The flat boards on which each of these networks was measured to be no weaker than minimax: the
# range of the board's sides, and the most cells. A line network's context sums over the board, so
# it grows out of range on a board much larger than the one that the network was trained on.
_MEASURED_BOARDS = {"gomoku": (range(5, 23), 22 * 22), "connect4": (range(4, 15), 14 * 11)}

MILLISECONDS = number(1, limits.MILLISECONDS)
THREADS = number(1, limits.THREADS, whole=True)
# Each built-in agent, with its options.
BUILT_IN: dict[str, dict[str, Reader]] = {
    "random": {},
    "heuristic": {"miss": number(0, 1)},
    "minimax": {"depth": number(1, limits.CELLS, whole=True), "ms": MILLISECONDS},
    "planner": {},
    "builder": {},
    "rollouts": {
        "sims": number(1, limits.SIMULATIONS, whole=True),
        "ms": MILLISECONDS,
        "threads": THREADS,
    },
}
_NEED_NO_LINES = ("random", "rollouts")


def check_built_in_suits(name: str, game: Game) -> None:
    if name not in _NEED_NO_LINES:
        game.require_lines(name, "rollouts:sims=N")


def shipped() -> dict[str, Path]:
    return {path.stem: path for path in sorted(bundled("models").glob("*.safetensors"))}


def shipped_for(game: Game) -> str | None:
    """The name of a shipped network that plays this game well, or None.

    It was trained either on this game, or on the same rules with a flat board of another size.
    """
    if not (rules := game.line_rules):
        return None
    if str(game) in shipped():
        return str(game)
    # A network that was trained on a cube can play on other cubes, but is weaker there than
    # minimax.
    if rules.wrap or 1 not in (game.shape[:2] if game.gravity else game.shape):
        return None
    sides = sorted(game.shape)[1:]
    for name, (measured_sides, most_cells) in _MEASURED_BOARDS.items():
        is_measured = all(side in measured_sides for side in sides) and game.cells <= most_cells
        if is_measured and PRESETS[name].is_like(game):
            return name
    return None


def level_spec(game: Game, level: int) -> str:
    """The agent for a level from 1 to 5. Minimax plays 4 and 5 if no shipped network suits."""
    specs = ["heuristic:miss=0.6", "heuristic:miss=0.1", "minimax:depth=1"]
    if not game.line_rules:
        specs = [f"rollouts:sims={sims}" for sims in _ROLLOUT_LEVELS] + ["rollouts:ms=1000"]
    elif name := shipped_for(game):
        specs += [f"{name}:sims=4", f"{name}:ms={THINKING_MS}"]
    else:
        specs += ["minimax:depth=3", f"minimax:ms={THINKING_MS}"]
    return specs[level - 1]


def reviewer_spec(game: Game) -> str:
    """An agent that is strong, and quick enough for every position of a game."""
    if not game.line_rules:
        return "rollouts:sims=2000"
    name = shipped_for(game)
    return f"{name}:sims=400,noise=0" if name else "minimax:ms=50"
