"""Replaying a function as a CUDA graph, which launches all of its kernels with one call.

A small network's kernels each take a GPU less time than Python needs to launch the next.
"""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

_WARM_UP_CALLS = 3  # in which the libraries make their plans and workspaces


def has_graphs(device: torch.device) -> bool:
    return device.type == "cuda"


class CudaGraph:
    """The function's tensors must have fixed shapes, and it must read nothing back to the CPU.

    Capturing calls it a few times, with whatever effects that has.
    """

    def __init__(
        self, function: Callable[..., Sequence[Tensor]], examples: Sequence[Tensor]
    ) -> None:
        self._inputs = [x.clone() for x in examples]
        # A stream of its own gives it a cuBLAS workspace of its own, so that graphs can overlap.
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            for _ in range(_WARM_UP_CALLS):
                function(*self._inputs)
        torch.cuda.current_stream().wait_stream(stream)
        self._graph = torch.cuda.CUDAGraph()
        # Other threads may go on using the GPU meanwhile.
        capture = torch.cuda.graph(self._graph, stream=stream, capture_error_mode="thread_local")
        with torch.cuda.stream(stream), capture:  # one that fails does not itself leave the stream
            self._outputs = function(*self._inputs)

    def __call__(self, *inputs: Tensor) -> Sequence[Tensor]:
        for captured, given in zip(self._inputs, inputs, strict=True):
            captured.copy_(given)
        self._graph.replay()
        return [x.clone() for x in self._outputs]
