#include "../pack.cuh"

template <class T> __device__ T pull_of(T mass, T square) {
#ifdef FAST_MATH
  T inverse = rsqrt(square);
  return mass * inverse * inverse * inverse;
#else
  return mass / (square * sqrt(square));
#endif
}

// The others pass through shared memory, and each serves `U` bodies of a thread. Like hetacc's, every
// sum keeps its order. A tile's last places hold bodies without mass.
template <int U, int THREADS, class T> __global__ void __launch_bounds__(THREADS) by_tiles(const T* __restrict__ bodies, T* __restrict__ pulls, unsigned n, T softening) {
  using Body = Pack<T, 4>;
  __shared__ Body tile[THREADS];
  auto body = [&](unsigned i) { return i < n ? load<4>(bodies + 4 * i) : Body{}; };
  unsigned first = thread_number() * U;
  Body mine[U];
  T sum[U][3] = {};
#pragma unroll
  for (int u = 0; u < U; u++) mine[u] = body(first + u);
  for (unsigned start = 0; start < n; start += THREADS) {
    tile[threadIdx.x] = body(start + threadIdx.x);
    __syncthreads();
#pragma unroll 8
    for (int j = 0; j < THREADS; j++) {
      Body other = tile[j];
#pragma unroll
      for (int u = 0; u < U; u++) {
        T x = other.at[0] - mine[u].at[0], y = other.at[1] - mine[u].at[1], z = other.at[2] - mine[u].at[2];
        T pull = pull_of(other.at[3], softening + x * x + y * y + z * z);
        sum[u][0] += x * pull, sum[u][1] += y * pull, sum[u][2] += z * pull;
      }
    }
    __syncthreads();
  }
#pragma unroll
  for (int k = 0; k < 3 * U; k++)
    if (first + k / 3 < n) pulls[3 * first + k] = sum[k / 3][k % 3];
}

template <int U, int THREADS, class T> static void offer(Call& call) {
  unsigned n = call.output.count;
  call.offer("tiles of " + std::to_string(THREADS) + ", " + std::to_string(U) + " a thread", [&] {
    call.launch(by_tiles<U, THREADS, T>, blocks(n, U * THREADS), THREADS, call.in<T>(0), call.out<T>(), n, T(call.numbers[0]));
  });
}

BASELINE(nbody) {
  offer<1, 128, T>(call);
  offer<2, 128, T>(call);
}
