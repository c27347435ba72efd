"""SOAP (Vyas et al., 2024): AdamW, run in the eigenbasis of Shampoo's preconditioner.

For each weight matrix it keeps running averages of `G @ G.T` and `G.T @ G`, where `G` is the
gradient. In their eigenbases the gradient's entries are nearly uncorrelated, so Adam's scaling of
each entry by itself comes close to a second-order step. With no rotation, it is AdamW exactly.

The libraries' versions loop over the matrices. Ours are so small that the calls would cost more
than the network does, so here all weights form one vector, and matrices of one shape one batch.
"""

import functools
import itertools
import math
import operator
from collections.abc import Iterable, Iterator

import torch
from torch import Tensor

from c3d.utils import threads
from c3d.utils.arrays import Array

_BETAS = {"soap": (0.95, 0.99), "adamw": (0.9, 0.999)}
_EPSILON = 1e-8
_REFRESH_STEPS = 20  # between updates of the eigenbases, once that many steps have been taken
_LONGEST_SIDE = 256  # a longer side of a matrix is not rotated, since the cost is its square
_WORTH_A_THREAD = 50_000  # weights
_NEGLIGIBLE = 1e-30  # smaller numbers are on their way to being denormal, and slow


class _Matrices:
    """Matrices of one shape, `[count, rows, columns]`, with an eigenbasis for each short side."""

    def __init__(
        self,
        gradient: Tensor,
        momentum: Tensor,
        variance: Tensor,
        bases: dict[int, Tensor],
        covariances: dict[int, Tensor],
    ) -> None:
        self.gradient, self.momentum, self.variance = gradient, momentum, variance
        self.bases, self.covariances = bases, covariances  # by the axis of their side
        # Views, made once, since even that is a call.
        self._inverse_bases = {axis: x.mT for axis, x in self.bases.items()}
        self._transposed_gradient = self.gradient.mT

    @classmethod
    def unrotated(cls, gradient: Tensor, momentum: Tensor, variance: Tensor) -> "_Matrices":
        shape = gradient.shape
        bases = {
            axis: torch.eye(shape[axis], device=gradient.device).repeat(shape[0], 1, 1)
            for axis in (1, 2)
            if shape[axis] <= _LONGEST_SIDE
        }
        covariances = {axis: torch.zeros_like(x) for axis, x in bases.items()}
        return cls(gradient, momentum, variance, bases, covariances)

    def parts(self) -> Iterator["_Matrices"]:
        """Views of as few matrices each as are worth a thread."""
        count = math.ceil(_WORTH_A_THREAD / self.gradient[0].numel())
        for some in threads.shards(len(self.gradient), count):
            yield _Matrices(
                self.gradient[some],
                self.momentum[some],
                self.variance[some],
                {axis: x[some] for axis, x in self.bases.items()},
                {axis: x[some] for axis, x in self.covariances.items()},
            )

    def rotate(self, matrices: Tensor, back: bool = False) -> None:
        left = (self.bases if back else self._inverse_bases).get(1)
        right = (self._inverse_bases if back else self.bases).get(2)
        rotated = matrices.clone() if left is None else torch.bmm(left, matrices)
        if right is None:
            matrices.copy_(rotated)
        else:
            torch.bmm(rotated, right, out=matrices)

    def observe(self, beta: float) -> None:
        """Take the gradient into the covariances, and then rotate it."""
        gradient, transposed = self.gradient, self._transposed_gradient
        for axis, covariance in self.covariances.items():
            factors = (gradient, transposed) if axis == 1 else (transposed, gradient)
            covariance.baddbmm_(*factors, beta=beta, alpha=1 - beta)
        self.rotate(gradient)

    def refresh(self) -> None:
        """One step of power iteration. Adam's averages follow the bases as they change."""
        self.rotate(self.momentum, back=True)
        for axis, covariance in self.covariances.items():
            covariance.masked_fill_(covariance.abs() < _NEGLIGIBLE, 0)
            basis = self.bases[axis]
            stretched = covariance @ basis
            eigenvalues = (basis * stretched).sum(1)
            order = eigenvalues.argsort(dim=1, descending=True, stable=True)
            along_side = order[:, :, None] if axis == 1 else order[:, None]
            self.variance.copy_(self.variance.gather(axis, along_side.expand_as(self.variance)))
            stretched = stretched.gather(2, order[:, None].expand_as(stretched))
            basis.copy_(torch.linalg.qr(stretched.cpu()).Q)  # not every device has QR
        self.rotate(self.momentum)


class Optimiser:
    """It makes each parameter a view of one vector, `weights`, in which they lie in `order`."""

    def __init__(self, parameters: Iterable[Tensor], kind: str, weight_decay: float) -> None:
        self._parameters = list(parameters)
        self._betas, self._weight_decay = _BETAS[kind], weight_decay
        size, device = sum(x.numel() for x in self._parameters), self._parameters[0].device
        self.weights = torch.zeros(size, device=device)
        # `gradient` is worked on in place, and ends each step as the update.
        self.gradient, self.momentum, self.variance = torch.zeros(3, size, device=device)

        def matrix_shape(index: int) -> tuple[int, ...]:
            """A convolution's weights count as `[outputs, inputs]`. A vector is not rotated."""
            weights = self._parameters[index]
            is_matrix = weights.ndim > 1 and 1 < len(weights) < weights.numel()
            return tuple(weights.flatten(1).shape) if is_matrix and kind == "soap" else ()

        self._groups: list[_Matrices] = []
        self._spans = [slice(0)] * len(self._parameters)
        end, self.order = 0, sorted(range(len(self._parameters)), key=matrix_shape)
        for shape, members in itertools.groupby(self.order, matrix_shape):
            start = end
            for index in members:
                self._spans[index] = slice(end, end := end + self._parameters[index].numel())
            if shape:
                vectors = self.gradient, self.momentum, self.variance
                stacks = (x[start:end].view(-1, *shape) for x in vectors)
                self._groups.append(_Matrices.unrotated(*stacks))
        for span, parameter in zip(self._spans, self._parameters, strict=True):
            parameter.data = self.weights[span].view(parameter.shape).copy_(parameter.data)

        # What changes from step to step is held on the device, where a CUDA graph can read it.
        self._epsilon, self._decay, self._step_size = torch.zeros(3, device=device)
        # On a CPU the update is cut into parts, which threads share.
        self._is_shared = device.type == "cpu"
        self._parts = (
            [x for y in self._groups for x in y.parts()] if self._is_shared else self._groups
        )
        unrotated = size - sum(group.gradient.numel() for group in self._groups)  # they come first
        length = _WORTH_A_THREAD if self._is_shared else size
        pieces = (
            x[:unrotated].split(length) for x in (self.gradient, self.momentum, self.variance)
        )
        self._updates = [functools.partial(self._update_matrices, x) for x in reversed(self._parts)]
        self._updates += [functools.partial(self._adam, *x) for x in zip(*pieces, strict=True)]

    def prepare(self, number: int, rate: float) -> None:
        """Before the `update` of step `number`, which counts from 1."""
        beta1, beta2 = self._betas
        unbiasing = math.sqrt(1 - beta2**number)
        self._epsilon.fill_(_EPSILON * unbiasing)
        self._decay.fill_(1 - rate * self._weight_decay)
        self._step_size.fill_(rate * unbiasing / (1 - beta1**number))

    def update(self, raw_gradient: Tensor, max_norm: float) -> None:
        """Change the weights, given the gradient by them. It reads nothing back from a GPU."""
        excess = torch.linalg.vector_norm(raw_gradient).div_(max_norm).clamp_(min=1)
        torch.div(raw_gradient, excess, out=self.gradient)
        (threads.share if self._is_shared else threads.in_turn)(operator.call, self._updates)
        self.weights.mul_(self._decay).addcmul_(self.gradient, self._step_size, value=-1)

    def _update_matrices(self, part: _Matrices) -> None:
        part.observe(self._betas[1])
        self._adam(part.gradient, part.momentum, part.variance)
        part.rotate(part.gradient, back=True)

    def _adam(self, gradient: Tensor, momentum: Tensor, variance: Tensor) -> None:
        beta1, beta2 = self._betas
        momentum.lerp_(gradient, 1 - beta1)
        variance.lerp_(gradient.square_(), 1 - beta2)
        deviation = torch.sqrt(variance, out=gradient).add_(self._epsilon)
        torch.div(momentum, deviation, out=gradient)

    def refresh(self, number: int) -> None:
        """After the `update` of step `number`. Now and then it brings the eigenbases up to date."""
        if number < _REFRESH_STEPS or number % _REFRESH_STEPS == 0:
            threads.share(_Matrices.refresh, self._parts)

    @functools.cached_property
    def _tensors(self) -> dict[str, Tensor]:
        """Adam's averages have the names that torch gives them."""
        named = {}
        for index, span in enumerate(self._spans):
            named[f"{index}.exp_avg"] = self.momentum[span]
            named[f"{index}.exp_avg_sq"] = self.variance[span]
        for index, group in enumerate(self._groups):
            named |= {f"{index}.basis_{axis}": x for axis, x in group.bases.items()}
            named |= {f"{index}.covariance_{axis}": x for axis, x in group.covariances.items()}
        return named

    def snapshot(self) -> dict[str, Array]:
        return {name: x.numpy(force=True).copy() for name, x in self._tensors.items()}

    def restore(self, saved: dict[str, Array]) -> None:
        for name, x in self._tensors.items():
            if name in saved:  # a run that has taken no step has saved nothing
                x.copy_(torch.tensor(saved[name]).view(x.shape))
