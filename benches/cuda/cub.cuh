#pragma once

#include "baseline.cuh"

// CUB's functions first say how much scratch memory they need.
template <class Algorithm, class Then> void offer_cub(Call& call, Algorithm algorithm, Then then) {
  size_t bytes = 0;
  require(algorithm(nullptr, bytes));
  Scratch<char> scratch(bytes);
  call.offer("CUB", [&] {
    require(algorithm(scratch.data, bytes));
    then();
  });
}

template <class Algorithm> void offer_cub(Call& call, Algorithm algorithm) {
  offer_cub(call, algorithm, [] {});
}
