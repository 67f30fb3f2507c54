#include <utility>

#include "../reduce.cuh"
#include "../stencil.cuh"

struct Larger {
  template <class T> __device__ T operator()(T a, T b) const { return fmax(a, b); }
};

template <int V, int STEPS, class T> __global__ void step(Grid<T> grid, Total<T> change) { change.join_grid(relax<V, STEPS, false>(grid), Larger()); }

template <int V, int STEPS, class T> static void offer(Call& call, T* old, T* next) {
  int n = call.size(0);
  Totals<T> change;
  call.offer(shape_name(V * sizeof(T), STEPS, BLOCK), [&] {
    for (T* to : {old, next}) require(cudaMemcpyAsync(to, call.in<T>(0), sizeof(T) * n * n, cudaMemcpyDeviceToDevice, call.stream));
    for (size_t k = 0; k < call.output.count; k++, std::swap(old, next)) {
      Grid<T> grid{old, next, n, 1, n};
      call.launch(step<V, STEPS, T>, grid.template cover<V, STEPS>(BLOCK), BLOCK, grid, change.total);
      call.out<T>()[k] = change.wait(call);
    }
  });
}

// The side is a multiple of 4.
BASELINE(jacobi) {
  Scratch<T> old(call.inputs[0].count), next(call.inputs[0].count);
  offer<1, 8>(call, old.data, next.data);
  offer<WIDE<T>, 4>(call, old.data, next.data);
  offer<WIDE<T>, 8>(call, old.data, next.data);
}
