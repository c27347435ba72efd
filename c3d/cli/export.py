"""`c3d export`"""

from pathlib import Path

from c3d.agents.specs import AgentSpec
from c3d.games.line_game import Game, load_game
from c3d.utils import progress
from c3d.utils.errors import C3DError
from c3d.utils.files import check_writable


def _write_onnx(spec: AgentSpec, game: Game | None, out: Path) -> None:
    from c3d.interop.onnx import export_onnx

    network = spec.load_network(game)
    with progress.step("Exporting"):
        export_onnx(network, out)
    cells = network.game.cells
    print(
        f"Wrote {out}: board [B, {cells}] and noise [B, {network.noise_size}] in, "
        f"policy [B, {cells}] and value [B] out."
    )
    if not network.features.knows_legal_cells:
        print(f"ONNX cannot run {network.game}, so mask the illegal cells of the policy yourself.")


def _write_page(spec: AgentSpec, game: Game | None, out: Path) -> None:
    from c3d.web.offline_page import export_page

    export_page(spec, game, out)
    print(
        f"Wrote {out} ({out.stat().st_size / 1000:,.0f} kB). Open it in a browser, or send it on."
    )
    if spec.options.get("sims") or "ms" in spec.options:
        print("The page has no search, so it plays as sims=0 does.")


def run(text: str, out: Path, game: str | None) -> None:
    spec, writers = (
        AgentSpec.parse(text),
        {".html": _write_page, ".htm": _write_page, ".onnx": _write_onnx},
    )
    if not spec.is_network:
        raise C3DError(f"{spec.name} is not a network, so there is nothing to export")
    if out.suffix.lower() not in writers:
        raise C3DError(f"the file to write must end in .html or .onnx, unlike {out}")
    check_writable(out)
    writers[out.suffix.lower()](spec, load_game(game) if game else None, out)
