#include "../spmv.cuh"

template <class T, int... LANES> static void offer(Call& call) {
  (call.offer(std::to_string(LANES) + " lanes a row", [&] { multiply<LANES>(call, call.in<T>(3), call.out<T>()); }), ...);
}

BASELINE(spmv) { offer<T, 2, 4, 8, 16, 32>(call); }
