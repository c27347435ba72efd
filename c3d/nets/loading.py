"""From an agent file to its evaluator, by the quickest way."""

from c3d.nets.agent_file import AgentFile
from c3d.nets.evaluator import Evaluator
from c3d.nets.fused.forward import FusedLineNet, weight_shapes


def load_evaluator(
    file: AgentFile, trusted_class: str | None = None, device: str = "cpu"
) -> Evaluator:
    """A line network goes straight to its kernel. Only the others wait for torch to import."""
    if file.spec.kind == "linenet" and device == "cpu":
        file.check_shapes(weight_shapes(file.game, file.spec))
        return FusedLineNet(file.game, file.weights)
    from c3d.nets.build import load_network

    return load_network(file, trusted_class).to(device).evaluator()
