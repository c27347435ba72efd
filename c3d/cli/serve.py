"""`c3d serve`"""

import socket
import sys
import threading
import webbrowser

import uvicorn

from c3d.agents.levels import as_opponent
from c3d.agents.specs import common_game
from c3d.utils.errors import C3DError
from c3d.web.api import Api
from c3d.web.roster import Roster
from c3d.web.server import make_app


def run(
    agent: str | None, game_spec: str | None, port: int, browser: bool, seed: int | None
) -> None:
    game = common_game([agent] if agent else [], game_spec)
    served = as_opponent(agent) if agent else None
    if served and served.is_network:
        served.load_evaluator(game)  # a bad file is reported here, not at the first move
    elif served:
        served.load(game)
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
