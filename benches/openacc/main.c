// Times the loops at the benchmark's sizes, checks samples of their results, and prints JSON.
// With any argument, it only rehearses: at small sizes, and with no need for a GPU.
#include <openacc.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "loops.c"

enum { SAMPLES = 5, PROBES = 200 };

static float *a, *b, *c;
static long n;
static bool has_failed;

// As in `compare/data.rs`.
static uint32_t bits(uint64_t seed, uint64_t index) {
  uint64_t z = ((seed << 40) + index) * 0x9e3779b97f4a7c15;
  z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
  return (z ^ z >> 27) * 0x94d049bb133111eb >> 32;
}

static float uniform(uint64_t seed, uint64_t index) { return (bits(seed, index) >> 8) / 8388608.0 - 1; }

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + time.tv_nsec / 1e9;
}

static int by_value(const void* x, const void* y) { return (*(double*)x > *(double*)y) - (*(double*)x < *(double*)y); }

static void poison(void) {
  float* to = c;
  long count = n;
#pragma acc parallel loop present(to[:count])
  for (long i = 0; i < count; i++) to[i] = NAN;
}

static float fetched(long i) {
  acc_update_self(c + i, sizeof(float));
  return c[i];
}

static void print_row(const char* name, bool is_right, double* seconds, const long shape[3]) {
  static const char* separator = "";
  if (!is_right) {
    fprintf(stderr, "%s is wrong\n", name);
    has_failed = true;
    return;
  }
  qsort(seconds, SAMPLES, sizeof *seconds, by_value);
  printf("%s\n  \"%s\": {\"median_seconds\": %.9f, \"size\": \"%ld", separator, name, seconds[SAMPLES / 2], shape[0]);
  for (int axis = 1; axis < 3 && shape[axis]; axis++) printf(" x %ld", shape[axis]);
  printf(" f32\"}");
  separator = ",";
}

// Checks one call at random `i` below `outputs`, and then times more. Each waits for its kernel.
#define ROW(name, call, outputs, error, tolerance, ...)              \
  do {                                                               \
    bool is_right = true;                                            \
    double seconds[SAMPLES];                                         \
    call;                                                            \
    for (int probe = 0; probe < PROBES; probe++) {                   \
      __attribute__((unused)) long i = bits(9, probe) % (outputs);   \
      is_right &= fabs(error) <= (tolerance);                        \
    }                                                                \
    for (int sample = 0; sample < SAMPLES; sample++) {               \
      double start = now();                                          \
      call;                                                          \
      seconds[sample] = now() - start;                               \
    }                                                                \
    print_row(name, is_right, seconds, (long[3]){__VA_ARGS__});      \
    poison();                                                        \
  } while (0)

static double dot_of(const float* x, const float* y, const unsigned* places, long count) {
  double total = 0;
  for (long k = 0; k < count; k++) total += x[k] * (y ? y[places ? places[k] : k] : 1.0);
  return total;
}

// How far a cell is from the mean of its neighbours along the last `axes`, with itself if those are 3.
static double stencil_error(long at, int axes, const long* shape) {
  double total = axes == 3 ? a[at] : 0;
  for (long axis = axes - 1, stride = 1; axis >= 0; stride *= shape[axis--]) {
    long place = at / stride % shape[axis];
    if (place == 0 || place == shape[axis] - 1) return !isnan(fetched(at));
  }
  for (long axis = axes - 1, stride = 1; axis >= 0; stride *= shape[axis--]) total += a[at - stride] + a[at + stride];
  return fetched(at) - total / (axes == 3 ? 7 : 4);
}

static double transformed(double v) {
  for (int round = 0; round < 100; round++) v = sin(v) * 1.5 + cos(v);
  return v;
}

static double pull_on(long body, int axis, long count) {
  double total = 0;
  for (const float *other = a, *own = a + 4 * body; other < a + 4 * count; other += 4) {
    double square = 1.0 / 64;
    for (int k = 0; k < 3; k++) square += (other[k] - own[k]) * (other[k] - own[k]);
    total += other[3] * (other[axis] - own[axis]) / (square * sqrt(square));
  }
  return total;
}

static void sparse_row(long rows) {
  unsigned *starts = calloc(rows + 1, sizeof *starts), *columns = malloc(48 * rows * sizeof *columns);
  for (long row = 0; row < rows; row++) {
    starts[row + 1] = starts[row] + 16 + bits(1, row) % 33;
    for (unsigned k = starts[row]; k < starts[row + 1]; k++) columns[k] = row + (k - starts[row]) * 16 + bits(2, k) % 16;
  }
#pragma acc data copyin(starts[:rows + 1], columns[:starts[rows]])
  ROW("spmv", spmv(starts, columns, a, b, c, rows), rows, fetched(i) - dot_of(a + starts[i], b, columns + starts[i], starts[i + 1] - starts[i]), 1e-4, starts[rows]);
  free(starts), free(columns);
}

static void reduction_rows(void) {
  double exact_sum = dot_of(a, NULL, NULL, n), exact_dot = dot_of(a, b, NULL, n), tolerance = 1e-4 * sqrt(n);
  float total;
  unsigned bins[256] = {0}, expected[256] = {0};
  for (long i = 0; i < n; i++) expected[(int)((a[i] + 1) * 128)]++;
  ROW("sum", total = sum(a, n), 1, total - exact_sum, tolerance, n);
  ROW("dot", total = dot(a, b, n), 1, total - exact_dot, tolerance, n);
  ROW("histogram", histogram(a, bins, n), 256, (double)bins[i] - expected[i], 0, n);
}

int main(int count, char** arguments) {
  const bool rehearses = count > 1;
  if (!rehearses && acc_get_num_devices(acc_device_nvidia) == 0) return fprintf(stderr, "%s: there is no GPU\n", arguments[0]), 1;
  const int power = rehearses ? 16 : 28;
  const long side = 1L << power / 2, values = 1L << (rehearses ? 10 : 20), bodies = 1L << (rehearses ? 10 : 16);
  const long flat[] = {side, side}, deep[] = {1L << power / 3, 1L << (power + 1) / 3, 1L << (power + 2) / 3};
  n = 1L << power;
  a = malloc(n * sizeof *a), b = malloc(n * sizeof *b), c = malloc(n * sizeof *c);
  for (long i = 0; i < n; i++) a[i] = uniform(1, i), b[i] = uniform(2, i);

  printf("{");
#pragma acc data copyin(a[:n], b[:n]) create(c[:n])
  {
    poison();
    ROW("add", add(a, b, c, n), n, fetched(i) - (a[i] + b[i]), 0, n);
    ROW("triad", triad(a, b, c, n, 0.4f), n, fetched(i) - (a[i] + 0.4 * b[i]), 1e-6, n);
    ROW("blend", blend(a, b, c, n), n, fetched(i) - (a[i] * b[i] + hypot(a[i], b[i])), 1e-6, n);
    ROW("stencil2d", stencil2d(a, c, side, side), n, stencil_error(i, 2, flat), 1e-6, side, side);
    ROW("stencil3d", stencil3d(a, c, deep[0], deep[1], deep[2]), n, stencil_error(i, 3, deep), 1e-6, deep[0], deep[1], deep[2]);
    ROW("transpose", transpose(a, c, side, side), n, fetched(i) - a[i % side * side + i / side], 0, side, side);
    reduction_rows();
    ROW("matvec", matvec(a, b, c, side, side), side, fetched(i) - dot_of(a + i * side, b, NULL, side), 2e-3, side, side);
    sparse_row(n / 64);
    add(a, b, c, values);
    ROW("transform", transform(c, values, 1.5f), values, fetched(i) - transformed(a[i] + b[i]), 1e-4, values);
    ROW("nbody", nbody(a, c, bodies, 1.0f / 64), 3 * bodies, fetched(i) - pull_on(i / 3, i % 3, bodies), 1e-5 * bodies, bodies);
  }
  printf("\n}\n");
  return has_failed;
}
