#include "../pack.cuh"

constexpr int TILE = 128, DEPTH = 8, HALF = TILE / 2;

// A block computes 128 x 128 cells, and a thread four groups of 4 x 4 in registers. The next slices
// of `a` and `b` are fetched while the last are used. The side is a multiple of 128.
__global__ void __launch_bounds__(BLOCK, 2) by_tiles(const float* __restrict__ a, const float* __restrict__ b, float* __restrict__ c, int n) {
  __shared__ __align__(16) float of_a[2][DEPTH][TILE + 4], of_b[2][DEPTH][TILE];
  const int t = threadIdx.x, x = t % 16 * 4, y = t / 16 * 4;
  a += size_t(blockIdx.y * TILE + t / 2) * n + t % 2 * 4;
  b += size_t(t / 32) * n + blockIdx.x * TILE + t % 32 * 4;
  Pack<float, 4> next_a = load<4>(a), next_b = load<4>(b), sums[8][2] = {};
  for (int first = 0, side = 0; first < n; first += DEPTH, side ^= 1) {
#pragma unroll
    for (int v = 0; v < 4; v++) of_a[side][t % 2 * 4 + v][t / 2] = next_a.at[v];
    store(&of_b[side][t / 32][t % 32 * 4], next_b);
    __syncthreads();
    if (first + DEPTH < n) next_a = load<4>(a += DEPTH), next_b = load<4>(b += size_t(DEPTH) * n);
#pragma unroll
    for (int k = 0; k < DEPTH; k++) {
      Pack<float, 4> left[2] = {load<4>(&of_a[side][k][y]), load<4>(&of_a[side][k][y + HALF])};
      Pack<float, 4> right[2] = {load<4>(&of_b[side][k][x]), load<4>(&of_b[side][k][x + HALF])};
#pragma unroll
      for (int cell = 0; cell < 64; cell++) {
        int i = cell / 8, j = cell % 8;
        sums[i][j / 4].at[j % 4] += left[i / 4].at[i % 4] * right[j / 4].at[j % 4];
      }
    }
  }
#pragma unroll
  for (int k = 0; k < 16; k++) {
    int i = k / 2, half = k % 2;
    store(c + size_t(blockIdx.y * TILE + i / 4 * HALF + y + i % 4) * n + blockIdx.x * TILE + half * HALF + x, sums[i][half]);
  }
}

BASELINE(matmul) {
  int n = call.size(0);
  call.offer("tiles of 128", [&] { call.launch(by_tiles, dim3(n / TILE, n / TILE), BLOCK, call.in<float>(0), call.in<float>(1), call.out<float>(), n); });
}
