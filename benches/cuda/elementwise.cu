#include "baseline.cuh"

struct Add {
  __device__ float operator()(float a, float b) const { return a + b; }
};

struct Blend {
  __device__ float operator()(float a, float b) const { return a * b + sqrtf(a * a + b * b); }
};

// Four elements a thread, in 16-byte loads and stores. The last thread takes what is left.
template <class Op>
__global__ void by_float4(const float* __restrict__ a, const float* __restrict__ b, float* __restrict__ c, size_t n, Op op) {
  size_t quad = thread_number();
  if (quad < n / 4) {
    float4 x = reinterpret_cast<const float4*>(a)[quad], y = reinterpret_cast<const float4*>(b)[quad];
    reinterpret_cast<float4*>(c)[quad] = {op(x.x, y.x), op(x.y, y.y), op(x.z, y.z), op(x.w, y.w)};
  } else {
    for (size_t i = 4 * quad; i < n; i++) c[i] = op(a[i], b[i]);
  }
}

template <class Op> static const char* elementwise(Call* call, Op op) {
  return measure(call, [&](Inputs in, Array out) {
    size_t n = out.count<float>();
    by_float4<<<blocks(n, 4 * BLOCK), BLOCK>>>(in[0].as<float>(), in[1].as<float>(), out.as<float>(), n, op);
  });
}

BASELINE(add_float4) { return elementwise(call, Add{}); }

BASELINE(blend_float4) { return elementwise(call, Blend{}); }
