#include "baseline.cuh"

__global__ void rounds(float* data, size_t n, float scale) {
  size_t i = thread_number();
  if (i >= n) return;
  float v = data[i];
  for (int round = 0; round < 100; round++) {
    // One range reduction serves both.
    float sine, cosine;
    sincosf(v, &sine, &cosine);
    v = sine * scale + cosine;
  }
  data[i] = v;
}

BASELINE(transform_sincosf) {
  return measure(call, [&](Inputs, Array data) {
    size_t n = data.count<float>();
    rounds<<<blocks(n), BLOCK>>>(data.as<float>(), n, float(call->numbers[0]));
  });
}
