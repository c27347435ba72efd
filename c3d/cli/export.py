"""`c3d export`"""

from pathlib import Path

from c3d.agents.specs import AgentSpec
from c3d.interop.onnx import export_onnx
from c3d.nets.build import load_network
from c3d.support import progress
from c3d.support.errors import C3DError, blaming


def run(text: str, out: Path) -> None:
    spec = AgentSpec.parse(text)
    if not spec.is_network:
        raise C3DError(f"{spec.name} is not a network, so there is nothing to export")
    if out.suffix.lower() != ".onnx":
        raise C3DError(f"the file to write must end in .onnx, unlike {out}")
    file = spec.read_file()
    with blaming(spec.path()):
        network = load_network(file, spec.options.get("network"))
    with progress.step("Exporting"):
        export_onnx(network, out)
    cells = network.game.cells
    print(
        f"Wrote {out}: board [B, {cells}] and noise [B, {network.noise_size}] in, "
        f"policy [B, {cells}] and value [B] out."
    )
