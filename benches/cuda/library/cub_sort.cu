// Each call first copies its input to its output and then sorts that, as the marked function does.
#include <cub/device/device_merge_sort.cuh>
#include <cub/device/device_radix_sort.cuh>

#include "../cub.cuh"

struct Pair {
  unsigned key, value;
};

struct KeyOf {
  __host__ __device__ cuda::std::tuple<unsigned&> operator()(Pair& pair) const { return {pair.key}; }
};

struct Less {
  __device__ bool operator()(unsigned a, unsigned b) const { return a < b; }
};

template <class Element> static void refill(Call& call, void* scratch) {
  if (scratch) require(cudaMemcpyAsync(call.out<Element>(), call.in<Element>(0), call.output.count * sizeof(Element), cudaMemcpyDeviceToDevice, call.stream));
}

// Four passes leave the keys where they started.
BASELINE(sort_keys) {
  Scratch<unsigned> spare(call.output.count);
  offer_cub(call, [&](void* scratch, size_t& bytes) {
    refill<unsigned>(call, scratch);
    cub::DoubleBuffer<unsigned> keys(call.out<unsigned>(), spare.data);
    return cub::DeviceRadixSort::SortKeys(scratch, bytes, keys, int(call.output.count), 0, 32, call.stream);
  });
}

BASELINE(sort_pairs) {
  Scratch<Pair> spare(call.output.count);
  offer_cub(call, [&](void* scratch, size_t& bytes) {
    refill<Pair>(call, scratch);
    cub::DoubleBuffer<Pair> pairs(call.out<Pair>(), spare.data);
    return cub::DeviceRadixSort::SortKeys(scratch, bytes, pairs, int(call.output.count), KeyOf(), call.stream);
  });
}

BASELINE(sort_compared) {
  offer_cub(call, [&](void* scratch, size_t& bytes) {
    refill<unsigned>(call, scratch);
    return cub::DeviceMergeSort::StableSortKeys(scratch, bytes, call.out<unsigned>(), int(call.output.count), Less(), call.stream);
  });
}
