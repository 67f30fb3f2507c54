#include <cub/device/device_reduce.cuh>

#include "../cub.cuh"

BASELINE(sum) {
  T* total = pinned<T>(1);
  auto sum = [&](void* scratch, size_t& bytes) { return cub::DeviceReduce::Sum(scratch, bytes, call.in<T>(0), total, int(call.inputs[0].count), call.stream); };
  offer_cub(call, sum, [&] {
    call.wait();
    *call.out<T>() = *total;
  });
}
