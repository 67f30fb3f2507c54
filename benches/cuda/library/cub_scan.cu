#include <cub/device/device_scan.cuh>

#include "../cub.cuh"

BASELINE(scan) {
  offer_cub(call, [&](void* scratch, size_t& bytes) {
    return cub::DeviceScan::InclusiveSum(scratch, bytes, call.in<T>(0), call.out<T>(), int(call.output.count), call.stream);
  });
}
