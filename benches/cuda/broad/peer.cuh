// What the peers of the benchmark `broad` share. Each is written for its workload's size on a GPU.
// Outside PolyBench, it keeps a float sum's serial order wherever the workload's spellings must.
#pragma once

#include "../pack.cuh"

constexpr unsigned ALL_LANES = 0xffffffff;

using Four = Pack<float, 4>;

// Starts a function of `call`, which offers its ways.
#define PEER(name)                                                                                            \
  static void ways_of_##name(Call& call);                                                                     \
  extern "C" const char* peer_##name(Call* call) { return enter(*call, ways_of_##name, ways_of_##name); } \
  static void ways_of_##name(Call& call)

// Every lane gets the result.
template <class Join> __device__ float join_warp(float value, Join join) {
  for (int offset = WARP / 2; offset > 0; offset /= 2) value = join(value, __shfl_xor_sync(ALL_LANES, value, offset));
  return value;
}

__device__ inline float warp_sum(float value) {
  return join_warp(value, [](float a, float b) { return a + b; });
}

__device__ inline float warp_max(float value) {
  return join_warp(value, [](float a, float b) { return fmaxf(a, b); });
}

// The block copies `count` floats, a multiple of 4, between places that are aligned to 16 bytes.
__device__ inline void copy_by_block(float* to, const float* from, int count) {
  for (int at = threadIdx.x * 4; at < count; at += blockDim.x * 4) store(to + at, load<4>(from + at));
}
