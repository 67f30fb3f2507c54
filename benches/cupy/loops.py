"""The benchmark's loops as CuPy's array expressions, fused where CuPy can fuse them."""

from typing import Any

import cupy as cp

Array = Any


def add(a: Array, b: Array, c: Array) -> Array:
    return cp.add(a, b, out=c)


@cp.fuse()
def triad(a: Array, b: Array, scale: Array) -> Array:
    return a + scale * b


@cp.fuse()
def blend(a: Array, b: Array) -> Array:
    return a * b + cp.sqrt(a * a + b * b)


@cp.fuse()
def mean_of_four(to: Array, a: Array, b: Array, c: Array, d: Array) -> None:
    to[...] = 0.25 * (a + b + c + d)


def stencil2d(u: Array, to: Array) -> Array:
    mean_of_four(to[1:-1, 1:-1], u[:-2, 1:-1], u[2:, 1:-1], u[1:-1, :-2], u[1:-1, 2:])
    return to


@cp.fuse()
def mean_of_seven(to: Array, *cells: Array) -> None:
    to[...] = (1 / 7) * sum(cells[1:], cells[0])


def stencil3d(u: Array, to: Array) -> Array:
    low, mid, high = slice(-2), slice(1, -1), slice(2, None)
    far = u[low, mid, mid], u[high, mid, mid], u[mid, low, mid], u[mid, high, mid]
    mean_of_seven(to[mid, mid, mid], *far, u[mid, mid, low], u[mid, mid, high], u[mid, mid, mid])
    return to


def transpose(u: Array) -> Array:
    return cp.ascontiguousarray(u.T)


def total(a: Array) -> Array:
    return a.sum(keepdims=True).get()


def dot(a: Array, b: Array) -> Array:
    return cp.dot(a, b).get()


def scan(a: Array) -> Array:
    return cp.cumsum(a)


def histogram(a: Array) -> Array:
    return cp.histogram(a, bins=256, range=(-1, 1))[0]


def product(matrix: Array, x: Array) -> Array:
    return matrix @ x


@cp.fuse()
def transform(v: Array, scale: Array) -> Array:
    for _ in range(100):
        v = cp.sin(v) * scale + cp.cos(v)
    return v


def nbody(bodies: Array, softening: float) -> Array:
    # All pairs at once would not fit.
    pulls = cp.empty((3, len(bodies)), bodies.dtype)
    x, y, z, mass = transpose(bodies)
    for first in range(0, len(bodies), 1024):
        own = slice(first, first + 1024)
        dx, dy, dz = x - x[own, None], y - y[own, None], z - z[own, None]
        square = dx * dx + dy * dy + dz * dz + softening
        pull = mass / (square * cp.sqrt(square))
        pulls[:, own] = cp.stack([(d * pull).sum(axis=1) for d in (dx, dy, dz)])
    return pulls.T
