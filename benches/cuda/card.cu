#include <cstdio>

#include "baseline.cuh"

// Writes the GPU's name to the output.
BASELINE(card_name) {
  return reporting_errors([&] {
    cudaDeviceProp card;
    require(cudaGetDeviceProperties(&card, 0));
    snprintf(call->output.as<char>(), call->output.bytes, "%s", card.name);
  });
}
