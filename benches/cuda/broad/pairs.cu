// Other work on all pairs of two sets.
#include "tiles.cuh"

struct Distance : Product<float> {
  __device__ float step(float sum, float a, float b) const { return sum + (a - b) * (a - b); }
  __device__ float finish(float sum, const float*) const { return sqrtf(sum); }
};

PEER(distances) {
  const int n = call.size(0), dims = call.size(1);
  offer_product<float>(call, AlongK<float>{call.in<float>(0), dims}, AlongK<float>{call.in<float>(1), dims}, {n, n, dims}, Distance());
}

// The depth is a multiple of 16, since the zeros that pad a slice would count as paths.
struct MinPlus : Product<float> {
  __device__ float start() const { return INFINITY; }
  __device__ float step(float best, float a, float b) const { return fminf(best, a + b); }
};

PEER(min_plus) {
  const int n = call.size(0);
  offer_product<float>(call, AlongK<float>{call.in<float>(0), n}, AcrossK<float>{call.in<float>(1), n}, {n, n, n}, MinPlus());
}

// 64 threads take a product of 16 by 16, each with four cells of a row.
__global__ void small_products(const float* __restrict__ a, const float* __restrict__ b, float* __restrict__ c) {
  __shared__ __align__(16) float of_a[4][16][20], of_b[4][16][16];
  const int m = threadIdx.x / 64, i = threadIdx.x % 64 / 4, j = threadIdx.x % 4 * 4;
  const size_t at = thread_number() * 4;
  store(&of_a[m][i][j], load<4>(a + at));
  store(&of_b[m][i][j], load<4>(b + at));
  __syncthreads();
  Four sums = {};
#pragma unroll
  for (int k = 0; k < 16; k++) {
    const Four right = load<4>(&of_b[m][k][j]);
#pragma unroll
    for (int v = 0; v < 4; v++) sums.at[v] += of_a[m][i][k] * right.at[v];
  }
  store(c + at, sums);
}

PEER(batched) {
  call.offer("CUDA", [&] { call.launch(small_products, call.size(0) / 4, BLOCK, call.in<float>(0), call.in<float>(1), call.out<float>()); });
}

constexpr int DIMS = 16, CENTRES = 64;

// A thread finds the centres of `P` points. Then half a warp adds each point to the block's sums.
template <int P> __global__ void __launch_bounds__(BLOCK) assign(const float* __restrict__ points, const float* __restrict__ all_centres, int n, float* all_sums, unsigned* all_counts) {
  __shared__ __align__(16) float centres[CENTRES * DIMS], sums[CENTRES * DIMS];
  __shared__ unsigned counts[CENTRES];
  for (int at = threadIdx.x; at < CENTRES * DIMS; at += BLOCK) centres[at] = all_centres[at], sums[at] = 0, counts[at / DIMS] = 0;
  __syncthreads();
  const int lane = threadIdx.x % WARP;
  for (size_t first = (thread_number() - lane) * P; first < n; first += thread_count() * P) {
    Pack<float, DIMS> mine[P];
    float least[P];
    int nearest[P] = {};
#pragma unroll
    for (int p = 0; p < P; p++) mine[p] = load<DIMS>(points + (first + p * WARP + lane) * DIMS), least[p] = INFINITY;
#pragma unroll 4
    for (int c = 0; c < CENTRES; c++) {
      const auto centre = load<DIMS>(centres + c * DIMS);
#pragma unroll
      for (int p = 0; p < P; p++) {
        float distance = 0;
#pragma unroll
        for (int d = 0; d < DIMS; d++) distance += (mine[p].at[d] - centre.at[d]) * (mine[p].at[d] - centre.at[d]);
        if (distance < least[p]) least[p] = distance, nearest[p] = c;
      }
    }
#pragma unroll
    for (int p = 0; p < P; p++) {
      atomicAdd(&counts[nearest[p]], 1);
      float values[DIMS];
#pragma unroll
      for (int pair = 0; pair < DIMS; pair++) values[pair] = points[(first + p * WARP) * DIMS + pair * WARP + lane];
#pragma unroll
      for (int pair = 0; pair < DIMS; pair++) atomicAdd(&sums[__shfl_sync(ALL_LANES, nearest[p], 2 * pair + lane / DIMS) * DIMS + lane % DIMS], values[pair]);
    }
  }
  __syncthreads();
  for (int at = threadIdx.x; at < CENTRES * DIMS; at += BLOCK) atomicAdd(&all_sums[at], sums[at]);
  if (threadIdx.x < CENTRES) atomicAdd(&all_counts[threadIdx.x], counts[threadIdx.x]);
}

__global__ void move_centres(float* sums, const unsigned* counts) { sums[threadIdx.x] /= max(counts[threadIdx.x / DIMS], 1u); }

PEER(kmeans) {
  Scratch<unsigned> counts(CENTRES);
  const unsigned grid = 8 * multiprocessors();
  for (auto kernel : {assign<2>, assign<4>}) {
    call.offer("CUDA", [&] {
      require(cudaMemsetAsync(call.out<float>(), 0, CENTRES * DIMS * sizeof(float), call.stream));
      require(cudaMemsetAsync(counts.data, 0, CENTRES * sizeof(unsigned), call.stream));
      call.launch(kernel, grid, BLOCK, call.in<float>(0), call.in<float>(1), int(call.size(0)), call.out<float>(), counts.data);
      call.launch(move_centres, 1, CENTRES * DIMS, call.out<float>(), counts.data);
    });
  }
}
