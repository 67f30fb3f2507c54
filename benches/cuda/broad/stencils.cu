// Windows on grids.
#include <utility>

#include "peer.cuh"

// A block computes 128 by 32 pixels from shared memory, and a thread 4 by 4 of them.
template <int RADIUS> __global__ void __launch_bounds__(BLOCK) convolve(const float* __restrict__ image, const float* __restrict__ filter, float* __restrict__ out, int n) {
  constexpr int SIDE = 2 * RADIUS + 1, WIDTH = 128 + 2 * RADIUS, HEIGHT = 32 + 2 * RADIUS;
  __shared__ __align__(16) float tile[HEIGHT][WIDTH], weights[SIDE * SIDE];
  const int top = blockIdx.y * 32, left = blockIdx.x * 128, x = threadIdx.x % 32 * 4, y = threadIdx.x / 32 * 4;
  for (int at = threadIdx.x * 4; at < HEIGHT * WIDTH; at += BLOCK * 4) {
    store(&tile[at / WIDTH][at % WIDTH], load<4>(image + (top + at / WIDTH) * (n + 2 * RADIUS) + left + at % WIDTH));
  }
  if (threadIdx.x < SIDE * SIDE) weights[threadIdx.x] = filter[threadIdx.x];
  __syncthreads();
  Four sums[4] = {};
#pragma unroll
  for (int line = 0; line < SIDE + 3; line++) {
    const auto pixels = load<SIDE + 3>(&tile[y + line][x]);
#pragma unroll
    for (int row = 0; row < 4; row++) {
      if (line < row || line - row >= SIDE) continue;
#pragma unroll
      for (int tap = 0; tap < SIDE * 4; tap++) sums[row].at[tap % 4] += weights[(line - row) * SIDE + tap / 4] * pixels.at[tap / 4 + tap % 4];
    }
  }
#pragma unroll
  for (int row = 0; row < 4; row++) store(out + (top + y + row) * n + left + x, sums[row]);
}

// Tuned code has an instance for each usual radius.
PEER(convolution) {
  const int n = call.size(0);
  if (call.size(1) != 4) return;
  call.offer("CUDA", [&] { call.launch(convolve<4>, dim3(n / 128, n / 32), BLOCK, call.in<float>(0), call.in<float>(1), call.out<float>(), n); });
}

constexpr float RATE = 0.2f, SETTLED = 1e-6f;

// A block takes a row. With `TEST`, a step notes in `moved[1]` whether it changed a cell by enough.
// If the last step did not, it only passes the cells on.
template <bool TEST> __global__ void diffuse(const float* __restrict__ u, float* __restrict__ next, int* moved) {
  const int n = blockDim.x, j = threadIdx.x, at = (blockIdx.x + 1) * n + j;
  const float centre = u[at], neighbours = u[at - n] + u[at + n] + u[at - 1] + u[at + 1];
  const bool is_stepping = (!TEST || moved[0]) && j > 0 && j < n - 1;
  const float value = is_stepping ? centre + RATE * (neighbours - 4 * centre) : centre;
  next[at] = value;
  if (TEST && __syncthreads_or(fabsf(value - centre) >= SETTLED) && j == 0) moved[1] = 1;
}

// The number of steps is even, so the last one writes the output.
template <bool TEST> static void offer_graph(Call& call) {
  const int n = call.size(0), steps = call.size(1);
  Scratch<float> other(n * n);
  Scratch<int> moved(steps + 1);
  float *u = call.out<float>(), *next = other.data;
  cudaStream_t recorder;
  require(cudaStreamCreateWithFlags(&recorder, cudaStreamNonBlocking));
  require(cudaStreamBeginCapture(recorder, cudaStreamCaptureModeThreadLocal));
  for (float* to : {u, next}) require(cudaMemcpyAsync(to, call.in<float>(0), n * n * sizeof(float), cudaMemcpyDeviceToDevice, recorder));
  if (TEST) {
    require(cudaMemsetAsync(moved.data, 1, sizeof(int), recorder));
    require(cudaMemsetAsync(moved.data + 1, 0, steps * sizeof(int), recorder));
  }
  for (int step = 0; step < steps; step++, std::swap(u, next)) launch(recorder, diffuse<TEST>, n - 2, n, u, next, moved.data + step);
  cudaGraph_t graph;
  cudaGraphExec_t replay;
  require(cudaStreamEndCapture(recorder, &graph));
  require(cudaGraphInstantiate(&replay, graph));
  require(cudaGraphUpload(replay, call.stream));
  call.wait();
  call.offer("graph", [&] { require(cudaGraphLaunch(replay, call.stream)); });
  require(cudaGraphExecDestroy(replay));
  require(cudaGraphDestroy(graph));
  require(cudaStreamDestroy(recorder));
}

PEER(heat_steps) { offer_graph<false>(call); }

PEER(heat_converging) { offer_graph<true>(call); }
