// PolyBench's factorisations and solvers. A statement between parallel loops is a kernel of one thread.
#include <cublas_v2.h>

#include "blas.cuh"
#include "direct.cuh"

__global__ void take_root(Out cell) { *cell = sqrt(*cell); }

// Divides column `k` by `*by`, from row `first` to before row `last`.
__global__ void divide_column(Out a, const double* by, int k, int first, int last, int n) {
  const int i = first + across();
  if (i < last) a[i * n + k] /= *by;
}

__global__ void cholesky_update(Out a, int k, int n) {
  const int i = k + 1 + down(), j = k + 1 + across();
  if (i < n && j <= i) a[i * n + j] -= a[i * n + k] * a[j * n + k];
}

PEER(cholesky) {
  const int n = call.size(0);
  double* a = call.out<double>();
  call.offer("direct", [&] {
    for (int k = 0; k < n; k++) {
      call.launch(take_root, 1, 1, a + k * n + k);
      for_line(call, n - k - 1, divide_column, a, a + k * n + k, k, k + 1, n, n);
      for_grid(call, n - k - 1, n - k - 1, cholesky_update, a, k, n);
    }
  });
}

__global__ void lu_update(Out a, int k, int n) {
  const int i = k + 1 + down(), j = k + 1 + across();
  if (i < n && j < n) a[i * n + j] -= a[i * n + k] * a[k * n + j];
}

PEER(lu) {
  const int n = call.size(0);
  double* a = call.out<double>();
  call.offer("direct", [&] {
    for (int k = 0; k < n; k++) {
      for_line(call, n - k - 1, divide_column, a, a + k * n + k, k, k + 1, n, n);
      for_grid(call, n - k - 1, n - k - 1, lu_update, a, k, n);
    }
  });
}

__global__ void column_norm(In a, Out norm, int k, int m, int n) {
  const double square = block_sum(m, [&](int i) { return a[i * n + k] * a[i * n + k]; });
  if (threadIdx.x == 0) *norm = sqrt(square);
}

__global__ void project(In a, Out r, int k, int m, int n) {
  const int j = k + 1 + across();
  if (j >= n) return;
  double sum = 0;
  for (int i = 0; i < m; i++) sum += a[i * n + k] * a[i * n + j];
  r[k * n + j] = sum;
}

__global__ void remove_projection(Out a, In r, int k, int m, int n) {
  const int i = down(), j = k + 1 + across();
  if (i < m && j < n) a[i * n + j] -= a[i * n + k] * r[k * n + j];
}

PEER(gramschmidt) {
  const int m = call.size(0), n = call.size(1);
  double *a = call.out<double>(), *r = a + m * n;
  auto steps = [&](auto find_projections) {
    for (int k = 0; k < n; k++) {
      call.launch(column_norm, 1, 1024, a, r + k * n + k, k, m, n);
      for_line(call, m, divide_column, a, r + k * n + k, k, 0, m, n);
      find_projections(k);
      for_grid(call, m, n - k - 1, remove_projection, a, r, k, m, n);
    }
  };
  call.offer("direct", [&] { steps([&](int k) { for_line(call, n - k - 1, project, a, r, k, m, n); }); });
  offer_cublas(call, [&](auto handle) {
    steps([&](int k) { require(cublasDgemv(handle, AS_IS, n - k - 1, m, &ONE<double>, a + k + 1, n, a + k, n, &ZERO<double>, r + k * n + k + 1, 1)); });
    return CUBLAS_STATUS_SUCCESS;
  });
}

__global__ void divide(Out cell, In by) { *cell /= *by; }

// Takes `x[j]` out of the equations from `first` to before `last`.
__global__ void substitute(In a, Out x, int j, int first, int last, int n) {
  const int i = first + across();
  if (i < last) x[i] -= a[i * n + j] * x[j];
}

PEER(trisolv) {
  const int n = call.size(0);
  const double* l = call.in<double>(0);
  double* x = call.out<double>();
  call.offer("direct", [&] {
    copy(call, x, call.in<double>(1), n);
    for (int j = 0; j < n; j++) {
      call.launch(divide, 1, 1, x + j, l + j * n + j);
      for_line(call, n - j - 1, substitute, l, x, j, j + 1, n, n);
    }
  });
  offer_cublas(call, [&](auto handle) {
    copy(call, x, call.in<double>(1), n);
    return cublasDtrsv(handle, CUBLAS_FILL_MODE_UPPER, TRANSPOSED, CUBLAS_DIAG_NON_UNIT, n, l, n, x, 1);
  });
}

__global__ void doolittle_row(Out a, int k, int n) {
  const int j = k + across();
  if (j >= n) return;
  double rest = a[k * n + j];
  for (int s = 0; s < k; s++) rest -= a[k * n + s] * a[s * n + j];
  a[k * n + j] = rest;
}

__global__ void doolittle_column(Out a, int k, int n) {
  const int i = k + 1 + across();
  if (i >= n) return;
  double rest = a[i * n + k];
  for (int s = 0; s < k; s++) rest -= a[i * n + s] * a[s * n + k];
  a[i * n + k] = rest / a[k * n + k];
}

PEER(ludcmp) {
  const int n = call.size(0);
  Scratch<double> factors(n * n);
  double *a = factors.data, *x = call.out<double>();
  call.offer("direct", [&] {
    copy(call, a, call.in<double>(0), n * n);
    copy(call, x, call.in<double>(1), n);
    for (int k = 0; k < n; k++) {
      for_line(call, n - k, doolittle_row, a, k, n);
      for_line(call, n - k - 1, doolittle_column, a, k, n);
    }
    for (int j = 0; j < n; j++) for_line(call, n - j - 1, substitute, a, x, j, j + 1, n, n);
    for (int j = n - 1; j >= 0; j--) {
      call.launch(divide, 1, 1, x + j, a + j * n + j);
      for_line(call, j, substitute, a, x, j, 0, j, n);
    }
  });
}

// The last step's `alpha` is `y[k - 1]`, and this one's becomes `y[k]`.
__global__ void reflection(In r, Out y, Out beta, int k) {
  const double sum = block_sum(k, [&](int i) { return r[k - 1 - i] * y[i]; });
  if (threadIdx.x != 0) return;
  *beta = k == 0 ? 1 : *beta * (1 - y[k - 1] * y[k - 1]);
  y[k] = -(r[k] + sum) / *beta;
}

__global__ void reflect(In y, Out z, int k) {
  if (const int i = across(); i < k) z[i] = y[i] + y[k] * y[k - 1 - i];
}

__global__ void copy_back(In z, Out y, int k) {
  if (const int i = across(); i < k) y[i] = z[i];
}

PEER(durbin) {
  const int n = call.size(0);
  Scratch<double> z(n), beta(1);
  double* y = call.out<double>();
  call.offer("direct", [&] {
    for (int k = 0; k < n; k++) {
      call.launch(reflection, 1, 1024, call.in<double>(0), y, beta.data, k);
      for_line(call, k, reflect, y, z.data, k);
      for_line(call, k, copy_back, z.data, y, k);
    }
  });
}
