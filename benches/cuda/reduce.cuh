// Reductions in one kernel, whose last block writes the result straight to the host.
#pragma once

#include "pack.cuh"

struct Plus {
  template <class T> __device__ T operator()(T a, T b) const { return a + b; }
};

// Over each group of `LANES` threads. The first of them gets the result.
template <int LANES = WARP, class T, class Join> __device__ T join_lanes(T value, Join join) {
#pragma unroll
  for (int distance = LANES / 2; distance > 0; distance /= 2) value = join(value, __shfl_down_sync(~0u, value, distance, LANES));
  return value;
}

// Thread 0 gets the result. Zero must be the identity, here and below.
template <class T, class Join> __device__ T join_block(T value, Join join) {
  __shared__ T of_warp[WARP];
  value = join_lanes(value, join);
  if (threadIdx.x % WARP == 0) of_warp[threadIdx.x / WARP] = value;
  __syncthreads();
  if (threadIdx.x < WARP) value = join_lanes(threadIdx.x < blockDim.x / WARP ? of_warp[threadIdx.x] : T(0), join);
  return value;
}

template <class T> struct Total {
  volatile T* of_block;
  unsigned* finished;
  T* on_host;

  template <class Join> __device__ void join_grid(T value, Join join) const {
    __shared__ bool is_last;
    unsigned count = gridDim.x * gridDim.y;
    value = join_block(value, join);
    if (threadIdx.x == 0) {
      of_block[blockIdx.y * gridDim.x + blockIdx.x] = value;
      __threadfence();
      // This wraps to zero, for the next launch.
      is_last = atomicInc(finished, count - 1) == count - 1;
    }
    __syncthreads();
    if (!is_last) return;
    value = 0;
#pragma unroll 8
    for (unsigned k = threadIdx.x; k < count; k += blockDim.x) value = join(value, T(of_block[k]));
    value = join_block(value, join);
    if (threadIdx.x == 0) *on_host = value;
  }
};

// Owns the memory of a `Total`.
template <class T> struct Totals {
  Scratch<T> of_block{1 << 16};
  Scratch<unsigned> finished{1};
  Total<T> total{of_block.data, finished.data, pinned<T>(1)};

  T wait(const Call& call) const {
    call.wait();
    return *total.on_host;
  }
};

template <int U, bool IS_DOT, class T> __global__ void sum_packs(const T* a, const T* b, size_t n, Total<T> total) {
  T sum = 0;
  visit_share<WIDE<T>, U>(a, b, n, thread_number(), thread_count(), [&](T x, T y) { sum += IS_DOT ? x * y : x; });
  total.join_grid(sum, Plus());
}
