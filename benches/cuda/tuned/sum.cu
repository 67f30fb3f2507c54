#include "../reduce.cuh"

template <int U, bool IS_DOT, class T> static void offer(Call& call, const Totals<T>& totals) {
  for (unsigned each : {4, 16}) {
    unsigned grid = each * multiprocessors();
    call.offer(shape_name(16, U, 512) + " x " + std::to_string(grid), [&] {
      call.launch(sum_packs<U, IS_DOT, T>, grid, 512, call.in<T>(0), call.in<T>(1), call.inputs[0].count, totals.total);
      *call.out<T>() = totals.wait(call);
    });
  }
}

template <bool IS_DOT, class T> static void offer_shapes(Call& call) {
  if (!are_in_step(call.in<T>(0), call.in<T>(1))) return;
  Totals<T> totals;
  offer<2, IS_DOT>(call, totals);
  offer<4, IS_DOT>(call, totals);
}

BASELINE(sum) { offer_shapes<false, T>(call); }
BASELINE(dot) { offer_shapes<true, T>(call); }
