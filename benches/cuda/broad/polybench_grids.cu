// PolyBench's stencils and sweeps.
#include <utility>

#include "direct.cuh"

// Two sweeps for each step, between the output and a copy of it.
template <class Sweep> static void offer_sweeps(Call& call, Sweep sweep) {
  Scratch<double> other(call.output.count);
  call.offer("direct", [&] {
    double *from = call.out<double>(), *to = other.data;
    copy(call, to, from, call.output.count);
    for (size_t k = 0; k < 2 * call.size(1); k++, std::swap(from, to)) sweep(from, to, int(call.size(0)));
  });
}

__global__ void jacobi_1d(In a, Out b, int n) {
  if (const int i = across(); i > 0 && i < n - 1) b[i] = (a[i - 1] + a[i] + a[i + 1]) / 3;
}

PEER(jacobi_1d) {
  offer_sweeps(call, [&](double* from, double* to, int n) { for_line(call, n, jacobi_1d, from, to, n); });
}

__device__ bool is_inside(int i, int j, int n) { return i > 0 && i < n - 1 && j > 0 && j < n - 1; }

__global__ void jacobi_2d(In a, Out b, int n) {
  const int at = down() * n + across();
  if (is_inside(down(), across(), n)) b[at] = 0.2 * (a[at] + a[at - 1] + a[at + 1] + a[at - n] + a[at + n]);
}

PEER(jacobi_2d) {
  offer_sweeps(call, [&](double* from, double* to, int n) { for_grid(call, n, n, jacobi_2d, from, to, n); });
}

__global__ void heat_3d(In a, Out b, int n) {
  if (!is_inside(down(), across(), n)) return;
  const int at = ((blockIdx.z + 1) * n + down()) * n + across();
  const double around = a[at - n * n] + a[at + n * n] + a[at - n] + a[at + n] + a[at - 1] + a[at + 1];
  b[at] = a[at] + 0.125 * (around - 6 * a[at]);
}

PEER(heat_3d) {
  offer_sweeps(call, [&](double* from, double* to, int n) { call.launch(heat_3d, dim3(blocks(n, 32), blocks(n, 8), n - 2), dim3(32, 8), from, to, n); });
}

__global__ void step_ey(Out ey, In hz, In source, int m, int n) {
  const int i = down(), j = across(), at = i * n + j;
  if (i < m && j < n) ey[at] = i == 0 ? *source : ey[at] - 0.5 * (hz[at] - hz[at - n]);
}

__global__ void step_ex(Out ex, In hz, int m, int n) {
  const int i = down(), j = across(), at = i * n + j;
  if (i < m && j > 0 && j < n) ex[at] -= 0.5 * (hz[at] - hz[at - 1]);
}

__global__ void step_hz(In ex, In ey, Out hz, int m, int n) {
  const int i = down(), j = across(), at = i * n + j;
  if (i < m - 1 && j < n - 1) hz[at] -= 0.7 * (ex[at + 1] - ex[at] + ey[at + n] - ey[at]);
}

PEER(fdtd_2d) {
  const int m = call.size(0), n = call.size(1), steps = call.size(2);
  double *ex = call.out<double>(), *ey = ex + m * n, *hz = ey + m * n;
  call.offer("direct", [&] {
    for (int t = 0; t < steps; t++) {
      for_grid(call, m, n, step_ey, ey, hz, call.in<double>(0) + t, m, n);
      for_grid(call, m, n, step_ex, ex, hz, m, n);
      for_grid(call, m, n, step_hz, ex, ey, hz, m, n);
    }
  });
}

// Row and column `k` keep their values, since no path is negative.
__global__ void relax(Out path, int k, int n) {
  const int i = down(), j = across();
  if (i < n && j < n) path[i * n + j] = fmin(path[i * n + j], path[i * n + k] + path[k * n + j]);
}

PEER(floyd_warshall) {
  const int n = call.size(0), via = call.size(1);
  call.offer("direct", [&] {
    for (int k = 0; k < via; k++) for_grid(call, n, n, relax, call.out<double>(), k, n);
  });
}

// A thread solves line `i`. In `from` and `to`, its cells lie `along` apart, and the lines `apart`.
__global__ void half_step(In from, Out __restrict__ to, Out __restrict__ p, Out __restrict__ q, int along, int apart, int n) {
  constexpr double R = 0.4;
  const int i = 1 + across();
  if (i >= n - 1) return;
  double ratio = 0, value = to[i * apart];
  for (int j = 1; j < n - 1; j++) {
    const int at = i * apart + j * along;
    const double right = R * (from[at - apart] + from[at + apart]) + (1 - 2 * R) * from[at], pivot = 1 + 2 * R - R * ratio;
    p[i * n + j] = ratio = R / pivot;
    q[i * n + j] = value = (right + R * value) / pivot;
  }
  value = to[i * apart + (n - 1) * along];
  for (int j = n - 2; j > 0; j--) to[i * apart + j * along] = value = p[i * n + j] * value + q[i * n + j];
}

PEER(adi) {
  const int n = call.size(0), steps = call.size(1);
  Scratch<double> v(n * n), p(n * n), q(n * n);
  double* u = call.out<double>();
  call.offer("direct", [&] {
    copy(call, v.data, u, n * n);
    for (int t = 0; t < steps; t++) {
      for_line(call, n - 2, half_step, u, v.data, p.data, q.data, n, 1, n);
      for_line(call, n - 2, half_step, v.data, u, p.data, q.data, 1, n, n);
    }
  });
}

constexpr double A1 = 0.07, A2 = -0.04, A3 = 0.066, A4 = -0.039, B1 = 1.5, B2 = -0.5625;

// A thread filters one of `lines` lines, as in `half_step`.
template <bool FORWARD> __global__ void filter(In x, Out __restrict__ y, int lines, int length, int along, int apart) {
  if (across() >= lines) return;
  double x1 = 0, x2 = 0, y1 = 0, y2 = 0;
  for (int step = 0; step < length; step++) {
    const int at = across() * apart + (FORWARD ? step : length - 1 - step) * along;
    const double y0 = (FORWARD ? A1 * x[at] + A2 * x1 : A3 * x1 + A4 * x2) + B1 * y1 + B2 * y2;
    y[at] = y0;
    x2 = x1, x1 = x[at], y2 = y1, y1 = y0;
  }
}

__global__ void add(In a, In b, Out sum, int count) {
  if (const int i = across(); i < count) sum[i] = a[i] + b[i];
}

PEER(deriche) {
  const int w = call.size(0), h = call.size(1);
  Scratch<double> forward(w * h), backward(w * h);
  auto pass = [&](const double* x, int lines, int length, int along, int apart) {
    for_line(call, lines, filter<true>, x, forward.data, lines, length, along, apart);
    for_line(call, lines, filter<false>, x, backward.data, lines, length, along, apart);
    for_line(call, w * h, add, forward.data, backward.data, call.out<double>(), w * h);
  };
  call.offer("direct", [&] {
    pass(call.in<double>(0), w, h, 1, h);
    pass(call.out<double>(), h, w, h, 1);
  });
}
