"""A checkpoint: the network's weights at some step, with the metrics measured for them."""

from dataclasses import dataclass, field
from typing import Any

from c3d.nets.agent_file import AgentFile
from c3d.training.config.keys import Config
from c3d.utils.arrays import Array

# A row of metrics.csv: `step`, `games`, `seconds`, and metrics by their TensorBoard tags.
Row = dict[str, float]
SELF_ELO = "strength/self_elo"  # the tag of the rating against the run's earlier checkpoints


def is_headline(tag: str) -> bool:
    """Whether a metric measures playing strength, and so is one of a run's final results."""
    return tag.startswith(("score/", "strength/"))


@dataclass(frozen=True)
class Checkpoint:
    weights: dict[str, Array]
    record: dict[str, Any]  # its step, games and scores, which its agent file keeps
    row: Row = field(default_factory=dict)  # the metrics that are known before its evaluation

    @classmethod
    def at(cls, row: Row, weights: dict[str, Array]) -> "Checkpoint":
        return cls(weights, {"step": row["step"], "games": row["games"], "scores": {}}, row)

    def agent_file(self, config: Config) -> AgentFile:
        settings = config.model_dump(mode="json", exclude={"ray_address"})
        training = self.record | {"config": settings}
        return AgentFile(config.rules, config.network_spec, self.weights, training)
