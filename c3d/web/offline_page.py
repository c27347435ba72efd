"""The game page as one file, with a network inside.

It is the page that the server serves, but for `server.js`, whose place `offline/` takes.
"""

import base64
import hashlib
import json
import re
from pathlib import Path
from typing import Any

import numpy as np

from c3d.agents.factory import evaluator_from_file, network_file
from c3d.agents.neural import LOGITS_PER_NOISE
from c3d.agents.registry import BUILT_IN, shipped
from c3d.agents.spec import AgentSpec
from c3d.games.base import Game
from c3d.games.line_game import PRESETS, LineGame
from c3d.games.lines import line_directions, line_table
from c3d.nets import encoding
from c3d.nets.agent_file import AgentFile
from c3d.nets.kernels.line_weights import (
    BOARD_MAXIMUM_SCALE,
    BOARD_SCALE,
    CONTEXT_LIMIT,
    MESSAGE_SCALE,
)
from c3d.utils.errors import C3DError, error_prefix
from c3d.utils.files import write_bytes
from c3d.web.description import describe

_STATIC, _OFFLINE = (
    Path(__file__).resolve().with_name("static"),
    Path(__file__).resolve().with_name("offline"),
)
_IMPORT = re.compile(r'^import .* from "(.+)";\n', re.MULTILINE)
_TEMPERATURES = {"medium": 0.7, "easy": 1.5, "beginner": 3.0}  # of the weaker opponents


def _bundle(path: Path, included: set[Path]) -> str:
    """A module after those that it imports, as one script. Their top-level names must differ."""
    path = _OFFLINE / "answers.js" if path == _STATIC / "server.js" else path
    if path in included:
        return ""
    included.add(path)
    source = path.read_text(encoding="utf-8")
    imported = [
        _bundle((path.parent / name).resolve(), included) for name in _IMPORT.findall(source)
    ]
    return "".join(imported) + re.sub(r"(?m)^export ", "", _IMPORT.sub("", source))


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _opponents(spec: AgentSpec) -> list[dict[str, Any]]:
    """They go by the last part of the agent's path, since the file is for other people."""
    name, noise = Path(spec.name).absolute().name, spec.options.get("noise", 1.0)
    temperatures = {"full strength": spec.options.get("temperature", 0)} | _TEMPERATURES
    return [
        {
            "id": difficulty,
            "label": f"{name.removesuffix('.safetensors')}, {difficulty}",
            "spec": f"{name}:sims=0,noise={noise:g},temperature={temperature:g}",
            "noise": noise,
            "temperature": temperature,
        }
        for difficulty, temperature in temperatures.items()
    ]


def _data(spec: AgentSpec, file: AgentFile) -> dict[str, Any]:
    game, rules, opponents = file.game, file.game.require_lines(), _opponents(spec)
    constants = {name: x for name, x in vars(encoding).items() if name.isupper()}
    return {
        "options": {
            "game": str(game),
            "games": {str(game): describe(game) | {"opponents": opponents}},
            "isNamed": False,
            "adviser": "adviser",
            "reviews": False,
        },
        "specs": [str(LineGame(rules, name)) for name in PRESETS],  # that a record may have
        "agents": [*BUILT_IN, *shipped()],
        "lines": line_table(rules).lines.tolist(),
        "directions": line_directions(rules).tolist(),
        "network": file.spec.model_dump(mode="json"),
        "constants": constants
        | {
            "BOARD_MAXIMUM_SCALE": BOARD_MAXIMUM_SCALE,
            "BOARD_SCALE": BOARD_SCALE,
            "CONTEXT_LIMIT": CONTEXT_LIMIT,
            "MESSAGE_SCALE": MESSAGE_SCALE,
            "LOGITS_PER_NOISE": LOGITS_PER_NOISE,
        },
        "weights": {
            name: {"shape": x.shape, "floats": _base64(np.asarray(x, "<f4").tobytes())}
            for name, x in file.weights.items()
        },
    }


def export_page(spec: AgentSpec, game: Game | None, path: Path) -> None:
    file = network_file(spec, game)
    file.game.require_lines("the offline page", "c3d serve, or export as ONNX")
    if file.spec.kind not in ("mlp", "conv3d", "linenet"):
        raise C3DError(
            f"a page can hold an mlp, a conv3d or a linenet, but not {file.spec.kind}. "
            "Export it as ONNX, to a file that ends in .onnx"
        )
    with error_prefix(spec.path()):
        evaluator_from_file(file)  # weights that do not fit are reported here, not to the friend
    script, style = _bundle(_STATIC / "main.js", set()), (_STATIC / "style.css").read_text("utf-8")
    # With no `<` in it, nothing in a name can end the element that holds it.
    data = json.dumps(_data(spec, file), separators=(",", ":")).replace("<", r"\u003c")
    script_hash, style_hash = (
        _base64(hashlib.sha256(x.encode()).digest()) for x in (script, style)
    )
    policy = (
        f"default-src 'none'; img-src data:; script-src 'sha256-{script_hash}'; "
        f"style-src 'sha256-{style_hash}'"
    )
    inlined = {
        "<title>": f'<meta http-equiv="Content-Security-Policy" content="{policy}">\n  <title>',
        '"icon.svg"': f'"data:image/svg+xml;base64,{_base64((_STATIC / "icon.svg").read_bytes())}"',
        '<link rel="stylesheet" href="style.css">': f"<style>{style}</style>",
        '<script type="module" src="main.js"></script>': f'<script type="module">{script}</script>',
        "</body>": f'<script type="application/json" id="exported">{data}</script>\n</body>',
    }
    page = (_STATIC / "index.html").read_text("utf-8")
    write_bytes(
        path, re.sub("|".join(map(re.escape, inlined)), lambda x: inlined[x[0]], page).encode()
    )
