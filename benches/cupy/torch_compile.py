"""Times `torch.compile` on those of the broad benchmark's workloads that are a few tensor calls.

Each result is checked against the same function without `torch.compile`. Times are in ms.
"""

import statistics
from collections.abc import Callable, Iterator

import torch
from torch import Tensor

CALLS = 20
SAMPLES = 9

Case = tuple[str, Callable[..., Tensor], list[Tensor]]


def uniform(*shape: int) -> Tensor:
    return torch.rand(shape, device="cuda") * 2 - 1


def layer_norm(x: Tensor, gain: Tensor, bias: Tensor) -> Tensor:
    return torch.nn.functional.layer_norm(x, gain.shape, gain, bias)


def distances(a: Tensor, b: Tensor) -> Tensor:
    return ((a[:, None, :] - b[None, :, :]) ** 2).sum(dim=2).sqrt()


def cases() -> Iterator[Case]:
    rows = uniform(65_536, 1024)
    yield "softmax", lambda x: x.softmax(dim=1), [4 * rows]
    yield "layer_norm", layer_norm, [rows, uniform(1024), uniform(1024)]
    yield "row_scan", lambda x: x.cumsum(dim=1), [rows]
    yield "row_argmax", lambda x: x.argmax(dim=1), [uniform(65_536, 1000)]
    yield "column_sums", lambda x: x.sum(dim=0), [uniform(32_768, 4096)]
    matrix = uniform(16_384, 8192)
    yield "matvec", lambda a, x: (a * x).sum(dim=1), [matrix, uniform(8192)]
    yield "vecmat", lambda a, x: (a * x).sum(dim=0), [matrix, uniform(16_384, 1)]
    yield "batched", torch.bmm, [uniform(131_072, 16, 16), uniform(131_072, 16, 16)]
    yield "distances", distances, [uniform(8192, 64), uniform(8192, 64)]


def measure(function: Callable[..., Tensor], inputs: list[Tensor]) -> float:
    compiled = torch.compile(function, dynamic=False)
    torch.testing.assert_close(compiled(*inputs), function(*inputs), rtol=1e-3, atol=1e-2)

    def sample() -> float:
        before = torch.cuda.Event(enable_timing=True)
        after = torch.cuda.Event(enable_timing=True)
        compiled(*inputs)
        before.record()
        for _ in range(CALLS):
            compiled(*inputs)
        after.record()
        after.synchronize()
        return float(before.elapsed_time(after)) / CALLS

    return statistics.median(sample() for _ in range(SAMPLES))


if __name__ == "__main__":
    for name, function, inputs in cases():
        print(f"{name:12} {measure(function, inputs):.4f}", flush=True)
