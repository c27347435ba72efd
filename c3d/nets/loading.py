"""From an agent file to its evaluator, by the quickest way."""

from c3d.nets.agent_file import AgentFile
from c3d.nets.inference import Evaluator, KernelEvaluator
from c3d.nets.kernels.layout import layout_of


def load_evaluator(file: AgentFile, trusted_class: str | None = None) -> Evaluator:
    """A fused network goes straight to its kernel. Only the others wait for torch to import."""
    file.game.check_playable()
    if file.spec.uses_kernels_on("cpu"):
        width, layers = file.spec.width, file.spec.depth
        if sum(x.size for x in file.weights.values()) < width * width * layers:
            raise file.misfit()  # now, before memory is spent on a size that it only claims
        layout = layout_of(file.game, file.spec)
        file.check_shapes({name: places.shape for name, places in layout.places.items()})
        return KernelEvaluator(file.game, layout, layout.pack(file.weights))
    from c3d.nets.build import load_network

    return load_network(file, trusted_class).evaluator()
