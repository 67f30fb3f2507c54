#include "../pack.cuh"

constexpr unsigned BINS = 256;

// A block counts in shared memory. With a copy of the bins for each lane, no two lanes meet in a bank.
template <int COPIES, class T> __global__ void private_bins(const T* a, unsigned* bins, size_t n) {
  __shared__ unsigned counts[BINS * COPIES];
  for (unsigned k = threadIdx.x; k < BINS * COPIES; k += blockDim.x) counts[k] = 0;
  __syncthreads();
  unsigned* mine = counts + threadIdx.x % COPIES;
  visit_share<WIDE<T>, 4>(a, a, n, thread_number(), thread_count(), [&](T value, T) { atomicAdd(mine + int((value + 1) * 128) * COPIES, 1u); });
  __syncthreads();
  if (threadIdx.x >= BINS) return;
  unsigned count = 0;
  for (int copy = 0; copy < COPIES; copy++) count += counts[threadIdx.x * COPIES + (copy + threadIdx.x) % COPIES];
  atomicAdd(bins + threadIdx.x, count);
}

template <int COPIES, class T> static void offer(Call& call) {
  for (unsigned each : {4, 16}) {
    unsigned grid = each * multiprocessors();
    call.offer("shared bins x " + std::to_string(COPIES) + ", " + std::to_string(grid) + " blocks",
               [&] { call.launch(private_bins<COPIES, T>, grid, 512, call.in<T>(0), call.out<unsigned>(), call.inputs[0].count); });
  }
}

BASELINE(histogram) {
  offer<1, T>(call);
  offer<WARP, T>(call);
}
