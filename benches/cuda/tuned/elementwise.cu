#include "../map.cuh"

BASELINE(add) { offer_formula<T>(call, Add<T>()); }
BASELINE(triad) { offer_formula<T>(call, Triad<T>{T(call.numbers[0])}); }
BASELINE(blend) { offer_formula<T>(call, Blend<T>()); }
