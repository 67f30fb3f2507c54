#include <cub/device/device_transform.cuh>
#include <cuda/functional>

#include "../map.cuh"

template <class T, class Formula> static void offer(Call& call, Formula formula) {
  auto inputs = cuda::std::make_tuple(call.in<T>(0), call.in<T>(1));
  // The promise lets CUB fetch whole tiles with the copy engine.
  auto copyable = cuda::proclaim_copyable_arguments(formula);
  call.offer("CUB", [&] { require(cub::DeviceTransform::Transform(inputs, call.out<T>(), int(call.output.count), copyable, call.stream)); });
}

BASELINE(add) { offer<T>(call, Add<T>()); }
BASELINE(triad) { offer<T>(call, Triad<T>{T(call.numbers[0])}); }
BASELINE(blend) { offer<T>(call, Blend<T>()); }
