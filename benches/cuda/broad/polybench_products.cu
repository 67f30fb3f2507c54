// PolyBench's products of matrices. cuBLAS fuses, so it is a peer only under fast math.
#include <cublas_v2.h>

#include "blas.cuh"
#include "direct.cuh"
#include "tiles.cuh"

template <class Work> static void offer_fused(Call& call, Work work) {
#ifdef FAST_MATH
  offer_cublas(call, work);
#endif
}

struct Scaled : Product<double> {
  double alpha, beta;

  __host__ __device__ Scaled(double alpha, double beta) : alpha(alpha), beta(beta) {}
  __device__ double finish(double sum, const double* old) const { return beta == 0 ? alpha * sum : alpha * sum + beta * *old; }
};

// `c = alpha a b + beta c`, where `c` is `m` by `n`.
struct Gemm {
  const double *a, *b;
  double* c;
  int m, n, p;
  double alpha = 1, beta = 0;
};

__global__ void gemm(Gemm g) {
  const int i = down(), j = across();
  if (i >= g.m || j >= g.n) return;
  double sum = 0;
  for (int k = 0; k < g.p; k++) sum += g.a[i * g.p + k] * g.b[k * g.n + j];
  g.c[i * g.n + j] = Scaled(g.alpha, g.beta).finish(sum, &g.c[i * g.n + j]);
}

static cublasStatus_t by_cublas(cublasHandle_t handle, const Gemm& g) {
  return cublasDgemm(handle, AS_IS, AS_IS, g.n, g.m, g.p, &g.alpha, g.b, g.n, g.a, g.p, &g.beta, g.c, g.n);
}

static void offer_gemms(Call& call, std::initializer_list<Gemm> products) {
  call.offer("direct", [&] {
    for (const Gemm& g : products) for_grid(call, g.m, g.n, gemm, g);
  });
  offer_tiles(call, [&](auto cells) {
    for (const Gemm& g : products) multiply<cells.value>(call, AlongK<double>{g.a, g.p}, AcrossK<double>{g.b, g.n}, g.c, {g.m, g.n, g.p}, Scaled(g.alpha, g.beta));
  });
  offer_fused(call, [&](auto handle) {
    for (const Gemm& g : products) require(by_cublas(handle, g));
    return CUBLAS_STATUS_SUCCESS;
  });
}

PEER(gemm) {
  const int m = call.size(0), n = call.size(1), p = call.size(2);
  offer_gemms(call, {{call.in<double>(0), call.in<double>(1), call.out<double>(), m, n, p, ALPHA, BETA}});
}

PEER(2mm) {
  const int m = call.size(0), n = call.size(1), p = call.size(2), q = call.size(3);
  Scratch<double> t(m * n);
  offer_gemms(call, {{call.in<double>(0), call.in<double>(1), t.data, m, n, p, ALPHA}, {t.data, call.in<double>(2), call.out<double>(), m, q, n, 1, BETA}});
}

PEER(3mm) {
  const int m = call.size(0), n = call.size(1), p = call.size(2), q = call.size(3), r = call.size(4);
  Scratch<double> e(m * n), f(n * q);
  offer_gemms(call, {{call.in<double>(0), call.in<double>(1), e.data, m, n, p}, {call.in<double>(2), call.in<double>(3), f.data, n, q, r}, {e.data, f.data, call.out<double>(), m, q, n}});
}

PEER(doitgen) {
  const int rows = call.size(0) * call.size(1), n = call.size(2);
  Scratch<double> sums(rows * n);
  const Gemm g{call.out<double>(), call.in<double>(0), sums.data, rows, n, n};
  call.offer("direct", [&] {
    for_grid(call, rows, n, gemm, g);
    copy(call, call.out<double>(), sums.data, rows * n);
  });
  offer_fused(call, [&](auto handle) {
    const cublasStatus_t status = by_cublas(handle, g);
    copy(call, call.out<double>(), sums.data, rows * n);
    return status;
  });
}

__global__ void syrk(In a, Out c, int n, int m) {
  const int i = down(), j = across();
  if (i >= n || j > i) return;
  double sum = 0;
  for (int k = 0; k < m; k++) sum += a[i * m + k] * a[j * m + k];
  c[i * n + j] = BETA * c[i * n + j] + ALPHA * sum;
}

PEER(syrk) {
  const int n = call.size(0), m = call.size(1);
  const AlongK<double> a{call.in<double>(0), m};
  call.offer("direct", [&] { for_grid(call, n, n, syrk, a.data, call.out<double>(), n, m); });
  offer_product<double>(call, a, a, {n, n, m, true}, Scaled(ALPHA, BETA));
  offer_fused(call, [&](auto handle) { return cublasDsyrk(handle, CUBLAS_FILL_MODE_UPPER, TRANSPOSED, n, m, &ALPHA, a.data, m, &BETA, call.out<double>(), n); });
}

__global__ void syr2k(In a, In b, Out c, int n, int m) {
  const int i = down(), j = across();
  if (i >= n || j > i) return;
  double sum = 0;
  for (int k = 0; k < m; k++) sum += a[i * m + k] * b[j * m + k] + b[i * m + k] * a[j * m + k];
  c[i * n + j] = BETA * c[i * n + j] + ALPHA * sum;
}

PEER(syr2k) {
  const int n = call.size(0), m = call.size(1);
  const AlongK<double> a{call.in<double>(0), m}, b{call.in<double>(1), m};
  call.offer("direct", [&] { for_grid(call, n, n, syr2k, a.data, b.data, call.out<double>(), n, m); });
  offer_tiles(call, [&](auto cells) {
    multiply<cells.value>(call, a, b, call.out<double>(), {n, n, m, true}, Scaled(ALPHA, BETA));
    multiply<cells.value>(call, b, a, call.out<double>(), {n, n, m, true}, Scaled(ALPHA, 1));
  });
  offer_fused(call, [&](auto handle) { return cublasDsyr2k(handle, CUBLAS_FILL_MODE_UPPER, TRANSPOSED, n, m, &ALPHA, a.data, m, b.data, m, &BETA, call.out<double>(), n); });
}

__global__ void symm(In a, In b, Out c, int m, int n) {
  const int i = down(), j = across();
  if (i >= m || j >= n) return;
  double sum = 0;
  for (int k = 0; k <= i; k++) sum += a[i * m + k] * b[k * n + j];
  for (int k = i + 1; k < m; k++) sum += a[k * m + i] * b[k * n + j];
  c[i * n + j] = BETA * c[i * n + j] + ALPHA * sum;
}

PEER(symm) {
  const int m = call.size(0), n = call.size(1);
  const double *a = call.in<double>(0), *b = call.in<double>(1);
  call.offer("direct", [&] { for_grid(call, m, n, symm, a, b, call.out<double>(), m, n); });
  offer_fused(call, [&](auto handle) { return cublasDsymm(handle, CUBLAS_SIDE_RIGHT, CUBLAS_FILL_MODE_UPPER, n, m, &ALPHA, a, m, b, n, &BETA, call.out<double>(), n); });
}

__global__ void trmm_row(In a, Out b, int i, int m, int n) {
  const int j = across();
  if (j >= n) return;
  double sum = b[i * n + j];
  for (int k = i + 1; k < m; k++) sum += a[k * m + i] * b[k * n + j];
  b[i * n + j] = ALPHA * sum;
}

// With a copy of `b`, all rows are independent.
__global__ void trmm_from_copy(In a, In old, Out b, int m, int n) {
  const int i = down(), j = across();
  if (i >= m || j >= n) return;
  double sum = old[i * n + j];
  for (int k = i + 1; k < m; k++) sum += a[k * m + i] * old[k * n + j];
  b[i * n + j] = ALPHA * sum;
}

PEER(trmm) {
  const int m = call.size(0), n = call.size(1);
  const double* a = call.in<double>(0);
  double* b = call.out<double>();
  Scratch<double> old(m * n);
  call.offer("direct", [&] {
    for (int i = 0; i < m; i++) for_line(call, n, trmm_row, a, b, i, m, n);
  });
  call.offer("CUDA", [&] {
    copy(call, old.data, b, m * n);
    for_grid(call, m, n, trmm_from_copy, a, old.data, b, m, n);
  });
  offer_fused(call, [&](auto handle) { return cublasDtrmm(handle, CUBLAS_SIDE_RIGHT, CUBLAS_FILL_MODE_UPPER, TRANSPOSED, CUBLAS_DIAG_UNIT, n, m, &ALPHA, a, m, b, n, b, n); });
}

// Each variable's mean, and what its deviations are divided by.
__global__ void describe(In data, Out means, Out norms, int n, int m, bool normalise) {
  const int j = across();
  if (j >= m) return;
  double sum = 0, squares = 0;
  for (int i = 0; i < n; i++) sum += data[i * m + j];
  const double mean = sum / n;
  if (normalise)
    for (int i = 0; i < n; i++) squares += (data[i * m + j] - mean) * (data[i * m + j] - mean);
  means[j] = mean;
  norms[j] = sqrt(normalise ? squares : n - 1);
}

__global__ void centre(In data, In means, In norms, Out centred, int n, int m) {
  const int i = down(), j = across();
  if (i < n && j < m) centred[i * m + j] = (data[i * m + j] - means[j]) / norms[j];
}

__global__ void pair_sums(In centred, Out out, int n, int m) {
  const int i = down(), j = across();
  if (j >= m || j < i) return;
  double sum = 0;
  for (int k = 0; k < n; k++) sum += centred[k * m + i] * centred[k * m + j];
  out[i * m + j] = out[j * m + i] = sum;
}

__global__ void mirror_lower(Out out, int m) {
  const int i = down(), j = across();
  if (j < m && j > i) out[i * m + j] = out[j * m + i];
}

static void offer_statistics(Call& call, bool normalise) {
  const int n = call.size(0), m = call.size(1);
  Scratch<double> means(m), norms(m), centred(n * m);
  double* out = call.out<double>();
  auto prepare = [&] {
    for_line(call, m, describe, call.in<double>(0), means.data, norms.data, n, m, normalise);
    for_grid(call, n, m, centre, call.in<double>(0), means.data, norms.data, centred.data, n, m);
  };
  call.offer("direct", [&] {
    prepare();
    for_grid(call, m, m, pair_sums, centred.data, out, n, m);
  });
  offer_tiles(call, [&](auto cells) {
    prepare();
    const AcrossK<double> variables{centred.data, m};
    multiply<cells.value>(call, variables, variables, out, {m, m, n, true});
    for_grid(call, m, m, mirror_lower, out, m);
  });
  offer_fused(call, [&](auto handle) {
    prepare();
    const cublasStatus_t status = cublasDsyrk(handle, CUBLAS_FILL_MODE_UPPER, AS_IS, m, n, &ONE<double>, centred.data, m, &ZERO<double>, out, m);
    for_grid(call, m, m, mirror_lower, out, m);
    return status;
  });
}

PEER(covariance) { offer_statistics(call, false); }

PEER(correlation) { offer_statistics(call, true); }
