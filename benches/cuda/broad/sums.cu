// Long sums. To keep the serial order, a whole block loads the terms, and a few threads add them up.
#include <cuda_pipeline.h>

#include "peer.cuh"

// Takes `count` slices through a ring of `STAGES` places in shared memory. All threads call
// `fetch(place, slice)`, which starts asynchronous copies, and the first warp calls `use(place)`.
template <int STAGES, class Fetch, class Use> __device__ void pipeline(int count, Fetch fetch, Use use) {
  auto start = [&](int slice) {
    if (slice < count) fetch(slice % STAGES, slice);
    __pipeline_commit();
  };
  for (int slice = 0; slice < STAGES - 1; slice++) start(slice);
  for (int slice = 0; slice < count; slice++) {
    __pipeline_wait_prior(STAGES - 2);
    __syncthreads();
    start(slice + STAGES - 1);
    if (threadIdx.x < WARP) use(slice % STAGES);
  }
}

constexpr int HEIGHT = 256, COLUMN_STAGES = 3;

struct Columns {
  float cells[HEIGHT][WARP], weights[HEIGHT];
};

// A block takes 32 columns.
template <bool WEIGHTED> __global__ void __launch_bounds__(BLOCK) column_sums(const float* a, const float* x, float* y, int rows, int columns) {
  extern __shared__ __align__(16) Columns ring[];
  const int t = threadIdx.x;
  float sum = 0;
  auto fetch = [&](int place, int slice) {
    const float* from = a + size_t(slice * HEIGHT + t / 8) * columns + blockIdx.x * WARP + t % 8 * 4;
#pragma unroll
    for (int i = 0; i < HEIGHT; i += BLOCK / 8) __pipeline_memcpy_async(&ring[place].cells[i + t / 8][t % 8 * 4], from + i * columns, 16);
    if (WEIGHTED && t < HEIGHT / 4) __pipeline_memcpy_async(&ring[place].weights[t * 4], x + slice * HEIGHT + t * 4, 16);
  };
  pipeline<COLUMN_STAGES>(rows / HEIGHT, fetch, [&](int place) {
#pragma unroll
    for (int i = 0; i < HEIGHT; i++) sum += WEIGHTED ? ring[place].cells[i][t] * ring[place].weights[i] : ring[place].cells[i][t];
  });
  if (t < WARP) y[blockIdx.x * WARP + t] = sum;
}

template <bool WEIGHTED> static void offer_columns(Call& call) {
  const int rows = call.size(0), columns = call.size(1), bytes = COLUMN_STAGES * sizeof(Columns);
  require(cudaFuncSetAttribute(column_sums<WEIGHTED>, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes));
  call.offer("CUDA", [&] {
    column_sums<WEIGHTED><<<columns / WARP, BLOCK, bytes, call.stream>>>(call.in<float>(0), WEIGHTED ? call.in<float>(1) : nullptr, call.out<float>(), rows, columns);
  });
}

PEER(column_sums) { offer_columns<false>(call); }

PEER(column_sums_marked) { offer_columns<false>(call); }

PEER(vecmat) { offer_columns<true>(call); }

PEER(vecmat_marked) { offer_columns<true>(call); }

// A block takes 32 rows. The vector is one more row of each slice.
__global__ void __launch_bounds__(BLOCK) matvec(const float* a, const float* x, float* y, int columns) {
  constexpr int WIDTH = 64, STAGES = 5;
  __shared__ __align__(16) float slices[STAGES][WARP + 1][WIDTH + 4];
  const int t = threadIdx.x, j = t % 16 * 4;
  float sum = 0;
  auto fetch = [&](int place, int slice) {
    for (int i = t / 16; i < WARP; i += BLOCK / 16) __pipeline_memcpy_async(&slices[place][i][j], a + size_t(blockIdx.x * WARP + i) * columns + slice * WIDTH + j, 16);
    if (t < 16) __pipeline_memcpy_async(&slices[place][WARP][j], x + slice * WIDTH + j, 16);
  };
  pipeline<STAGES>(columns / WIDTH, fetch, [&](int place) {
#pragma unroll
    for (int k = 0; k < WIDTH; k += 4) {
      const Four left = load<4>(&slices[place][t][k]), right = load<4>(&slices[place][WARP][k]);
#pragma unroll
      for (int v = 0; v < 4; v++) sum += left.at[v] * right.at[v];
    }
  });
  if (t < WARP) y[blockIdx.x * WARP + t] = sum;
}

PEER(matvec) {
  call.offer("CUDA", [&] { call.launch(matvec, call.size(0) / WARP, BLOCK, call.in<float>(0), call.in<float>(1), call.out<float>(), int(call.size(1))); });
}

// A block takes a row, in any order.
__global__ void __launch_bounds__(BLOCK) row_dot(const float* a, const float* x, float* y, int columns) {
  __shared__ float sums[BLOCK / WARP];
  float sum = 0;
  visit_share<4, 4>(a + size_t(blockIdx.x) * columns, x, columns, threadIdx.x, BLOCK, [&](float left, float right) { sum += left * right; });
  sums[threadIdx.x / WARP] = warp_sum(sum);
  __syncthreads();
  sum = warp_sum(threadIdx.x < BLOCK / WARP ? sums[threadIdx.x] : 0);
  if (threadIdx.x == 0) y[blockIdx.x] = sum;
}

PEER(matvec_marked) {
  call.offer("CUDA", [&] { call.launch(row_dot, call.size(0), BLOCK, call.in<float>(0), call.in<float>(1), call.out<float>(), int(call.size(1))); });
}

// A block takes a row for each thread, and all their entries in slices. The next slice's products
// are fetched while the last are added.
template <int EACH>
__global__ void __launch_bounds__(BLOCK) sparse(const int* __restrict__ starts, const int* __restrict__ columns, const float* __restrict__ values, const float* __restrict__ x,
                                                float* __restrict__ y) {
  constexpr int SLICE = EACH * BLOCK;
  __shared__ float products[SLICE];
  const int row = thread_number(), start = starts[row], end = starts[row + 1], last = starts[(blockIdx.x + 1) * BLOCK];
  float sum = 0, left[EACH], right[EACH];
  auto fetch = [&](int first) {
#pragma unroll
    for (int e = 0; e < EACH; e++) {
      const int k = first + e * BLOCK + threadIdx.x;
      left[e] = k < last ? __ldcs(values + k) : 0, right[e] = k < last ? x[__ldcs(columns + k)] : 0;
    }
  };
  int first = starts[blockIdx.x * BLOCK];
  for (fetch(first); first < last; first += SLICE) {
#pragma unroll
    for (int e = 0; e < EACH; e++) products[e * BLOCK + threadIdx.x] = left[e] * right[e];
    __syncthreads();
    fetch(first + SLICE);
    const int stop = min(end - first, SLICE);
#pragma unroll 16
    for (int k = max(start - first, 0); k < stop; k++) sum += products[k];
    __syncthreads();
  }
  y[row] = sum;
}

PEER(sparse) {
  for (auto kernel : {sparse<4>, sparse<8>}) {
    call.offer("CUDA", [&] { call.launch(kernel, call.output.count / BLOCK, BLOCK, call.in<int>(0), call.in<int>(1), call.in<float>(2), call.in<float>(3), call.out<float>()); });
  }
}
