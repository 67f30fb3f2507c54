// The benchmark's loops under OpenACC, on data that is present. OpenACC has no running sum.
#include <math.h>

void add(const float* restrict a, const float* restrict b, float* restrict c, long n) {
#pragma acc parallel loop present(a[:n], b[:n], c[:n])
  for (long i = 0; i < n; i++) c[i] = a[i] + b[i];
}

void triad(const float* restrict a, const float* restrict b, float* restrict c, long n, float scale) {
#pragma acc parallel loop present(a[:n], b[:n], c[:n])
  for (long i = 0; i < n; i++) c[i] = a[i] + scale * b[i];
}

void blend(const float* restrict a, const float* restrict b, float* restrict c, long n) {
#pragma acc parallel loop present(a[:n], b[:n], c[:n])
  for (long i = 0; i < n; i++) c[i] = a[i] * b[i] + sqrtf(a[i] * a[i] + b[i] * b[i]);
}

void stencil2d(const float* restrict from, float* restrict to, long rows, long columns) {
#pragma acc parallel loop gang present(from[:rows * columns], to[:rows * columns])
  for (long r = 1; r < rows - 1; r++)
#pragma acc loop worker vector
    for (long c = 1; c < columns - 1; c++) {
      long at = r * columns + c;
      to[at] = 0.25f * (from[at - columns] + from[at + columns] + from[at - 1] + from[at + 1]);
    }
}

void stencil3d(const float* restrict from, float* restrict to, long nz, long ny, long nx) {
#pragma acc parallel loop gang collapse(2) present(from[:nz * ny * nx], to[:nz * ny * nx])
  for (long z = 1; z < nz - 1; z++)
    for (long y = 1; y < ny - 1; y++)
#pragma acc loop worker vector
      for (long x = 1; x < nx - 1; x++) {
        long at = (z * ny + y) * nx + x;
        float far = from[at - ny * nx] + from[at + ny * nx] + from[at - nx] + from[at + nx];
        to[at] = (1.0f / 7) * (far + from[at - 1] + from[at + 1] + from[at]);
      }
}

void transpose(const float* restrict from, float* restrict to, long rows, long columns) {
#pragma acc parallel loop tile(32, 32) present(from[:rows * columns], to[:rows * columns])
  for (long r = 0; r < rows; r++)
    for (long c = 0; c < columns; c++) to[c * rows + r] = from[r * columns + c];
}

float sum(const float* a, long n) {
  float total = 0;
#pragma acc parallel loop reduction(+ : total) present(a[:n])
  for (long i = 0; i < n; i++) total += a[i];
  return total;
}

float dot(const float* a, const float* b, long n) {
  float total = 0;
#pragma acc parallel loop reduction(+ : total) present(a[:n], b[:n])
  for (long i = 0; i < n; i++) total += a[i] * b[i];
  return total;
}

void histogram(const float* a, unsigned* bins, long n) {
#pragma acc parallel loop present(a[:n]) copy(bins[:256])
  for (long i = 0; i < n; i++) {
#pragma acc atomic update
    bins[(int)((a[i] + 1) * 128)] += 1;
  }
}

void matvec(const float* restrict matrix, const float* restrict x, float* restrict y, long rows, long columns) {
#pragma acc parallel loop gang worker present(matrix[:rows * columns], x[:columns], y[:rows])
  for (long row = 0; row < rows; row++) {
    float total = 0;
#pragma acc loop vector reduction(+ : total)
    for (long c = 0; c < columns; c++) total += matrix[row * columns + c] * x[c];
    y[row] = total;
  }
}

void spmv(const unsigned* starts, const unsigned* columns, const float* values, const float* x, float* restrict y, long rows) {
#pragma acc parallel loop gang worker present(starts[:1], columns[:1], values[:1], x[:1], y[:rows])
  for (long row = 0; row < rows; row++) {
    float total = 0;
#pragma acc loop vector reduction(+ : total)
    for (unsigned k = starts[row]; k < starts[row + 1]; k++) total += values[k] * x[columns[k]];
    y[row] = total;
  }
}

void transform(float* data, long n, float scale) {
#pragma acc parallel loop present(data[:n])
  for (long i = 0; i < n; i++) {
    float v = data[i];
#pragma acc loop seq
    for (int round = 0; round < 100; round++) v = sinf(v) * scale + cosf(v);
    data[i] = v;
  }
}

void nbody(const float* restrict bodies, float* restrict pulls, long n, float softening) {
#pragma acc parallel loop present(bodies[:4 * n], pulls[:3 * n])
  for (long i = 0; i < n; i++) {
    float sum_x = 0, sum_y = 0, sum_z = 0;
#pragma acc loop seq
    for (long j = 0; j < n; j++) {
      float x = bodies[4 * j] - bodies[4 * i], y = bodies[4 * j + 1] - bodies[4 * i + 1], z = bodies[4 * j + 2] - bodies[4 * i + 2];
      float square = x * x + y * y + z * z + softening, pull = bodies[4 * j + 3] / (square * sqrtf(square));
      sum_x += x * pull, sum_y += y * pull, sum_z += z * pull;
    }
    pulls[3 * i] = sum_x, pulls[3 * i + 1] = sum_y, pulls[3 * i + 2] = sum_z;
  }
}
