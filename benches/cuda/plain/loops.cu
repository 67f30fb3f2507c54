// The fourteen loops as they are first written in CUDA: a thread for each outer iteration.
#include "../baseline.cuh"

template <class T> __global__ void add(const T* a, const T* b, T* c, size_t n) {
  size_t i = thread_number();
  if (i < n) c[i] = a[i] + b[i];
}

template <class T> __global__ void triad(const T* a, const T* b, T* c, size_t n, T scale) {
  size_t i = thread_number();
  if (i < n) c[i] = a[i] + scale * b[i];
}

template <class T> __global__ void blend(const T* a, const T* b, T* c, size_t n) {
  size_t i = thread_number();
  if (i < n) c[i] = a[i] * b[i] + sqrt(a[i] * a[i] + b[i] * b[i]);
}

template <class T> __global__ void stencil2d(const T* from, T* to, size_t columns) {
  size_t c = thread_number() + 1, at = (blockIdx.y + 1) * columns + c;
  if (c < columns - 1) to[at] = T(0.25) * (from[at - columns] + from[at + columns] + from[at - 1] + from[at + 1]);
}

template <class T> __global__ void stencil3d(const T* from, T* to, size_t ny, size_t nx) {
  size_t x = thread_number() + 1, at = ((blockIdx.z + 1) * ny + blockIdx.y + 1) * nx + x;
  if (x >= nx - 1) return;
  T far = from[at - ny * nx] + from[at + ny * nx] + from[at - nx] + from[at + nx];
  to[at] = T(1.0 / 7.0) * (far + from[at - 1] + from[at + 1] + from[at]);
}

template <class T> __global__ void transpose(const T* from, T* to, size_t rows, size_t columns) {
  size_t c = thread_number(), r = blockIdx.y;
  if (c < columns) to[c * rows + r] = from[r * columns + c];
}

// A tree in shared memory, and one atomic for each block. Without `b` it is a sum.
template <class T> __global__ void dot(const T* a, const T* b, size_t n, T* total) {
  __shared__ T sums[BLOCK];
  size_t i = thread_number();
  sums[threadIdx.x] = i >= n ? 0 : b ? a[i] * b[i] : a[i];
  for (unsigned half = BLOCK / 2; half > 0; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half) sums[threadIdx.x] += sums[threadIdx.x + half];
  }
  if (threadIdx.x == 0) atomicAdd(total, sums[0]);
}

template <class T> __global__ void scan_blocks(const T* a, T* sums, T* totals, size_t n) {
  __shared__ T running[BLOCK];
  size_t i = thread_number();
  running[threadIdx.x] = i < n ? a[i] : 0;
  for (unsigned distance = 1; distance < BLOCK; distance *= 2) {
    __syncthreads();
    T before = threadIdx.x >= distance ? running[threadIdx.x - distance] : 0;
    __syncthreads();
    running[threadIdx.x] += before;
  }
  if (i < n) sums[i] = running[threadIdx.x];
  if (threadIdx.x == BLOCK - 1) totals[blockIdx.x] = running[threadIdx.x];
}

template <class T> __global__ void add_totals(T* sums, const T* totals, size_t n) {
  size_t i = thread_number();
  if (blockIdx.x > 0 && i < n) sums[i] += totals[blockIdx.x - 1];
}

template <class T> static void scan(Call& call, const T* a, T* sums, T* totals, size_t n) {
  call.launch(scan_blocks<T>, blocks(n), BLOCK, a, sums, totals, n);
  if (n <= BLOCK) return;
  scan(call, totals, totals, totals + blocks(n), blocks(n));
  call.launch(add_totals<T>, blocks(n), BLOCK, sums, totals, n);
}

template <class T> __global__ void histogram(const T* a, unsigned* bins, size_t n) {
  size_t i = thread_number();
  if (i < n) atomicAdd(&bins[int((a[i] + 1) * 128)], 1u);
}

template <class T> __global__ void matvec(const T* matrix, const T* x, T* y, size_t rows, size_t columns) {
  size_t row = thread_number();
  if (row >= rows) return;
  T sum = 0;
  for (size_t c = 0; c < columns; c++) sum += matrix[row * columns + c] * x[c];
  y[row] = sum;
}

template <class T> __global__ void spmv(const unsigned* starts, const unsigned* columns, const T* values, const T* x, T* y, size_t rows) {
  size_t row = thread_number();
  if (row >= rows) return;
  T sum = 0;
  for (unsigned k = starts[row]; k < starts[row + 1]; k++) sum += values[k] * x[columns[k]];
  y[row] = sum;
}

template <class T> __global__ void transform(T* data, size_t n, T scale) {
  size_t i = thread_number();
  if (i >= n) return;
  T v = data[i];
  for (int round = 0; round < 100; round++) v = sin(v) * scale + cos(v);
  data[i] = v;
}

template <class T> __global__ void nbody(const T* bodies, T* pulls, size_t n, T softening) {
  size_t i = thread_number();
  if (i >= n) return;
  T sum[3] = {};
  for (size_t j = 0; j < n; j++) {
    T x = bodies[4 * j] - bodies[4 * i], y = bodies[4 * j + 1] - bodies[4 * i + 1], z = bodies[4 * j + 2] - bodies[4 * i + 2];
    T square = x * x + y * y + z * z + softening, pull = bodies[4 * j + 3] / (square * sqrt(square));
    sum[0] += x * pull, sum[1] += y * pull, sum[2] += z * pull;
  }
  for (int axis = 0; axis < 3; axis++) pulls[3 * i + axis] = sum[axis];
}

template <class Kernel, class... Arguments> static void offer(Call& call, Kernel kernel, dim3 grid, Arguments... arguments) {
  call.offer("plain CUDA", [&] { call.launch(kernel, grid, BLOCK, arguments...); });
}

template <class Kernel, class T, class... More> static void offer_zipped(Call& call, Kernel kernel, T* c, More... more) {
  offer(call, kernel, blocks(call.output.count), call.in<T>(0), call.in<T>(1), c, call.output.count, more...);
}

template <class T> static void offer_dot(Call& call, const T* b) {
  size_t n = call.inputs[0].count;
  Scratch<T> total(1);
  call.offer("plain CUDA", [&] {
    require(cudaMemsetAsync(total.data, 0, sizeof(T), call.stream));
    call.launch(dot<T>, blocks(n), BLOCK, call.in<T>(0), b, n, total.data);
    require(cudaMemcpyAsync(call.out<T>(), total.data, sizeof(T), cudaMemcpyDeviceToHost, call.stream));
    call.wait();
  });
}

BASELINE(add) { offer_zipped(call, add<T>, call.out<T>()); }
BASELINE(triad) { offer_zipped(call, triad<T>, call.out<T>(), T(call.numbers[0])); }
BASELINE(blend) { offer_zipped(call, blend<T>, call.out<T>()); }
BASELINE(stencil2d) { offer(call, stencil2d<T>, dim3(blocks(call.size(1) - 2), call.size(0) - 2), call.in<T>(0), call.out<T>(), call.size(1)); }
BASELINE(stencil3d) {
  dim3 grid(blocks(call.size(2) - 2), call.size(1) - 2, call.size(0) - 2);
  offer(call, stencil3d<T>, grid, call.in<T>(0), call.out<T>(), call.size(1), call.size(2));
}
BASELINE(transpose) { offer(call, transpose<T>, dim3(blocks(call.size(1)), call.size(0)), call.in<T>(0), call.out<T>(), call.size(0), call.size(1)); }
BASELINE(sum) { offer_dot<T>(call, nullptr); }
BASELINE(dot) { offer_dot(call, call.in<T>(1)); }
BASELINE(scan) {
  Scratch<T> totals(2 * blocks(call.output.count) + 8);
  call.offer("plain CUDA", [&] { scan(call, call.in<T>(0), call.out<T>(), totals.data, call.output.count); });
}
BASELINE(histogram) { offer(call, histogram<T>, blocks(call.inputs[0].count), call.in<T>(0), call.out<unsigned>(), call.inputs[0].count); }
BASELINE(matvec) {
  size_t rows = call.output.count;
  offer(call, matvec<T>, blocks(rows), call.in<T>(0), call.in<T>(1), call.out<T>(), rows, call.inputs[1].count);
}
BASELINE(spmv) {
  size_t rows = call.output.count;
  offer(call, spmv<T>, blocks(rows), call.in<unsigned>(0), call.in<unsigned>(1), call.in<T>(2), call.in<T>(3), call.out<T>(), rows);
}
BASELINE(transform) { offer(call, transform<T>, blocks(call.output.count), call.out<T>(), call.output.count, T(call.numbers[0])); }
BASELINE(nbody) { offer(call, nbody<T>, blocks(call.output.count), call.in<T>(0), call.out<T>(), call.output.count, T(call.numbers[0])); }
