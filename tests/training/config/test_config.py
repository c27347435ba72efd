import json
import re

import pytest

from c3d import C3DError, train
from c3d.nets.spec import Conv3DSpec, LineNetSpec, MLPSpec, OwnSpec, PatternNetSpec
from c3d.training.config.file import parse_setting, presets, read_config, to_toml
from c3d.training.config.keys import Config, Evaluation, Learning, Stage
from c3d.utils.files import decode

PLAIN = """game = "qubic"
[network]
kind = "mlp"
[[stages]]
teacher = "heuristic"
games = 100000
"""


def read(tmp_path, data, **overrides):
    path = tmp_path / "my café.toml"
    path.write_bytes(data if isinstance(data, bytes) else data.encode())
    return read_config(path, overrides)


@pytest.mark.parametrize("name", presets())
def test_presets_read_back_from_their_resolved_form(name, tmp_path):
    config = read_config(presets()[name])
    assert read(tmp_path, to_toml(config)) == config


@pytest.mark.parametrize(
    "data",
    [
        *(PLAIN.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "utf-16-le")),
        *(("# café\n" + PLAIN).encode(encoding) for encoding in ("cp1252", "utf-16-be")),
        ("# 日本語\n" + PLAIN).encode("shift_jis"),
        PLAIN.replace("\n", "\r\n"),
        *(PLAIN.replace("100000", count) for count in ("1e5", "100_000", '"1e5"')),
        PLAIN.upper(),
    ],
)
def test_configs_as_people_save_them(data, tmp_path):
    assert read(tmp_path, data) == read(tmp_path, PLAIN)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("games =", "gmaes =", "stages.0: unknown key 'gmaes': did you mean 'games'"),
        ("[network]", "[netwrk]", "did you mean 'network'"),
        ("[network]", "[[wehn]]", "did you mean 'when'"),
        ("mlp", "conv3", "did you mean 'conv3d'"),
        ("qubic", "cubic", "game: .*did you mean 'qubic'"),
        ("100000", "1.5", "stages.0.games: .*1.5"),
        ("100000", "true", "stages.0.games: .*whole number"),
        ("100000", "100,000", "not valid TOML.*line 6"),
        ('"qubic"', "“qubic”", "curly quotes"),
        ("games =", "Games = 5\ngames =", "games is given twice"),
        ("heuristic", "minimax:ms=5", "stages.0.teacher: ms="),
        ("heuristic", "connect3d:sims=8,threads=2", "stages.0.teacher: threads="),
        ("heuristic", "self", "needs search"),
        ('"mlp"', '"linenet"\nnoise = "single"', "option of mlp"),
        ("game =", "format = 2\ngame =", "newer"),
    ],
)
def test_mistakes_name_the_file_the_key_and_the_cause(old, new, message, tmp_path):
    with pytest.raises(C3DError, match=f"my café.toml.*{message}"):
        read(tmp_path, PLAIN.replace(old, new))


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (
            {"learning.batch": 0},
            "learning.batch: it must be a whole number from 1 to 65,536, not 0",
        ),
        ({"game": "cubic"}, "unknown game 'cubic'"),
        ({"stages.0.source": "none.npz"}, "stages.0.source: none.npz: cannot read"),
    ],
)
def test_a_bad_override_is_not_blamed_on_the_preset(overrides, message, tmp_path):
    with pytest.raises(C3DError, match=f"^{message}"):
        train("connect3d", tmp_path, overrides)


def test_settings_override_and_add(tmp_path):
    settings = [
        "Stages.0.games=2e3",
        "stages.1.teacher=self:sims=8",
        "stages.1.games=5",
        "network.width=8",
    ]
    config = read(tmp_path, PLAIN, **dict(map(parse_setting, settings)))
    assert [(s.teacher, s.games) for s in config.stages] == [
        ("heuristic", 2000),
        ("self:sims=8", 5),
    ]
    assert (config.network.width, config.network.depth) == (8, 2)


CASES = f"""{PLAIN}
[[when]]
game = ["connect4", "Gomoku"]
Network.Width = 8
[[when.stages]]
teacher = "minimax"
games = 7
[[when]]
game = "gomoku"
seed = 1
"""


def test_a_case_counts_only_for_its_games(tmp_path):
    assert read(tmp_path, CASES) == read(tmp_path, PLAIN)
    assert read(tmp_path, CASES, game="tictactoe") == read(tmp_path, PLAIN, game="tictactoe")


@pytest.mark.parametrize("game", ["gomoku", "qubic:shape=15x15,connect=5"])
def test_the_first_case_for_a_game_merges_tables_and_replaces_stages(game, tmp_path):
    config = read(tmp_path, CASES, Game=game)
    assert (config.network.kind, config.network.width, config.seed) == ("mlp", 8, 0)
    assert [(stage.teacher, stage.games) for stage in config.stages] == [("minimax", 7)]
    assert read(tmp_path, CASES.replace('"qubic"', f'"{game}"')) == config
    assert read(tmp_path, to_toml(config)) == config


def test_settings_override_a_case(tmp_path):
    config = read(tmp_path, CASES, **{"network.width": 4, "game": "connect4", "stages.0.games": 9})
    assert config.network.width == 4
    assert [(stage.teacher, stage.games) for stage in config.stages] == [("minimax", 9)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CASES.replace("seed", "sead"), "when.1: unknown key 'sead': did you mean 'seed'"),
        (CASES.replace("= 7", "= 0"), "when.0: stages.0.games: "),
        (CASES.replace("Gomoku", "gomoko"), "when.0: .*did you mean 'gomoku'"),
        (CASES.replace('"Gomoku"', "5"), "when.0: a game must be"),
        (CASES.replace('game = "gomoku"', ""), "when.1: it needs a game"),
        (PLAIN + '[when]\ngame = "qubic"', r"when must be a list of tables.*\[\[when\]\]"),
        (CASES.replace("mlp", "mpl"), "network: .*did you mean 'mlp'"),
    ],
)
def test_a_mistake_is_placed_in_its_case_whichever_game_is_trained(text, message, tmp_path):
    with pytest.raises(C3DError, match=f"my café.toml: {message}"):
        read(tmp_path, text)


@pytest.mark.parametrize(
    ("preset", "overrides", "message"),
    [
        ("tiny", {"format": 2}, "reads config format 1, not 2"),
        ("quikstart", {}, "did you mean 'quickstart'"),
        ("tiny", {"stages.7.games": 1}, "from 0 to 2"),
        ("tiny", {"stages.0.teacher": "heuristc"}, "stages.0.teacher.*did you mean 'heuristic'"),
        ("tiny", {"stages.0.teacher": "qubic"}, "plays qubic, not connect3d"),
        ("tiny", {"learning.buffer": 10**12}, "memory is free"),
        ("mlp", {"network.width": 4096, "network.depth": 32}, "over the limit"),
        ("tictactoe", {"game": "connect4"}, "too large to enumerate"),
    ],
)
def test_what_cannot_run_is_refused_before_it_starts(preset, overrides, message, tmp_path):
    with pytest.raises(C3DError, match=message):
        train(preset, tmp_path / "run", overrides)
    assert not list(tmp_path.glob("run/state*"))


@pytest.mark.parametrize("text", ["o!", "OO", "# €£\nOO", 'init = "C:/Users/José/a"', ""])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_even_a_very_short_file_is_decoded_as_it_was_written(text, encoding):
    assert decode(text.encode(encoding)) == text


def test_the_connect3d_preset_has_a_teacher_for_each_larger_cube():
    def teachers(size):
        config = read_config(presets()["connect3d"], {"game": f"connect3d:size={size}"})
        return {stage.teacher.partition(":")[0] for stage in config.stages}

    assert teachers(4) == teachers(5) == {"minimax", "self"}
    assert teachers(6) == teachers(7) == teachers(8) == {"builder"}


def test_the_reference_has_every_key_with_its_default(root):
    page = (root / "docs" / "config.md").read_text(encoding="utf-8")
    tables = {
        "Top level": [Config],
        "`[network]`": [OwnSpec, PatternNetSpec, MLPSpec, Conv3DSpec, LineNetSpec],
        "`[[stages]]`": [Stage],
        "`[learning]`": [Learning],
        "`[evaluation]`": [Evaluation],
    }
    for heading, schemas in tables.items():
        section = page.partition(f"## {heading}\n")[2].partition("\n## ")[0]
        listed = dict(re.findall(r"^\| `(\w+)` \|(.*?)\|", section, re.MULTILINE))
        fields = {key: x for schema in schemas for key, x in schema.model_fields.items()}
        assert listed.keys() == fields.keys() - {"network", "learning", "evaluation", "stages"}
        for key, text in listed.items():
            if isinstance(default := fields[key].default, int | float):
                assert json.loads(text.strip(" `").replace(",", "")) == default, key
