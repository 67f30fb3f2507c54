"""Times the loops at the benchmark's sizes, checks samples of their results, and prints JSON.

With any argument, it rehearses at small sizes.
"""

import json
import math
import random
import statistics
import sys
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import cupy as cp
import cupyx.scipy.sparse

import loops
from loops import Array

SAMPLES = 5
PROBES = 20
SOFTENING = 1 / 64


@dataclass
class Case:
    name: str
    shape: tuple[int, ...]
    call: Callable[[], Array]
    # The element at an index of the flattened result, computed another way.
    expected: Callable[[int], float]
    tolerance: float = 1e-6


def bits(seed: int, count: int) -> Array:
    """As in `compare/data.rs`."""
    word = cp.uint64
    z = (cp.arange(count, dtype=word) + word(seed << 40)) * word(0x9E3779B97F4A7C15)
    z = (z ^ (z >> word(30))) * word(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> word(27))) * word(0x94D049BB133111EB)
    return (z >> word(32)).astype(cp.int64)


def exact_dot(a: Array, b: Array) -> float:
    return float((a.astype(cp.float64) * b).sum())


def stencil_case(name: str, stencil: Callable[[Array, Array], Array], grid: Array) -> Case:
    to, flat = cp.full_like(grid, 7), grid.ravel()
    strides = [stride // grid.itemsize for stride in grid.strides]

    def expected(at: int) -> float:
        axes = zip(strides, grid.shape, strict=True)
        if any(at // step % side in (0, side - 1) for step, side in axes):
            return 7
        places = [at + sign * step for step in strides for sign in (-1, 1)] + [at] * (grid.ndim - 2)
        return statistics.mean(float(flat[place]) for place in places)

    return Case(name, grid.shape, lambda: stencil(grid, to), expected)


def sparse_case(rows: int, a: Array, b: Array) -> Case:
    starts = cp.concatenate([cp.zeros(1, cp.int64), cp.cumsum(16 + bits(1, rows) % 33)])
    count, x = int(starts[-1]), b[: rows + 48 * 16]
    k = cp.arange(count)
    row = cp.searchsorted(starts, k, side="right") - 1
    columns = (row + (k - starts[row]) * 16 + bits(2, count) % 16).astype(cp.int32)
    parts = a[:count], columns, starts.astype(cp.int32)
    matrix = cupyx.scipy.sparse.csr_matrix(parts, shape=(rows, len(x)))

    def expected(i: int) -> float:
        span = slice(int(starts[i]), int(starts[i + 1]))
        return exact_dot(a[span], x[columns[span]])

    return Case("spmv", (count,), lambda: loops.product(matrix, x), expected, 1e-4)


def transform_case(values: Array) -> Case:
    def expected(i: int) -> float:
        v = float(values[i])
        for _ in range(100):
            v = math.sin(v) * 1.5 + math.cos(v)
        return v

    scale = cp.float32(1.5)
    return Case("transform", values.shape, lambda: loops.transform(values, scale), expected, 1e-4)


def nbody_case(bodies: Array) -> Case:
    def expected(i: int) -> float:
        apart = bodies[:, :3].astype(cp.float64) - bodies[i // 3, :3]
        return exact_dot(
            apart[:, i % 3], bodies[:, 3] * ((apart**2).sum(axis=1) + SOFTENING) ** -1.5
        )

    count = len(bodies)
    return Case("nbody", (count,), lambda: loops.nbody(bodies, SOFTENING), expected, 1e-5 * count)


def cases(power: int, values: int, bodies: int) -> Iterator[Case]:
    n, side = 1 << power, 1 << power // 2
    a, b = (((bits(seed, n) >> 8) / (1 << 23) - 1).astype(cp.float32) for seed in (1, 2))
    c, grid, scale = cp.full_like(a, math.nan), a.reshape(side, side), cp.float32(0.4)
    x, rounding = b[:side], 1e-4 * math.sqrt(n)

    def zipped(
        name: str, call: Callable[[], Array], formula: Callable[[float, float], float]
    ) -> Case:
        return Case(name, (n,), call, lambda i: formula(float(a[i]), float(b[i])))

    def prefix(i: int) -> float:
        return float(a[: i + 1].sum(dtype=cp.float64))

    def bin_count(i: int) -> float:
        return float(((a >= i / 128 - 1) & (a < (i + 1) / 128 - 1)).sum())

    yield zipped("add", lambda: loops.add(a, b, c), lambda a, b: a + b)
    yield zipped("triad", lambda: loops.triad(a, b, scale), lambda a, b: a + 0.4 * b)
    yield zipped("blend", lambda: loops.blend(a, b), lambda a, b: a * b + math.hypot(a, b))
    yield stencil_case("stencil2d", loops.stencil2d, grid)
    yield stencil_case(
        "stencil3d", loops.stencil3d, a.reshape([1 << (power + k) // 3 for k in range(3)])
    )
    yield Case(
        "transpose",
        grid.shape,
        lambda: loops.transpose(grid),
        lambda i: float(grid[i % side, i // side]),
    )
    yield Case("sum", (n,), lambda: loops.total(a), lambda _: prefix(n - 1), rounding)
    yield Case("dot", (n,), lambda: loops.dot(a, b), lambda _: exact_dot(a, b), rounding)
    yield Case("scan", (n,), lambda: loops.scan(a), prefix, rounding)
    yield Case("histogram", (n,), lambda: loops.histogram(a), bin_count)
    yield Case(
        "matvec", grid.shape, lambda: loops.product(grid, x), lambda i: exact_dot(grid[i], x), 2e-3
    )
    yield sparse_case(n // 64, a, b)
    yield transform_case(a[:values])
    yield nbody_case(a[: 4 * bodies].reshape(bodies, 4))


def measure(case: Case) -> float:
    """Checks one call, and returns the median time of more, taken as the benchmark takes it."""
    result = case.call().ravel()
    for i in random.sample(range(result.size), min(PROBES, result.size)):
        if not abs(float(result[i]) - case.expected(i)) <= case.tolerance:
            raise ArithmeticError(f"element {i} of {case.name} is {result[i]}")

    def sample(calls: int) -> float:
        before, after = cp.cuda.Event(), cp.cuda.Event()
        if calls > 1:
            case.call()
        before.record()
        for _ in range(calls):
            case.call()
        after.record()
        after.synchronize()
        return float(cp.cuda.get_elapsed_time(before, after)) / 1e3 / calls

    calls = 1 if sample(1) > 0.01 else 8
    return statistics.median(sample(calls) for _ in range(SAMPLES))


def main() -> bool:
    """Returns whether a case failed."""
    rows, has_failed = {}, False
    for case in cases(16, 1 << 10, 1 << 11) if sys.argv[1:] else cases(28, 1 << 20, 1 << 16):
        try:
            size = " x ".join(map(str, case.shape)) + " f32"
            rows[case.name] = {"median_seconds": measure(case), "size": size}
        except Exception:  # One loop's failure leaves the others to run.
            traceback.print_exc()
            has_failed = True
    print(json.dumps(rows, indent=2))
    return has_failed


if __name__ == "__main__":
    sys.exit(main())
