#include <cub/device/device_reduce.cuh>
#include <cub/device/device_select.cuh>

#include "../cub.cuh"

struct IsPositive {
  template <class T> __device__ bool operator()(T value) const { return value > 0; }
};

BASELINE(filter) {
  Scratch<int> count(1);
  offer_cub(call, [&](void* scratch, size_t& bytes) {
    return cub::DeviceSelect::If(scratch, bytes, call.in<T>(0), call.out<T>(), count.data, int(call.inputs[0].count), IsPositive(), call.stream);
  });
}

BASELINE(least) {
  auto least = pinned<cub::KeyValuePair<int, T>>(1);
  auto find = [&](void* scratch, size_t& bytes) { return cub::DeviceReduce::ArgMin(scratch, bytes, call.in<T>(0), least, int(call.inputs[0].count), call.stream); };
  offer_cub(call, find, [&] {
    call.wait();
    *call.out<size_t>() = least->key;
  });
}
