#include "../map.cuh"

template <class T> struct Square {
  __device__ T operator()(T a, T) const { return a * a; }
};

BASELINE(chain) {
  const T *a = call.in<T>(0), *b = call.in<T>(1);
  T* c = call.out<T>();
  size_t n = call.output.count;
  offer_shapes<T>(call, [&](auto map) {
    map(call.stream, a, b, c, n, Add<T>());
    map(call.stream, c, c, c, n, Square<T>());
    map(call.stream, a, c, c, n, Triad<T>{T(call.numbers[0])});
  });
}

BASELINE(copy) {
  call.offer("cudaMemcpy", [&] {
    require(cudaMemcpyAsync(call.out<T>(), call.in<T>(0), call.output.count * sizeof(T), cudaMemcpyDeviceToDevice, call.stream));
  });
  offer_formula<T>(call, First<T>());
}
