// Products of large matrices.
#include "tiles.cuh"

template <class T> static void offer_square(Call& call) {
  const int n = call.size(0);
  offer_product<T>(call, AlongK<T>{call.in<T>(0), n}, AcrossK<T>{call.in<T>(1), n}, {n, n, n});
}

PEER(product_ikj) { offer_square<float>(call); }

PEER(product_f64) { offer_square<double>(call); }

PEER(product_zip) {
  const int n = call.size(0);
  offer_product<float>(call, AlongK<float>{call.in<float>(0), n}, AlongK<float>{call.in<float>(1), n}, {n, n, n});
}

PEER(gram) {
  const int n = call.size(0);
  const AlongK<float> a{call.in<float>(0), n};
  offer_product<float>(call, a, a, {n, n, n, true});
}
