"""The jobs that this machine's workers have yet to finish."""

from concurrent.futures import Future

from c3d.training.data.games import Played


class Backlog:
    def __init__(self, workers: int) -> None:
        self._workers = workers
        self._unfinished: set[Future[Played]] = set()

    def added(self, job: Future[Played]) -> Future[Played]:
        self._unfinished.add(job)
        job.add_done_callback(self._unfinished.discard)
        return job

    def occupies_all(self) -> bool:
        return len(self._unfinished) >= self._workers
