// Several passes over each row of a matrix, which stays on the chip between them.
#include "peer.cuh"

constexpr int COLUMNS = 1024, ROWS = BLOCK / WARP, PACKS = COLUMNS / WARP / 4;

// A warp's row, in its registers.
struct Row {
  Four packs[PACKS];

  __device__ static size_t start() { return thread_number() / WARP * COLUMNS; }
  __device__ static int column(int pack) { return (pack * WARP + threadIdx.x % WARP) * 4; }

  __device__ explicit Row(const float* from) {
#pragma unroll
    for (int p = 0; p < PACKS; p++) packs[p] = load<4>(from + column(p));
  }

  __device__ void write(float* to) const {
#pragma unroll
    for (int p = 0; p < PACKS; p++) store(to + column(p), packs[p]);
  }

  template <class Visit> __device__ void each(Visit visit) {
#pragma unroll
    for (int k = 0; k < PACKS * 4; k++) visit(packs[k / 4].at[k % 4]);
  }
};

// In order, the terms go through shared memory, where one thread adds up each row.
template <bool ORDERED> __device__ float row_sum(Row terms) {
  float sum = 0;
  if constexpr (ORDERED) {
    __shared__ __align__(16) float staged[ROWS][COLUMNS + 4], sums[ROWS];
    terms.write(staged[threadIdx.x / WARP]);
    __syncthreads();
    if (threadIdx.x < ROWS) {
#pragma unroll 8
      for (int j = 0; j < COLUMNS; j += 4)
        for (float term : load<4>(&staged[threadIdx.x][j]).at) sum += term;
      sums[threadIdx.x] = sum;
    }
    __syncthreads();
    return sums[threadIdx.x / WARP];
  } else {
    terms.each([&](float term) { sum += term; });
    return warp_sum(sum);
  }
}

template <bool ORDERED> __global__ void __launch_bounds__(BLOCK) softmax(const float* __restrict__ x, float* __restrict__ y) {
  Row row(x + Row::start());
  float most = -INFINITY;
  row.each([&](float value) { most = fmaxf(most, value); });
  most = warp_max(most);
  row.each([&](float& value) { value = expf(value - most); });
  const float sum = row_sum<ORDERED>(row);
  row.each([&](float& value) { value /= sum; });
  row.write(y + Row::start());
}

template <bool ORDERED> static void offer_softmax(Call& call) {
  call.offer("CUDA", [&] { call.launch(softmax<ORDERED>, call.size(0) / ROWS, BLOCK, call.in<float>(0), call.out<float>()); });
}

PEER(softmax) { offer_softmax<true>(call); }

PEER(softmax_marked) { offer_softmax<false>(call); }

template <bool ORDERED>
__global__ void __launch_bounds__(BLOCK) layer_norm(const float* __restrict__ x, const float* __restrict__ gain, const float* __restrict__ bias, float* __restrict__ y) {
  Row row(x + Row::start());
  const float mean = row_sum<ORDERED>(row) / COLUMNS;
  row.each([&](float& value) { value -= mean; });
  Row squares = row;
  squares.each([](float& value) { value *= value; });
  const float scale = 1 / sqrtf(row_sum<ORDERED>(squares) / COLUMNS + 1e-5f);
#pragma unroll
  for (int p = 0; p < PACKS; p++) {
    const Four gains = load<4>(gain + Row::column(p)), biases = load<4>(bias + Row::column(p));
#pragma unroll
    for (int v = 0; v < 4; v++) row.packs[p].at[v] = row.packs[p].at[v] * scale * gains.at[v] + biases.at[v];
  }
  row.write(y + Row::start());
}

template <bool ORDERED> static void offer_layer_norm(Call& call) {
  call.offer("CUDA", [&] { call.launch(layer_norm<ORDERED>, call.size(0) / ROWS, BLOCK, call.in<float>(0), call.in<float>(1), call.in<float>(2), call.out<float>()); });
}

PEER(layer_norm) { offer_layer_norm<true>(call); }

PEER(layer_norm_marked) { offer_layer_norm<false>(call); }

__global__ void __launch_bounds__(BLOCK) row_scan(const float* __restrict__ x, float* __restrict__ y) {
  __shared__ __align__(16) float staged[ROWS][COLUMNS + 4];
  Row(x + Row::start()).write(staged[threadIdx.x / WARP]);
  __syncthreads();
  if (threadIdx.x < ROWS) {
    float sum = 0;
    for (int j = 0; j < COLUMNS; j += 32) {
      auto pack = load<32>(&staged[threadIdx.x][j]);
#pragma unroll
      for (int v = 0; v < 32; v++) pack.at[v] = sum += pack.at[v];
      store(&staged[threadIdx.x][j], pack);
    }
  }
  __syncthreads();
  Row(staged[threadIdx.x / WARP]).write(y + Row::start());
}

PEER(row_scan) {
  call.offer("CUDA", [&] { call.launch(row_scan, call.size(0) / ROWS, BLOCK, call.in<float>(0), call.out<float>()); });
}

// A warp takes a row, whose length is a multiple of 4.
__global__ void row_argmax(const float* __restrict__ scores, unsigned* labels, int n) {
  const size_t row = thread_number() / WARP;
  float best = -INFINITY;
  unsigned label = 0;
#pragma unroll 4
  for (int j = threadIdx.x % WARP * 4; j < n; j += WARP * 4) {
    const Four pack = load<4>(scores + row * n + j);
#pragma unroll
    for (int v = 0; v < 4; v++)
      if (pack.at[v] > best) best = pack.at[v], label = j + v;
  }
  label = __reduce_min_sync(ALL_LANES, best == warp_max(best) ? label : ~0u);
  if (threadIdx.x % WARP == 0) labels[row] = label;
}

PEER(row_argmax) {
  call.offer("CUDA", [&] { call.launch(row_argmax, call.size(0) / ROWS, BLOCK, call.in<float>(0), call.out<unsigned>(), int(call.size(1))); });
}

constexpr int UNKNOWNS = 64;

// A block brings 32 systems into shared memory, where its first warp solves them.
__global__ void __launch_bounds__(BLOCK) tridiagonal(const float* __restrict__ lower, const float* __restrict__ diagonal, const float* __restrict__ upper,
                                                     const float* __restrict__ right, float* __restrict__ x) {
  __shared__ float a[WARP][UNKNOWNS + 1], b[WARP][UNKNOWNS + 1], c[WARP][UNKNOWNS + 1], d[WARP][UNKNOWNS + 1];
  const size_t first = size_t(blockIdx.x) * WARP * UNKNOWNS;
#pragma unroll
  for (int step = 0; step < WARP * UNKNOWNS / BLOCK; step++) {
    const int at = step * BLOCK + threadIdx.x, s = at / UNKNOWNS, k = at % UNKNOWNS;
    a[s][k] = lower[first + at], b[s][k] = diagonal[first + at], c[s][k] = upper[first + at], d[s][k] = right[first + at];
  }
  __syncthreads();
  if (const int s = threadIdx.x; s < WARP) {
    float ratio = 0, value = 0;
#pragma unroll 8
    for (int k = 0; k < UNKNOWNS; k++) {
      const float pivot = b[s][k] - a[s][k] * ratio;
      c[s][k] = ratio = c[s][k] / pivot;
      d[s][k] = value = (d[s][k] - a[s][k] * value) / pivot;
    }
#pragma unroll 9
    for (int k = UNKNOWNS - 2; k >= 0; k--) d[s][k] = value = d[s][k] - c[s][k] * value;
  }
  __syncthreads();
  for (int at = threadIdx.x; at < WARP * UNKNOWNS; at += BLOCK) x[first + at] = d[at / UNKNOWNS][at % UNKNOWNS];
}

PEER(tridiagonal) {
  call.offer("CUDA", [&] {
    call.launch(tridiagonal, call.size(0) / WARP, BLOCK, call.in<float>(0), call.in<float>(1), call.in<float>(2), call.in<float>(3), call.out<float>());
  });
}
