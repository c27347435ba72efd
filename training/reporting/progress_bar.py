"""A run's progress on the terminal, in games or in seconds as its budget is."""

from tqdm import tqdm

from c3d.training.budget import Round
from c3d.training.runs.state import RunState

_TIMED_LAYOUT = "{l_bar}{bar}| {n_fmt}/{total_fmt} s{postfix}"


class ProgressBar:
    def __init__(self, state: RunState, shown: bool) -> None:
        minutes = state.config.minutes
        self._total = state.config.total_games if minutes is None else max(round(60 * minutes), 1)
        self._bar = tqdm(
            total=self._total,
            initial=self._done(state),
            unit=" games",
            bar_format=None if minutes is None else _TIMED_LAYOUT,
            disable=not shown,
            dynamic_ncols=True,
        )

    def _done(self, state: RunState) -> int:
        is_timed = state.config.minutes is not None
        return min(round(state.progress.seconds) if is_timed else state.progress.games, self._total)

    def show(self, state: RunState, plan: Round | None) -> None:
        """`plan` is the round about to begin, or None at the end."""
        self._bar.set_postfix(state.agent.record["scores"], refresh=False)
        self._bar.update((self._done(state) if plan else self._total) - self._bar.n)
        if plan:
            stage = state.config.stages[plan.stage]
            self._bar.set_description(stage.source if stage.has_dataset else stage.teacher)

    def close(self) -> None:
        self._bar.close()
