"""Gradient steps on examples from the replay buffer."""

from collections import defaultdict

import numpy as np
import torch
from torch import Tensor

from c3d.game.symmetry import symmetries
from c3d.nets.base import Network, mixed_precision, weights_of
from c3d.nets.encoding import MASKED
from c3d.support import stopping
from c3d.support.errors import C3DError
from c3d.training.config import Learning
from c3d.training.examples import Examples, ReplayBuffer
from c3d.training.state import LearnerState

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
            examples = examples.transformed(group[rng.integers(len(group), size=examples.size)])
            figures = self._measure(examples, rng)
            loss = figures["policy"] + self.settings.value_weight * figures["value"]
            self.optimiser.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(
                self.network.parameters(), self.settings.max_grad_norm, foreach=True
            )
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
        boards, taught_logits, taught_values, noise = (
            torch.from_numpy(x).to(self.device).float() for x in (*examples, noise_draws)
        )
        with mixed_precision(self.device):
            logits, values = self.network(boards, noise)
        # The noise tips the label between near-equal moves. A network that ignored it would lose.
        perturbed = taught_logits + self.settings.noise * self.network.preference(noise)
        target = perturbed.masked_fill(~self.network.features.legal(boards), MASKED).softmax(1)
        log_policy = logits.log_softmax(1)
        played = logits.argmax(1, keepdim=True)
        return {
            # KL divergence, so that a perfect imitation has a loss of 0.
            "policy": (target.xlogy(target) - target * log_policy).sum(1).mean(),
            "value": (values - taught_values).square().mean(),
            "agreement": (taught_logits.gather(1, played) == 0).float().mean(),
            "entropy": -(log_policy.exp() * log_policy).sum(1).mean(),
        }

    def snapshot(self) -> LearnerState:
        moments = {
            f"{index}.{name}": x.numpy(force=True).copy()
            for index, of_parameter in self.optimiser.state_dict()["state"].items()
            for name, x in of_parameter.items()
        }
        return LearnerState(self.steps, weights_of(self.network), moments)

    def restore(self, saved: LearnerState) -> None:
        self.network.load_state_dict({name: torch.tensor(x) for name, x in saved.weights.items()})
        moments: dict[int, dict[str, Tensor]] = defaultdict(dict)
        for key, x in saved.optimiser.items():
            index, name = key.split(".")
            moments[int(index)][name] = torch.tensor(x)
        self.optimiser.load_state_dict(self.optimiser.state_dict() | {"state": moments})
        self.steps = saved.steps
