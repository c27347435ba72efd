"""An outside program that speaks `c3d move`'s protocol: positions in, cells out."""

from typing import Any

from c3d.agents.external.process import GuestProcess
from c3d.games.notation import format_view
from c3d.utils import threads
from c3d.utils.arrays import Array

_BATCH_CELLS = 2**14  # that it is sent at a time, since it may answer none until it has done all
_LONGEST_ANSWER = 200  # characters


class Program(GuestProcess):
    def __reduce__(self) -> tuple[Any, ...]:
        return Program, (self.name, self.game, self._timeout)

    def _ask(self, boards: Array) -> list[int]:
        moves = []
        for rows in threads.shards(len(boards), _BATCH_CELLS // self.game.cells):
            process = self._send([f"{format_view(x)}\n" for x in boards[rows]], boards[rows][0])
            for board in boards[rows]:
                self._awaiting(board)
                answer = self._read_line(process, board)[:_LONGEST_ANSWER]
                if not answer.removeprefix("-").isdecimal():
                    raise self._fault(f"answered {answer!r}, which is not a cell number", board)
                moves.append(self._legal(int(answer), answer, board))
        return moves
