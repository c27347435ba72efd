"""`c3d config`"""

from c3d.games.rules_file.loading import examples
from c3d.training.config.file import presets
from c3d.utils.errors import unknown
from c3d.utils.text import read_text

_QUOTE = '"'


def run(preset: str | None) -> None:
    texts = {name: read_text(path) for name, path in (presets() | examples()).items()}
    if preset is None:
        for name, text in texts.items():
            print(f"{name:<17}{text.splitlines()[0].strip('# ' + _QUOTE)}")
    elif preset.lower() in texts:
        print(texts[preset.lower()], end="")
    else:
        raise unknown("preset", preset, texts)
