"""The optimiser, SOAP (Vyas et al., 2024): AdamW in the eigenbasis of Shampoo's preconditioner.

For each weight matrix it keeps running averages of `G @ G.T` and `G.T @ G`, the *covariances*,
where `G` is the gradient. In their eigenbases the gradient's entries are nearly uncorrelated, so
Adam's scaling of each entry separately comes close to a second-order step. Each step:

    1. clips the gradient, and updates the covariances
    2. rotates the gradient into the eigenbases
    3. computes Adam's update there
    4. rotates the update back, and applies it with weight decay

Every few steps the eigenbases are updated. With no rotation, it is exactly AdamW.

The noise of the last few steps costs a network some strength. So the optimiser also keeps a moving
average of the weights (Polyak averaging), and that is the network that plays and is saved.

Library implementations loop over the matrices. Ours are so small that those calls would cost more
than the network does. So here all the weights form one vector, and matrices of the same shape are
processed as one batch.
"""

import contextlib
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
# The eigenbases are updated after each of this many first steps, and from then on at this interval.
_REFRESH_STEPS = 20
# A side of a matrix that is longer than this is not rotated, since the cost grows with its square.
_LONGEST_SIDE = 256
_WORTH_A_THREAD = 50_000  # the fewest weights that are worth giving to a thread
# The moving average spans this share of the steps so far, or at most this many steps.
_AVERAGED_SHARE, _MOST_AVERAGED = 1 / 32, 200
_NEGLIGIBLE = 1e-30  # smaller numbers are set to 0, before they become denormal and slow


class _Matrices:
    """The optimiser's state for weight matrices of one shape, as `[count, rows, columns]`.

    Each side that is no longer than `_LONGEST_SIDE` has a covariance and an eigenbasis.
    """

    def __init__(
        self,
        gradient: Tensor,
        momentum: Tensor,
        variance: Tensor,
        bases: dict[int, Tensor],
        covariances: dict[int, Tensor],
    ) -> None:
        self.gradient, self.momentum, self.variance = gradient, momentum, variance
        self.bases, self.covariances = bases, covariances  # by axis: 1 for rows, 2 for columns
        # These views are made once, since even making a view costs a call into torch.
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
        """Split these matrices into views that are each just large enough to be worth a thread."""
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
        """Rotate `matrices` into the eigenbases, or with `back` out of them, in place."""
        left = (self.bases if back else self._inverse_bases).get(1)
        right = (self._inverse_bases if back else self.bases).get(2)
        rotated = matrices.clone() if left is None else torch.bmm(left, matrices)
        if right is None:
            matrices.copy_(rotated)
        else:
            torch.bmm(rotated, right, out=matrices)

    def observe(self, beta: float) -> None:
        """Update the covariances with the gradient, and then rotate it into the eigenbases."""
        gradient, transposed = self.gradient, self._transposed_gradient
        for axis, covariance in self.covariances.items():
            factors = (gradient, transposed) if axis == 1 else (transposed, gradient)
            covariance.baddbmm_(*factors, beta=beta, alpha=1 - beta)
        self.rotate(gradient)

    def refresh(self) -> None:
        """Update the eigenbases, by one step of power iteration and a QR decomposition.

        Adam's averages are held in the eigenbases, so they must change too: the momentum is rotated
        into the new bases, and the variance is reordered as the eigenvectors are.
        """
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
    """SOAP or AdamW, as `kind` says. A step calls `prepare`, `update` and then `finish`.

    Each parameter becomes a view of one vector, `weights`. `order` lists the parameters' indices as
    they are stored there, which puts matrices of the same shape next to each other.
    """

    def __init__(self, parameters: Iterable[Tensor], kind: str, weight_decay: float) -> None:
        self._parameters = list(parameters)
        self._betas, self._weight_decay = _BETAS[kind], weight_decay
        size, device = sum(x.numel() for x in self._parameters), self._parameters[0].device
        self.weights = torch.zeros(size, device=device)
        # `gradient` is overwritten during a step, at the end of which it holds the update.
        self.gradient, self.momentum, self.variance = torch.zeros(3, size, device=device)

        def matrix_shape(index: int) -> tuple[int, ...]:
            """The shape in which a parameter is rotated, or `()` if it is not, as for a vector.

            A convolution's weights are flattened to `[outputs, inputs]`.
            """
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
        self._average = self.weights.clone()

        # Numbers that change at each step are tensors on the device, so a CUDA graph can read them.
        self._epsilon, self._decay, self._step_size = torch.zeros(3, device=device)
        # On a CPU the update is split into parts, which threads work on in parallel.
        self._is_shared = device.type == "cpu"
        self._parts = (
            [x for y in self._groups for x in y.parts()] if self._is_shared else self._groups
        )
        # The weights that are not rotated come first in the vector.
        unrotated = size - sum(group.gradient.numel() for group in self._groups)
        length = _WORTH_A_THREAD if self._is_shared else size
        pieces = (
            x[:unrotated].split(length) for x in (self.gradient, self.momentum, self.variance)
        )
        self._updates = [functools.partial(self._update_matrices, x) for x in reversed(self._parts)]
        self._updates += [functools.partial(self._adam, *x) for x in zip(*pieces, strict=True)]

    def prepare(self, number: int, rate: float) -> None:
        """Set the learning rate and Adam's bias correction for step `number`, counted from 1."""
        beta1, beta2 = self._betas
        unbiasing = math.sqrt(1 - beta2**number)
        self._epsilon.fill_(_EPSILON * unbiasing)
        self._decay.fill_(1 - rate * self._weight_decay)
        self._step_size.fill_(rate * unbiasing / (1 - beta1**number))

    def update(self, raw_gradient: Tensor, max_norm: float) -> None:
        """Clip the gradient to `max_norm`, and update the weights. Nothing is read from a GPU."""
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

    def finish(self, number: int) -> None:
        """After step `number`, update the moving average and, if that is due, the eigenbases."""
        self._average.lerp_(self.weights, 1 / min(1 + _AVERAGED_SHARE * number, _MOST_AVERAGED))
        if number < _REFRESH_STEPS or number % _REFRESH_STEPS == 0:
            threads.share(_Matrices.refresh, self._parts)

    @contextlib.contextmanager
    def averaged(self) -> Iterator[None]:
        """Within this block, the parameters hold their moving average."""
        latest = self.weights.clone()
        self.weights.copy_(self._average)
        try:
            yield
        finally:
            self.weights.copy_(latest)

    @functools.cached_property
    def _tensors(self) -> dict[str, Tensor]:
        """The state to save, by name. Adam's averages have the names that torch gives them."""
        named = {"latest_weights": self.weights}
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
        """Call it while the parameters hold the moving average that was saved with `saved`."""
        self._average.copy_(self.weights)
        for name, x in self._tensors.items():
            if name in saved:  # a run that has taken no step has saved nothing
                x.copy_(torch.tensor(saved[name]).view(x.shape))
