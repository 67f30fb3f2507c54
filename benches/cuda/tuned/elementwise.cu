#include "../map.cuh"

BASELINE(add) { offer_formula<T>(call, Add<T>()); }
BASELINE(blend) { offer_formula<T>(call, Blend<T>()); }
