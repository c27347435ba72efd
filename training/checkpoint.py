"""The network as it was at some step, and what is known of it."""

from dataclasses import dataclass, field
from typing import Any

from c3d.nets.agent_file import AgentFile
from c3d.training.config.keys import Config
from c3d.utils.arrays import Array

Row = dict[str, float]  # of metrics.csv: `step`, `games`, `seconds`, and figures by their tags


def is_headline(tag: str) -> bool:
    return tag.startswith(("score/", "strength/"))


@dataclass(frozen=True)
class Checkpoint:
    weights: dict[str, Array]
    record: dict[str, Any]  # its step, games and scores
    row: Row = field(default_factory=dict)  # what is known of it before its evaluation

    @classmethod
    def at(cls, row: Row, weights: dict[str, Array]) -> "Checkpoint":
        return cls(weights, {"step": row["step"], "games": row["games"], "scores": {}}, row)

    def agent_file(self, config: Config) -> AgentFile:
        settings = config.model_dump(mode="json", exclude={"ray_address"})
        training = self.record | {"config": settings}
        return AgentFile(config.rules, config.network_spec, self.weights, training)
