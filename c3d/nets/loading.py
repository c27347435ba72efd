"""From an agent file to its evaluator, by the quickest way."""

from c3d.nets.agent_file import AgentFile
from c3d.nets.evaluator import Evaluator
from c3d.nets.fused.evaluator import FusedEvaluator
from c3d.nets.fused.weights import layout
from c3d.nets.spec import LineNetSpec


def load_evaluator(
    file: AgentFile, trusted_class: str | None = None, device: str = "cpu"
) -> Evaluator:
    """A line network goes straight to its kernel. Only the others wait for torch to import."""
    if file.spec.is_fused_on(device):
        assert isinstance(file.spec, LineNetSpec)
        width, rounds = file.spec.width, file.spec.depth
        if sum(x.size for x in file.weights.values()) < width * width * rounds:
            raise file.misfit()  # now, before memory is spent on a size that it only claims
        fitting = layout(file.game, file.spec)
        file.check_shapes({name: places.shape for name, places in fitting.places.items()})
        return FusedEvaluator(file.game, fitting, fitting.pack(file.weights))
    from c3d.nets.build import load_network

    return load_network(file, trusted_class).to(device).evaluator()
