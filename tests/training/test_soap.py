import numpy as np
import pytest
import torch

from c3d.training import soap
from c3d.training.soap import Optimiser
from c3d.utils import threads

SHAPES = [(6, 4), (5,), (6, 4), (3, 2, 2), (1, 7), (3, 300)]


def random_tensors(seed, scale=1.0):
    generator = torch.Generator().manual_seed(seed)
    return [scale * torch.randn(shape, generator=generator) for shape in SHAPES]


def flat(optimiser, gradients):
    return torch.cat([gradients[index].flatten() for index in optimiser.order])


def take_step(optimiser, gradient, number, rate, max_norm):
    optimiser.prepare(number, rate)
    optimiser.update(gradient, max_norm)
    optimiser.finish(number)


def test_with_no_rotation_it_is_torchs_adamw():
    ours, theirs = random_tensors(0), [x.requires_grad_() for x in random_tensors(0)]
    optimiser, adamw = (
        Optimiser(ours, "adamw", 0.1),
        torch.optim.AdamW(theirs, 0.01, weight_decay=0.1),
    )
    for step in range(1, 40):
        gradients = random_tensors(step, scale=0.1 if step % 2 else 0.01)  # only some are clipped
        take_step(optimiser, flat(optimiser, gradients), step, 0.01, max_norm=1.0)
        for parameter, gradient in zip(theirs, gradients, strict=True):
            parameter.grad = gradient
        torch.nn.utils.clip_grad_norm_(theirs, 1.0)
        adamw.step()
    torch.testing.assert_close(ours, theirs)


def naive_soap(weights, gradients, rate):
    """The paper's algorithm for one matrix, with the momentum kept unrotated, as it is there."""
    rows, columns = weights.shape
    left, right = np.zeros((rows, rows)), np.zeros((columns, columns))
    q_left, q_right = np.eye(rows), np.eye(columns)
    momentum, variance = np.zeros_like(weights), np.zeros_like(weights)
    for step, g in enumerate(gradients, start=1):
        momentum = 0.95 * momentum + 0.05 * g
        variance = 0.99 * variance + 0.01 * (q_left.T @ g @ q_right) ** 2
        rotated = q_left.T @ momentum @ q_right / (1 - 0.95**step)
        update = rotated / (np.sqrt(variance / (1 - 0.99**step)) + 1e-8)
        weights = weights - rate * q_left @ update @ q_right.T
        left, right = 0.99 * left + 0.01 * g @ g.T, 0.99 * right + 0.01 * g.T @ g
        if step < 20 or step % 20 == 0:
            by_row = np.argsort(-np.diag(q_left.T @ left @ q_left))
            by_column = np.argsort(-np.diag(q_right.T @ right @ q_right))
            variance = variance[by_row][:, by_column]
            q_left = np.linalg.qr(left @ q_left[:, by_row]).Q
            q_right = np.linalg.qr(right @ q_right[:, by_column]).Q
    return weights


def test_soap_follows_the_papers_algorithm(rng):
    start, gradients = rng.normal(size=(2, 5, 5)), rng.normal(size=(45, 2, 5, 5))
    ours = [torch.tensor(x).float() for x in start]
    optimiser = Optimiser(ours, "soap", weight_decay=0)
    for step, pair in enumerate(gradients, start=1):
        take_step(optimiser, torch.tensor(pair).float().flatten(), step, 0.01, max_norm=1e6)
    for index, found in enumerate(ours):
        expected = naive_soap(start[index], gradients[:, index], 0.01)
        np.testing.assert_allclose(found, expected, atol=1e-3)


def test_soap_beats_adamw_on_correlated_inputs():
    generator = torch.Generator().manual_seed(0)
    rotation = torch.linalg.qr(torch.randn(16, 16, generator=generator)).Q
    inputs = rotation @ torch.logspace(0, -2, 16).diag()
    wanted = torch.randn(8, 16, generator=generator)

    def final_loss(kind):
        weights = torch.zeros(8, 16, requires_grad=True)
        optimiser = Optimiser([weights], kind, weight_decay=0)
        for step in range(1, 301):
            loss = ((weights - wanted) @ inputs).square().sum()
            gradient = flat(optimiser, torch.autograd.grad(loss, weights))
            take_step(optimiser, gradient, step, 0.05 * (1 - step / 301), 1e6)
        return loss.item()

    assert final_loss("soap") < final_loss("adamw") / 3


@pytest.mark.parametrize("kind", ["soap", "adamw"])
def test_a_restored_optimiser_goes_on_bit_for_bit(kind):
    whole, broken = random_tensors(0), random_tensors(0)
    first, second = Optimiser(whole, kind, 0.01), Optimiser(broken, kind, 0.01)
    for step in range(1, 45):
        with second.averaged():
            average = [x.clone() for x in broken]
        saved, broken = second.snapshot(), average
        second = Optimiser(broken, kind, 0.01)
        second.restore(saved)
        for optimiser in (first, second):
            take_step(optimiser, flat(optimiser, random_tensors(step)), step, 0.01, 1.0)
    torch.testing.assert_close(whole, broken, rtol=0, atol=0)
    with first.averaged(), second.averaged():
        torch.testing.assert_close(whole, broken, rtol=0, atol=0)


def test_the_moving_average_is_nearer_the_optimum_than_the_noisy_weights():
    weights, generator = torch.ones(100), torch.Generator().manual_seed(0)
    optimiser = Optimiser([weights], "adamw", 0)
    for step in range(1, 3001):
        gradient = weights + torch.randn(100, generator=generator)
        take_step(optimiser, gradient, step, 0.2, max_norm=1e6)
    latest = weights.clone()
    with optimiser.averaged():
        assert weights.norm() < latest.norm() / 2
    assert torch.equal(weights, latest)


def test_an_update_in_parts_on_threads_is_the_update_of_the_whole(monkeypatch):
    def trained(thread_count):
        weights = random_tensors(0)
        optimiser = Optimiser(weights, "soap", 0.01)
        with threads.sharing_among(thread_count):
            for step in range(30, 45):
                take_step(optimiser, flat(optimiser, random_tensors(step)), step, 0.01, 1.0)
        return weights

    whole = trained(1)
    monkeypatch.setattr(soap, "_WORTH_A_THREAD", 20)
    torch.testing.assert_close(trained(1), whole, atol=1e-4, rtol=0)
    torch.testing.assert_close(trained(4), trained(1), atol=0, rtol=0)
