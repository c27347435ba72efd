import contextlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from c3d import C3DError
from c3d.life.grid import step_grid, step_unbounded
from c3d.life.patterns import parse_pattern

GLIDER = "#N Glider\nx = 3, y = 3, rule = B3/S23\nbob$2bo$3o!\n"


def test_both_formats_agree():
    cells = {(1, 0), (2, 1), (0, 2), (1, 2), (2, 2)}
    assert (
        parse_pattern(GLIDER)
        == parse_pattern("!Name: Glider\n.O\n..O\nOOO\n")
        == (cells, (3, 3), None)
    )
    assert (
        parse_pattern("x=1,y=3\no2$\no\n!\nany words")
        == parse_pattern("O\n\nO")
        == ({(0, 0), (0, 2)}, (1, 3), None)
    )


def test_a_glider_on_a_wrapped_8x8_grid_is_home_after_32_steps(cli, tmp_path):
    (tmp_path / "glider.rle").write_text(GLIDER)

    def after(steps, edges):
        return cli("life", "glider.rle", "--steps", steps, "--size", "8x8", "--edges", edges).stdout

    assert after(0, "wrap").count("O") == 5
    assert after(16, "wrap") != after(0, "wrap") == after(32, "wrap") != after(32, "dead")


def test_its_output_reads_back_unmoved(cli, tmp_path):
    (tmp_path / "corner.cells").write_text("OO..\nOO..\n....\n")
    assert cli("life", "corner.cells", "--size", "4x3").stdout == "OO..\nOO..\n....\n"


def test_the_r_pentomino_has_116_cells_at_generation_1103(cli, tmp_path):
    (tmp_path / "r.cells").write_text(".OO\nOO.\n.O.\n")
    assert cli("life", "r.cells", "--steps", 1103, "--edges", "none").stdout.count("O") == 116


def test_far_from_the_edges_arrays_and_sets_agree(rng):
    grid = np.pad(rng.random((10, 10)) < 0.4, 12)
    cells = set(map(tuple, np.argwhere(grid).tolist()))
    for _ in range(10):
        grid, cells = step_grid(grid, wrap=False), step_unbounded(cells)
        assert set(map(tuple, np.argwhere(grid).tolist())) == cells


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x=1,y=1,rule=B36/S23\no!", "B36"),
        ("999999999o!", "limit"),
        (".Z.", "'Z'"),
        ("#r 23/36\nx=1,y=1\no!", "23/36"),
        ("#Life 1.05\n#R 23/36\n#P 0 0\n*", "23/36"),
        ("x=1,y=1,rule=B3/S23:K8,8\no!", "torus or a plane"),
    ],
)
def test_bad_patterns(text, cause):
    with pytest.raises(C3DError, match=cause):
        parse_pattern(text)


@given(st.text() | st.text("bo$!23.O*#x=\n ", max_size=20))
def test_any_pattern_is_read_or_refused(text):
    with contextlib.suppress(C3DError):
        assert all(x >= 0 and y >= 0 for x, y in parse_pattern(text).cells)


@pytest.mark.parametrize(
    "text",
    [
        "#Life 1.05\n#D a glider\n#N\n#P -1 1\n***\n#P 0 -1\n*\n.*\n",
        "#Life 1.06\n0 -1\n1 0\n-1 1\n0 1\n1 1\n",
        "#r 23/3\n#R -22 -57\nx = 3, y = 3\nbxb$2by$3o!",
        GLIDER.replace("!", "! With rule = B36/S23 it is the same.\nrule = any"),
    ],
)
def test_other_published_forms(text):
    assert parse_pattern(text) == parse_pattern(GLIDER)


@pytest.mark.parametrize(("grid", "edges"), [("T8,6", "wrap"), ("P8,6", "dead")])
def test_a_rule_may_name_the_grid(grid, edges, cli, tmp_path):
    (tmp_path / "plain.rle").write_text(GLIDER)
    (tmp_path / "named.rle").write_text(GLIDER.replace("S23", f"S23:{grid}"))
    expected = cli("life", "plain.rle", "--size", "8x6", "--edges", edges).stdout
    assert cli("life", "named.rle").stdout == expected != ""
