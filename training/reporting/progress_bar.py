"""A run's progress on the terminal, in the unit of its budget."""

import sys

from tqdm import tqdm

from c3d.training.budget import Round
from c3d.training.reporting.listener import Listener
from c3d.training.runs.state import RunState

_LAYOUT = "{l_bar}{bar}| {n:,.0f}/{total:,.0f} {unit} [{elapsed}<{remaining}{postfix}]"
_TERMINAL_SECONDS, _FILE_SECONDS = 0.1, 30  # between updates; a file keeps every one


class ProgressBar(Listener):
    def __init__(self, state: RunState, shown: bool) -> None:
        self._stage: int | None = None
        self._bar = tqdm(
            total=state.budget.total,
            initial=state.budget.spent(state.progress),
            unit=state.budget.unit,
            bar_format=_LAYOUT,
            disable=not shown,
            dynamic_ncols=True,
            miniters=0,
            mininterval=_TERMINAL_SECONDS if shown and sys.stderr.isatty() else _FILE_SECONDS,
        )

    def round_begins(self, state: RunState, plan: Round) -> None:
        self._show(state)
        if plan.stage != self._stage:
            self._stage = plan.stage
            self._bar.set_description(state.config.stages[plan.stage].title)

    def ended(self, state: RunState) -> None:
        self._show(state)
        self.close()

    def close(self) -> None:
        self._bar.close()

    def _show(self, state: RunState) -> None:
        self._bar.set_postfix(state.agent.record["scores"], refresh=False)
        self._bar.update(state.budget.spent(state.progress) - self._bar.n)
