"""The manual's links, and the rules files that it prints."""

import re

import c3d


def anchors(path):
    headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", text.lower()).replace(" ", "-") for text in headings}


def test_every_link_leads_to_a_file_and_a_heading(root):
    pages = [
        *root.glob("docs/*.md"),
        *(root / x for x in ("README.md", "CHANGELOG.md", "models/README.md")),
    ]
    for page in pages:
        text = page.read_text(encoding="utf-8")
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
            target = page.parent / name if name else page
            assert target.exists(), f"{page.name}: {name}"
            assert not anchor or anchor in anchors(target), f"{page.name}: {name}#{anchor}"
        for name in re.findall(r"`((?:c3d|training|scripts|tests)/[\w/.]+)`", text):
            assert (root / name).exists(), f"{page.name}: {name}"


def test_the_printed_rules_files_play(root, tmp_path):
    page = (root / "docs" / "own-game.md").read_text(encoding="utf-8")
    texts = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    assert len(texts) == 2
    for number, text in enumerate(texts):
        (path := tmp_path / f"game{number}.py").write_text(text, encoding="utf-8")
        assert c3d.play_match("rollouts:sims=100", "random", 10, game=path, seed=0).score > 0.5
