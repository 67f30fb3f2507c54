#include "../baseline.cuh"

// A tile turns in shared memory, so that both its loads and its stores run along rows. Which grid
// axis is the fast one decides whether neighbouring blocks share the rows that they read or write.
template <int TILE, int HEIGHT, class T>
__global__ void by_tiles(const T* __restrict__ from, T* __restrict__ to, unsigned rows, unsigned columns, bool downwards) {
  __shared__ T tile[TILE][TILE + 1];
  unsigned top = (downwards ? blockIdx.x : blockIdx.y) * TILE, left = (downwards ? blockIdx.y : blockIdx.x) * TILE;
  unsigned x = threadIdx.x, y = threadIdx.y;
  T held[TILE / HEIGHT];
#pragma unroll
  for (int k = 0; k < TILE; k += HEIGHT)
    held[k / HEIGHT] = top + y + k < rows && left + x < columns ? from[size_t(top + y + k) * columns + left + x] : 0;
#pragma unroll
  for (int k = 0; k < TILE; k += HEIGHT) tile[y + k][x] = held[k / HEIGHT];
  __syncthreads();
#pragma unroll
  for (int k = 0; k < TILE; k += HEIGHT)
    if (left + y + k < columns && top + x < rows) to[size_t(left + y + k) * rows + top + x] = tile[x][y + k];
}

template <int TILE, int HEIGHT, class T> static void offer(Call& call) {
  unsigned rows = call.size(0), columns = call.size(1), high = blocks(rows, TILE), wide = blocks(columns, TILE);
  for (bool downwards : {false, true}) {
    std::string name = "tiles of " + std::to_string(TILE) + " by " + std::to_string(HEIGHT) + (downwards ? ", down" : ", across");
    dim3 grid = downwards ? dim3(high, wide) : dim3(wide, high);
    call.offer(name, [&] { call.launch(by_tiles<TILE, HEIGHT, T>, grid, dim3(TILE, HEIGHT), call.in<T>(0), call.out<T>(), rows, columns, downwards); });
  }
}

BASELINE(transpose) {
  offer<32, 4, T>(call);
  offer<32, 8, T>(call);
  offer<64, 4, T>(call);
  offer<64, 8, T>(call);
}
