import numpy as np
import onnx
import onnxruntime
import pytest
import reference
import torch
from pydantic import TypeAdapter

import c3d
from c3d import Batch, load_game
from c3d.agents.neural import NeuralAgent
from c3d.arena.openings import random_openings
from c3d.games.lines import line_table, parallel_lines
from c3d.interop.onnx import export_onnx
from c3d.nets.build import build_network
from c3d.nets.encoding import CLOSED
from c3d.nets.features import Features, count_overlaps
from c3d.nets.spec import AnySpec, LineNetSpec
from c3d.training import loss
from c3d.training.loss import gradient_function, make_minibatch, summed_loss
from c3d.utils import threads

KINDS = ("mlp", "conv3d", "linenet")
RICHER_GAMES = ("breakthrough.py", "kalah.py", "go.py", "checkers.py", "pylos.py")
LINENETS = [(spec, {}) for spec in reference.GAMES] + [
    ("connect4", {"parity": True, "beneath": True}),
    ("score-four", {"parity": True}),
    ("gomoku:shape=9x8", {"version": 1, "sparse": True}),
    ("connect3d", {"sparse": True, "clipped": False, "idle_layers": 1}),
    ("qubic", {"clipped": True}),
    ("gomoku:shape=9x8", {"version": 2, "sparse": True, "idle_layers": 0}),
    ("gomoku:shape=9x8", {"version": 2, "sparse": True, "idle_layers": 1}),
    ("connect4", {"version": 2, "parity": True, "beneath": True}),
    ("connect3d:shape=5x4x2,connect=3,wrap=true", {"version": 2}),
]


def network(spec, kind, **options):
    net = build_network(
        load_game(spec),
        TypeAdapter(AnySpec).validate_python(
            {"kind": kind, "width": 12, "depth": 2, "wide": False, "line_pooling": False} | options
        ),
    )
    if options.get("clipped"):  # so that some of its contexts pass the limit
        net.contexts[1].weight.data *= 50
    return net


def inputs(net, rng):
    """Positions from all through a few games, with noise that goes past the clip."""
    batch, boards = Batch(net.game, 3), []
    while not batch.done.all():
        boards.append(batch.observe()[~batch.done])
        batch.step(batch.random_moves(rng))
    boards = np.concatenate(boards)
    return boards, 2 * rng.standard_normal((len(boards), net.noise_size), np.float32)


def masked(evaluator, boards, noise=None):
    return evaluator(boards, noise).masked(evaluator.game.legal(boards))


def forward(net, boards, noise):
    with torch.no_grad():
        return [x.numpy() for x in net(torch.tensor(boards).float(), torch.tensor(noise))]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("spec", reference.GAMES)
def test_illegal_cells_are_masked_and_noise_is_heard(kind, spec, rng):
    net = network(spec, kind)
    boards, noise = inputs(net, rng)
    logits, values = forward(net, boards, noise)
    assert ((logits > -1e8) == net.game.legal(boards)).all()
    assert (abs(values) <= 1).all()
    assert (forward(net, boards, noise.clip(-2, 2))[0] == logits).all()
    assert (forward(net, boards, 0 * noise)[0] != logits).any()


def test_line_kinds_match_a_naive_count():
    game = load_game("connect3d:size=5")
    board = reference.positions(game, 95, 1)[0]
    kinds = Features(game).lines(torch.tensor([board]).float())[0][0]
    for line, kind in zip(line_table(game.require_lines()).lines, kinds, strict=True):
        stones = [board[cell] for cell in line]
        owner = {(0, 1): 0, (-1, 0): 1, (0,): 2}.get(tuple(sorted(set(stones))))
        assert kind == (CLOSED if owner is None else 4 * owner + min(stones.count(0), 4) - 1)


def test_parity_names_who_gets_a_cell_that_is_played_last():
    """On the empty Connect Four board, the first player gets the odd rows (Allis, 1988)."""
    parity = Features(load_game("connect4")).parity(torch.zeros(1, 42)).reshape(6, 7)
    assert parity.flip(0).T.tolist() == [[1, 0, 1, 0, 1, 0]] * 7


def test_a_sparse_network_considers_the_cells_near_the_stones():
    net, boards = network("gomoku", "linenet", sparse=True), np.zeros((3, 15, 15), np.int8)
    boards[1, 7, 7] = boards[2, 7, 7] = boards[2, 7, 8] = -1
    logits = net.evaluator()(boards.reshape(3, -1)).logits.reshape(boards.shape)
    empty, lone, pair = logits > -9
    assert empty.all()
    assert lone.sum() == lone[6:9, 6:9].sum() == 8
    assert np.flatnonzero(pair[7]).tolist() == [4, 5, 6, 9, 10, 11]


def test_only_idle_lines_tell_a_cell_about_a_two_that_crosses_its_row():
    def logits_left_of_the_stone(idle_layers):
        net = network("gomoku", "linenet", sparse=True, idle_layers=idle_layers)
        for layer in net.contexts:  # which would tell each cell about the whole board
            layer.weight.data.zero_()
        boards = np.zeros((2, 15, 15), np.int8)
        boards[:, 7, 5] = 1
        boards[1, 9:11, 8] = 1  # a two, whose column crosses row 7 three cells right of the stone
        return net.evaluator()(boards.reshape(2, -1)).logits.reshape(boards.shape)[:, 7, 4]

    assert np.ptp(logits_left_of_the_stone(idle_layers=0)) == 0
    assert np.ptp(logits_left_of_the_stone(idle_layers=2)) > 0


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "is for a sparse linenet"),
        ({"sparse": True, "version": 1}, "of version 2"),
        ({"sparse": True, "depth": 1}, "at most the depth, which is 1"),
    ],
)
def test_idle_layers_are_refused_where_they_would_do_nothing(options, cause):
    with pytest.raises(c3d.C3DError, match=cause):
        network("gomoku", "linenet", idle_layers=2, **options)


def test_overlaps_tell_an_open_three_from_a_closed_one():
    def overlaps_at_the_star(row):
        game, board = load_game("gomoku"), torch.zeros(1, 15, 15)
        board[0, 7, : len(row)] = torch.tensor([{"X": 1, "O": -1}.get(x, 0) for x in row])
        kinds = Features(game).lines(board.flatten(1))[0]
        counts = count_overlaps(kinds, torch.tensor(parallel_lines(game.require_lines())))[
            0, 105 + row.index("*")
        ]
        # Each as its owner, the stones that its lines lack, and their number.
        return [("XO"[x // 16], x // 4 % 4 + 1, x % 4 + 1) for x in np.flatnonzero(counts)]

    assert overlaps_at_the_star("----*XXX") == [("X", 2, 2)]
    assert overlaps_at_the_star("----*XXXO") == [("X", 2, 1)]
    assert overlaps_at_the_star("-----O*X") == [("X", 4, 1), ("O", 4, 1)]
    assert overlaps_at_the_star("------O*") == [("O", 4, 4)]


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize(
    "spec", ["connect3d", "score-four", "connect4", "tictactoe:wrap=true", "gomoku:shape=7x7"]
)
def test_linenet_is_equivariant_under_the_whole_group(spec, version, rng):
    net = network(spec, "linenet", version=version)
    group, (boards, noise) = net.game.symmetries.entries, inputs(net, rng)
    middle = len(boards) // 2
    logits, values = forward(net, boards[middle][group], noise[middle][group])
    np.testing.assert_allclose(logits, logits[0][group], atol=1e-5)
    np.testing.assert_allclose(values, values[0], atol=1e-5)


@pytest.mark.parametrize("width", [12, 32, 40])
@pytest.mark.parametrize(("spec", "options"), LINENETS)
def test_the_fused_kernel_matches_the_plain_module(spec, options, width, rng):
    net = network(spec, "linenet", width=width, **options)
    boards, noise = inputs(net, rng)
    for fused, plain in zip(
        masked(net.evaluator(), boards, noise), forward(net, boards, noise), strict=True
    ):
        np.testing.assert_allclose(fused, plain, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("width", [12, 40])
@pytest.mark.parametrize(("spec", "options"), LINENETS)
def test_the_quantised_kernel_is_close_to_the_plain_module(spec, options, width, rng):
    net = network(spec, "linenet", width=width, **options)
    boards, noise = inputs(net, rng)
    quantised = net.evaluator().for_search
    assert quantised.compiled.record.integers.activations.cells.dtype == np.int16
    for ours, plain in zip(
        masked(quantised, boards, noise), forward(net, boards, noise), strict=True
    ):
        np.testing.assert_allclose(ours, plain, atol=0.03, rtol=0.03)


@pytest.mark.parametrize("name", ["connect3d", "connect4", "gomoku", "qubic", "score-four"])
def test_quantising_keeps_a_trained_networks_opinions(name, rng):
    """Its activations grow a hundredfold over the rounds, as those of fresh weights do not."""
    net, agent, batch, seen = c3d.load_network(name), c3d.load_agent(name), c3d.Batch(name, 1), []
    while len(seen) < 100:
        batch = c3d.Batch(name, 1) if batch.done.all() else batch
        seen.append(batch.observe()[0])
        batch.step(agent.moves(batch.observe(), rng))
    boards = np.array(seen)
    noise = rng.standard_normal(boards.shape, np.float32)
    ours, (logits, values) = (
        masked(net.evaluator().for_search, boards, noise),
        forward(net, boards, noise),
    )
    assert abs(ours.values - values).mean() < 0.01
    assert (ours.logits.argmax(axis=1) == logits.argmax(axis=1)).mean() > 0.9


def random_positions(game, games, rng):
    batch, boards = Batch(game, games), []
    while not batch.done.all():
        boards.append(batch.observe()[~batch.done])
        batch.step(batch.random_moves(rng))
    return np.concatenate(boards)


def assert_16_bits_agree(evaluator, boards):
    floats, shorts = masked(evaluator, boards), masked(evaluator.for_search, boards)
    assert abs(floats.values - shorts.values).max() < 0.05
    policies = [torch.tensor(x.logits).softmax(1) for x in (floats, shorts)]
    assert (policies[0] - policies[1]).abs().sum(1).max() / 2 < 0.1
    assert (floats.logits != shorts.logits).any()  # so not every board was done in floats


@pytest.mark.parametrize(
    ("name", "game"),
    [
        ("gomoku", "gomoku"),
        ("gomoku", "gomoku:shape=20x20"),
        *((name, name) for name in ("connect3d", "connect4", "qubic", "score-four")),
    ],
)
def test_16_bits_agree_with_floats_on_positions_that_no_good_game_reaches(name, game, rng):
    evaluator = c3d.load_agent(name, game).evaluator
    assert_16_bits_agree(evaluator, random_positions(game, 12, rng))


@pytest.mark.parametrize("offset", [100, 300, 1000])
def test_16_bits_agree_with_floats_however_far_the_logits_have_drifted(offset, rng):
    """One hidden unit of the policy gets a large bias, which adds much the same to each logit."""
    net = c3d.load_network("connect3d")
    unit = net.policy.weight.argmax()
    net.contexts[-1].bias.data[unit] += offset / net.policy.weight.data[0, unit]
    boards = random_positions("connect3d", 4, rng)
    floats, shorts = net.evaluator()(boards), net.evaluator().for_search(boards)
    np.testing.assert_allclose(shorts.logits, floats.logits, atol=1)


def test_weights_too_large_for_16_bits_stay_floats():
    net = network("qubic", "linenet")
    net.cell_steps[1].weight.data[0, 0] = 9
    assert net.evaluator().for_search.compiled.record.activations.cells.dtype == np.float32


@pytest.mark.parametrize(
    ("spec", "width"),
    [("connect4", 12), ("othello.py", 32), ("hex.py", 40)] + [(x, 12) for x in RICHER_GAMES],
)
def test_the_pattern_networks_kernels_match_its_plain_module(spec, width, rng):
    net = network(spec, "patternnet", width=width)
    if hasattr(net, "planes"):  # most of them start at 0
        net.planes.data.normal_(std=0.2)
    boards, noise = inputs(net, rng)
    np.testing.assert_allclose(
        np.column_stack(masked(net.evaluator(), boards, noise)),
        np.column_stack(forward(net, boards, noise)),
        atol=1e-4,
    )
    fused, plain = (gradients(net, boards, noise, fused) for fused in (True, False))
    for ours, theirs in zip(fused, plain, strict=True):
        assert (
            ours - theirs
        ).norm() <= 0.01 * theirs.norm()  # 0, for an action that is never legal


def gradients(net, boards, noise, fused):
    """Of the trainer's loss with random targets, by the fast path or else by plain autograd."""
    generator, named = torch.Generator().manual_seed(0), dict(net.named_parameters())
    legal = torch.tensor(net.game.legal(boards))
    targets = (torch.randn(shape, generator=generator) for shape in (legal.shape, len(boards)))
    batch = make_minibatch(net, (torch.tensor(boards), legal, *targets), 0, generator)
    batch = batch._replace(noise=torch.tensor(noise))
    if not fused:
        total = summed_loss(*net.eval()(batch.boards.float(), batch.noise), batch, 3)
        return torch.autograd.grad(total / len(boards), list(net.parameters()))
    weights = torch.cat([x.detach().flatten() for x in named.values()])
    by_shards = gradient_function(net.train(), named, weights, most_shards=3)
    parts = by_shards(batch, 3, len(boards) // 3 + 1).gradient.split(
        [x.numel() for x in named.values()]
    )
    return tuple(part.view(x.shape) for part, x in zip(parts, named.values(), strict=True))


def test_the_kernels_gradient_has_the_z_loss_too(rng, monkeypatch):
    monkeypatch.setattr(loss, "Z_LOSS_WEIGHT", 1.0)
    net = network("connect4", "linenet")
    boards, noise = inputs(net, rng)
    fused, plain = (gradients(net, boards, noise, fused) for fused in (True, False))
    torch.testing.assert_close(fused, plain, atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize(("width", "depth"), [(12, 1), (32, 3), (40, 2)])
@pytest.mark.parametrize(("spec", "options"), LINENETS)
def test_the_fused_gradients_match_the_plain_modules(spec, options, width, depth, rng):
    net = network(spec, "linenet", width=width, depth=depth, **options)
    boards, noise = inputs(net, rng)
    fused, plain = (gradients(net, boards, noise, fused) for fused in (True, False))
    for ours, theirs in zip(fused, plain, strict=True):
        # By length, since rounding can put a single unit on the other side of a relu.
        assert (ours - theirs).norm() <= 2e-3 * theirs.norm() + 1e-6


@pytest.mark.parametrize("spec", ["connect3d", "connect4", "tictactoe", "score-four:wrap=true"])
def test_the_convolutions_gradients_match_torchs_own(spec, rng):
    net = network(spec, "conv3d")
    boards, noise = inputs(net, rng)
    ours, plain = (gradients(net, boards, noise, fused) for fused in (True, False))
    torch.testing.assert_close(ours, plain, atol=1e-4, rtol=1e-4)


def test_line_pooling_joins_the_ends_of_a_line_only_while_it_is_open():
    def far_corner_matters(stones, **options):
        net, board = network("connect3d", "conv3d", depth=1, **options), torch.zeros(1, 64)
        board[0, 1:3] = torch.tensor(stones)
        inputs = []
        net.blocks[0].register_forward_pre_hook(lambda _, given: inputs.extend(given))
        net(board, torch.zeros(1, 64))
        cells, lines = inputs
        (gradient,) = torch.autograd.grad(net.blocks[0](cells, lines)[0, 0].sum(), cells)
        return bool(gradient[0, 3].any())

    assert far_corner_matters([1, 1], line_pooling=True)
    assert not far_corner_matters([1, -1], line_pooling=True)
    assert not far_corner_matters([1, 1])


def test_the_fused_gradients_do_not_depend_on_the_threads(rng):
    net = network("connect3d", "linenet")
    boards, noise = inputs(net, rng)
    with threads.sharing_among(4):
        shared = gradients(net, boards, noise, fused=True)
    torch.testing.assert_close(shared, gradients(net, boards, noise, fused=True), rtol=0, atol=0)


def test_a_large_batch_is_answered_in_order(rng):
    agent = NeuralAgent(network("tictactoe", "mlp").evaluator(), noise=0)
    boards = inputs(agent.evaluator, rng)[0]
    assert (
        agent.moves(np.tile(boards, (300, 1)), rng) == np.tile(agent.moves(boards, rng), 300)
    ).all()


@pytest.mark.parametrize(
    ("kind", "spec", "options"),
    [
        ("mlp", "connect3d", {}),
        ("conv3d", "score-four:wrap=true", {"wide": True, "line_pooling": True}),
        ("linenet", "connect4", {"depth": 2}),
        ("linenet", "gomoku:shape=7x6", {"depth": 1, "sparse": True, "idle_layers": 1}),
    ],
)
def test_onnx_picks_the_same_moves_as_torch(kind, spec, options, rng, tmp_path):
    net = network(spec, kind, **options)
    export_onnx(net, tmp_path / "net.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "net.onnx")
    assert [x.version for x in onnx.load(tmp_path / "net.onnx").opset_import] == [20]
    cells = net.game.cells
    shapes = {x.name: x.shape for x in session.get_inputs() + session.get_outputs()}
    assert shapes == {name: ["batch", cells] for name in ("board", "noise", "policy")} | {
        "value": ["batch"]
    }
    boards, noise = inputs(net, rng)
    for size in (1, len(boards)):
        policy, value = session.run(
            None, {"board": boards[:size].astype("f4"), "noise": noise[:size]}
        )
        logits, values = forward(net, boards[:size], noise[:size])
        assert (policy.argmax(1) == logits.argmax(1)).all()
        np.testing.assert_allclose(value, values, atol=1e-5)


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("spec", ["score-four", "gomoku"])
def test_a_deep_line_network_starts_with_its_value_unsaturated(spec, version, rng):
    game = c3d.load_game(spec)
    network = build_network(
        game, LineNetSpec(version=version, depth=10, sparse=not game.gravity), 0
    )
    boards = random_openings(game, 16, 14, rng).observe()
    assert abs(network.evaluator()(boards).values).mean() < 0.8


@pytest.mark.parametrize(("idle_layers", "far"), [(0, 5000), (4, 1000)])
def test_a_clipped_network_stays_in_range_on_a_board_with_every_cell_in_play(idle_layers, far):
    def logit_on_the_empty_board(**options):
        net = network("gomoku", "linenet", depth=8, sparse=True, idle_layers=idle_layers, **options)
        for layer in net.contexts:
            layer.weight.data.abs_()  # so that each layer feeds the next
        return abs(net.evaluator()(np.zeros((1, 225), np.int8)).logits).max()

    assert logit_on_the_empty_board() < 100 < far < logit_on_the_empty_board(clipped=False)
