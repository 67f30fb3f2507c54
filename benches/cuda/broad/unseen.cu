// The peers of the workloads that hetacc was not developed against.

#include "peer.cuh"

using Floats = const float* __restrict__;

__device__ inline float normal(float x) { return 1 / (1 + expf(-x * (1.5976f + 0.070566f * x * x))); }

__global__ void prices(Floats spots, Floats strikes, Floats years, float* out) {
  constexpr float RATE = 0.02f, VOLATILITY = 0.3f;
  const size_t at = thread_number() * 4;
  const Four spot = load<4>(spots + at), strike = load<4>(strikes + at), time = load<4>(years + at);
  Four price;
#pragma unroll
  for (int k = 0; k < 4; k++) {
    const float spread = VOLATILITY * sqrtf(time.at[k]);
    const float d = (logf(spot.at[k] / strike.at[k]) + (RATE + 0.5f * VOLATILITY * VOLATILITY) * time.at[k]) / spread;
    price.at[k] = spot.at[k] * normal(d) - strike.at[k] * expf(-RATE * time.at[k]) * normal(d - spread);
  }
  store(out + at, price);
}

PEER(options) {
  call.offer("CUDA", [&] {
    call.launch(prices, blocks(call.size(0), 4 * BLOCK), BLOCK, call.in<float>(0), call.in<float>(1), call.in<float>(2), call.out<float>());
  });
}

__device__ inline float3 sorted(float a, float b, float c) {
  return {fminf(fminf(a, b), c), fmaxf(fminf(a, b), fminf(fmaxf(a, b), c)), fmaxf(fmaxf(a, b), c)};
}

// A thread goes down a column, and sorts each row's three pixels once.
template <int ROWS> __global__ void medians(Floats image, float* out, int n) {
  const int x = thread_number(), top = 1 + blockIdx.y * ROWS;
  if (x < 1 || x >= n - 1) return;
  float3 rows[ROWS + 2];
#pragma unroll
  for (int k = 0; k < ROWS + 2; k++) {
    const float* at = image + min(top - 1 + k, n - 1) * n + x;
    rows[k] = sorted(at[-1], at[0], at[1]);
  }
#pragma unroll
  for (int k = 0; k < ROWS; k++) {
    const float3 a = rows[k], b = rows[k + 1], c = rows[k + 2];
    const float middle = sorted(fmaxf(fmaxf(a.x, b.x), c.x), sorted(a.y, b.y, c.y).y, fminf(fminf(a.z, b.z), c.z)).y;
    if (top + k < n - 1) out[(top + k) * n + x] = middle;
  }
}

PEER(median) {
  const int n = call.size(0);
  call.offer("4 rows", [&] { call.launch(medians<4>, dim3(blocks(n), blocks(n - 2, 4)), BLOCK, call.in<float>(0), call.out<float>(), n); });
  call.offer("8 rows", [&] { call.launch(medians<8>, dim3(blocks(n), blocks(n - 2, 8)), BLOCK, call.in<float>(0), call.out<float>(), n); });
}

constexpr float COURANT = 0.5f;

__global__ void velocities(Floats p, float* __restrict__ u, float* __restrict__ v, int n) {
  const int x = thread_number() * 4, at = blockIdx.y * n + x;
  const Four here = load<4>(p + at), below = load<4>(p + at + n);
  const float last = p[at + 4];
  Four across = load<4>(u + at), down = load<4>(v + at);
#pragma unroll
  for (int k = 0; k < 4; k++) {
    if (x + k == n - 1) continue;
    across.at[k] -= COURANT * ((k < 3 ? here.at[k + 1] : last) - here.at[k]);
    down.at[k] -= COURANT * (below.at[k] - here.at[k]);
  }
  store(u + at, across), store(v + at, down);
}

__global__ void pressures(float* __restrict__ p, Floats u, Floats v, int n, float pulse) {
  const int x = thread_number() * 4, at = (blockIdx.y + 1) * n + x;
  const Four across = load<4>(u + at), down = load<4>(v + at), above = load<4>(v + at - n);
  const float first = u[at - 1];
  Four here = load<4>(p + at);
#pragma unroll
  for (int k = 0; k < 4; k++) {
    if (x + k != 0) here.at[k] -= COURANT * (across.at[k] - (k ? across.at[k - 1] : first) + down.at[k] - above.at[k]);
    if (at + k == n / 2 * n + n / 2) here.at[k] += pulse;
  }
  store(p + at, here);
}

PEER(acoustics) {
  const int n = call.size(0), steps = call.size(1);
  const Scratch<float> u(n * n), v(n * n);
  const dim3 grid(blocks(n, 4 * BLOCK), n - 1);
  call.offer("CUDA", [&] {
    for (float* field : {u.data, v.data}) require(cudaMemsetAsync(field, 0, sizeof(float) * n * n, call.stream));
    for (int step = 0; step < steps; step++) {
      call.launch(velocities, grid, BLOCK, call.out<float>(), u.data, v.data, n);
      call.launch(pressures, grid, BLOCK, call.out<float>(), u.data, v.data, n, step % 16 - 7.5f);
    }
  });
}

__global__ void clouds(const float2* __restrict__ places, float* density, int n) {
  const float2 place = places[thread_number()];
  float* at = density + int(place.y) * n + int(place.x);
  const float right = place.x - floorf(place.x), down = place.y - floorf(place.y);
  atomicAdd(at, (1 - right) * (1 - down));
  atomicAdd(at + 1, right * (1 - down));
  atomicAdd(at + n, (1 - right) * down);
  atomicAdd(at + n + 1, right * down);
}

PEER(deposit) {
  call.offer("CUDA", [&] { call.launch(clouds, blocks(call.size(0)), BLOCK, call.in<float2>(0), call.out<float>(), int(call.size(1))); });
}

constexpr int STRETCH = 4096;

// A block has a stretch of the signal in shared memory, and a thread for each lag.
__global__ void correlate(Floats signal, float* sums) {
  __shared__ __align__(16) float near[BLOCK + STRETCH];
  const int first = blockIdx.x * STRETCH - int(BLOCK);
  for (int at = threadIdx.x; at < BLOCK + STRETCH; at += BLOCK) near[at] = first + at < 0 ? 0 : signal[first + at];
  __syncthreads();
  float sum = 0;
#pragma unroll 4
  for (int t = BLOCK; t < BLOCK + STRETCH; t += 4) {
    const Four now = load<4>(near + t);
#pragma unroll
    for (int k = 0; k < 4; k++) sum += now.at[k] * near[t + k - threadIdx.x];
  }
  atomicAdd(sums + threadIdx.x, sum);
}

PEER(autocorrelation) {
  call.offer("CUDA", [&] {
    require(cudaMemsetAsync(call.out<float>(), 0, BLOCK * sizeof(float), call.stream));
    call.launch(correlate, blocks(call.size(0), STRETCH), BLOCK, call.in<float>(0), call.out<float>());
  });
}
