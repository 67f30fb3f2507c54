#include <cub/device/device_histogram.cuh>

#include "../cub.cuh"

BASELINE(histogram) {
  offer_cub(call, [&](void* scratch, size_t& bytes) {
    return cub::DeviceHistogram::HistogramEven(scratch, bytes, call.in<T>(0), call.out<unsigned>(), 257, T(-1), T(1), int(call.inputs[0].count), call.stream);
  });
}
