"""Replaying a function as a CUDA graph, which launches all of its GPU kernels with one call.

A GPU finishes each kernel of a small network sooner than Python can launch the next, so without a
graph it would mostly be idle.
"""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

_WARM_UP_CALLS = 3  # before the capture, so that the CUDA libraries can initialise and allocate


def has_graphs(device: torch.device) -> bool:
    return device.type == "cuda"


class CudaGraph:
    """A function whose GPU work is captured once, and then replayed with new inputs.

    The function's tensors must have fixed shapes, and it must read nothing back to the CPU.
    Capturing calls it a few times with `examples`, so the caller must undo any side effects.
    """

    def __init__(
        self, function: Callable[..., Sequence[Tensor]], examples: Sequence[Tensor]
    ) -> None:
        self._inputs = [x.clone() for x in examples]
        # A separate stream has its own cuBLAS workspace, so several graphs can run at once.
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            for _ in range(_WARM_UP_CALLS):
                function(*self._inputs)
        torch.cuda.current_stream().wait_stream(stream)
        self._graph = torch.cuda.CUDAGraph()
        # "thread_local" lets other threads go on using the GPU during the capture.
        capture = torch.cuda.graph(self._graph, stream=stream, capture_error_mode="thread_local")
        # A capture that fails does not restore the current stream, so the outer context does.
        with torch.cuda.stream(stream), capture:
            self._outputs = function(*self._inputs)

    def __call__(self, *inputs: Tensor) -> Sequence[Tensor]:
        for captured, given in zip(self._inputs, inputs, strict=True):
            captured.copy_(given)
        self._graph.replay()
        return [x.clone() for x in self._outputs]
