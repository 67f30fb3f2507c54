#include "../stencil.cuh"

template <int V, int STEPS, bool IS_DEEP, class T> __global__ void stencil(Grid<T> grid) { relax<V, STEPS, IS_DEEP>(grid); }

template <int V, int STEPS, bool IS_DEEP, class T> static void offer(Call& call, Grid<T> grid, dim3 block) {
  call.offer(shape_name(V * sizeof(T), STEPS, block.x * block.y),
             [&] { call.launch(stencil<V, STEPS, IS_DEEP, T>, grid.template cover<V, STEPS>(block), block, grid); });
}

template <bool IS_DEEP, class T> static void offer_shapes(Call& call, int layers, int rows, int columns) {
  Grid<T> grid{call.in<T>(0), call.out<T>(), layers, rows, columns};
  for (dim3 block : {IS_DEEP ? dim3(32, 4) : dim3(128), IS_DEEP ? dim3(64, 4) : dim3(256)}) {
    offer<1, 4, IS_DEEP>(call, grid, block);
    offer<1, 8, IS_DEEP>(call, grid, block);
    if (!grid.fits_packs()) continue;
    offer<WIDE<T>, 2, IS_DEEP>(call, grid, block);
    offer<WIDE<T>, 4, IS_DEEP>(call, grid, block);
  }
}

BASELINE(stencil2d) { offer_shapes<false, T>(call, call.size(0), 1, call.size(1)); }
BASELINE(stencil3d) { offer_shapes<true, T>(call, call.size(0), call.size(1), call.size(2)); }
