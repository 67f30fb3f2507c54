#include "../reduce.cuh"

template <int V, int U, class T> __global__ void a_block_a_row(const T* matrix, const T* x, T* y, size_t columns) {
  T sum = 0;
  visit_share<V, U>(matrix + blockIdx.x * columns, x, columns, threadIdx.x, blockDim.x, [&](T m, T v) { sum += m * v; });
  sum = join_block(sum, Plus());
  if (threadIdx.x == 0) y[blockIdx.x] = sum;
}

template <int V, int U, class T> static void offer(Call& call) {
  for (unsigned threads : {64, 128, 256})
    call.offer("a block a row, " + shape_name(V * sizeof(T), U, threads), [&] {
      call.launch(a_block_a_row<V, U, T>, call.output.count, threads, call.in<T>(0), call.in<T>(1), call.out<T>(), call.inputs[1].count);
    });
}

BASELINE(matvec) {
  offer<1, 8, T>(call);
  if (call.inputs[1].count % WIDE<T> == 0 && are_in_step(call.in<T>(0), call.in<T>(1))) offer<WIDE<T>, 4, T>(call);
}
