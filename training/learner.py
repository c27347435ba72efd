"""Gradient steps on examples from the replay buffer."""

from collections import defaultdict

import numpy as np
import torch
from torch import Tensor

from c3d.game.symmetry import symmetries
from c3d.nets.base import MASKED, Network, mixed_precision
from c3d.support import stopping
from c3d.support.errors import C3DError
from training.config import Learning
from training.examples import Examples, ReplayBuffer

_WARM_UP_STEPS = 30


class Learner:
    def __init__(self, network: Network, settings: Learning, device: torch.device) -> None:
        self.network, self.settings, self.device = network.to(device), settings, device
        self.optimiser = torch.optim.AdamW(
            network.parameters(), weight_decay=settings.weight_decay, fused=True
        )
        self.steps = 0

    def learn(
        self, buffer: ReplayBuffer, steps: int, rate: float, rng: np.random.Generator
    ) -> dict[str, float]:
        """Take `steps` steps; return the mean of each of `_measure`'s figures."""
        group = symmetries(self.network.game)
        totals: dict[str, Tensor] = defaultdict(lambda: torch.zeros((), device=self.device))
        self.network.train()
        for _ in range(steps):
            stopping.check()
            examples = buffer.sample(self.settings.batch, rng)
            examples = examples.moved(group[rng.integers(len(group), size=examples.size)])
            figures = self._measure(examples, rng)
            loss = figures["policy"] + self.settings.value_weight * figures["value"]
            self.optimiser.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(self.network.parameters(), 1.0, foreach=True)
            self.steps += 1
            for parameters in self.optimiser.param_groups:
                parameters["lr"] = rate * min(1, self.steps / _WARM_UP_STEPS)
            self.optimiser.step()
            for name, figure in figures.items():
                totals[name] += figure.detach()
        self.network.eval()
        means = {name: total.item() / steps for name, total in totals.items()}
        finite = all(weights.isfinite().all() for weights in self.network.parameters())
        if not (finite and np.isfinite(list(means.values())).all()):
            raise C3DError(
                f"the loss turned NaN by step {self.steps}. The last saved state is intact; "
                "resume with a lower learning_rate"
            )
        return means

    def validate(self, examples: Examples, rng: np.random.Generator) -> dict[str, float]:
        with torch.no_grad():
            return {name: x.item() for name, x in self._measure(examples, rng).items()}

    def _measure(self, examples: Examples, rng: np.random.Generator) -> dict[str, Tensor]:
        noise_draws = rng.standard_normal((examples.size, self.network.noise_size), np.float32)
        boards, scores, values, noise = (
            torch.from_numpy(x).to(self.device).float() for x in (*examples, noise_draws)
        )
        with mixed_precision(self.device):
            logits, predicted = self.network(boards, noise)
        # The noise tips the label between near-equal moves. A network that ignored it would lose.
        tipped = scores + self.settings.noise * self.network.preference(noise)
        target = tipped.masked_fill(~self.network.features.legal(boards), MASKED).softmax(1)
        log_policy = logits.log_softmax(1)
        played = logits.argmax(1, keepdim=True)
        return {
            # Less the target's own entropy, so that a perfect imitation scores 0.
            "policy": (target.xlogy(target) - target * log_policy).sum(1).mean(),
            "value": (predicted - values).square().mean(),
            "agreement": (scores.gather(1, played) == 0).float().mean(),
            "entropy": -(log_policy.exp() * log_policy).sum(1).mean(),
        }

    def weights(self) -> dict[str, Tensor]:
        return {name: x.to("cpu", copy=True) for name, x in self.network.state_dict().items()}

    def optimiser_state(self) -> dict[str, Tensor]:
        return {
            f"{index}.{name}": x.to("cpu", copy=True)
            for index, moments in self.optimiser.state_dict()["state"].items()
            for name, x in moments.items()
        }

    def restore(self, steps: int, optimiser_state: dict[str, Tensor]) -> None:
        state: dict[int, dict[str, Tensor]] = defaultdict(dict)
        for key, x in optimiser_state.items():
            index, name = key.split(".")
            state[int(index)][name] = x.clone()
        self.optimiser.load_state_dict(self.optimiser.state_dict() | {"state": state})
        self.steps = steps
