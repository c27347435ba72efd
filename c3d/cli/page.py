"""`c3d serve` and `c3d export`: playing in the browser, and exporting a page or an ONNX model."""

import socket
import sys
import threading
import webbrowser
from pathlib import Path

import uvicorn

from c3d.agents.factory import as_opponent, common_game, make_agent, make_evaluator, make_network
from c3d.agents.spec import AgentSpec
from c3d.games.base import Game
from c3d.games.specs import load_game
from c3d.utils import progress
from c3d.utils.errors import C3DError
from c3d.utils.files import check_writable
from c3d.web.api import Api
from c3d.web.roster import Roster
from c3d.web.server import make_app


def run_serve(
    agent: str | None, game_spec: str | None, port: int, browser: bool, seed: int | None
) -> None:
    game = common_game([agent] if agent else [], game_spec)
    served = as_opponent(agent) if agent else None
    if served and served.is_network:
        make_evaluator(served, game)  # a bad file is reported here, not at the first move
    elif served:
        make_agent(served, game)
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise C3DError(f"cannot listen on port {port}: {error.strerror}; try --port 0") from None
    # Connections inherit this. Without it, an answer on a kept-alive one waits 40 ms for an ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    url = f"http://127.0.0.1:{listener.getsockname()[1]}/"
    print(f"Playing at {url} (Ctrl-C stops the server)", flush=True)
    if browser and sys.stdout.isatty():
        threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()
    app = make_app(Api(Roster(game, served), seed))
    uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])


def _write_onnx(spec: AgentSpec, game: Game | None, out: Path) -> None:
    from c3d.interop.onnx import export_onnx

    network = make_network(spec, game)
    with progress.step("Exporting"):
        export_onnx(network, out)
    game = network.game
    print(
        f"Wrote {out}: board [B, {game.position_size}] and noise [B, {network.noise_size}] in, "
        f"policy [B, {game.actions}] and value [B] out."
    )
    if not network.game.takes_empty_cells:
        print(f"ONNX cannot run {network.game}, so mask the illegal cells of the policy yourself.")


def _write_page(spec: AgentSpec, game: Game | None, out: Path) -> None:
    from c3d.web.offline_page import export_page

    export_page(spec, game, out)
    print(
        f"Wrote {out} ({out.stat().st_size / 1000:,.0f} kB). Open it in a browser, or send it on."
    )
    if spec.options.get("sims") or "ms" in spec.options:
        print("The page has no search, so it plays as sims=0 does.")


def run_export(text: str, out: Path, game: str | None) -> None:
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
