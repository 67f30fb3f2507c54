#include <cub/device/device_reduce.cuh>

#include "baseline.cuh"

BASELINE(sum_cub) {
  return measure(call, [](Inputs in, Array out) {
    // The warm-up allocates it. CUB returns an error if it is too small.
    static void* scratch = nullptr;
    size_t scratch_bytes = 1 << 20;
    if (!scratch) require(cudaMalloc(&scratch, scratch_bytes));
    require(cub::DeviceReduce::Sum(scratch, scratch_bytes, in[0].as<float>(), out.as<float>(), in[0].count<float>()));
  });
}
