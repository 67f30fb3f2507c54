#include "../baseline.cuh"

__global__ void a_thread_a_cell(const float* a, const float* b, float* c, size_t n) {
  size_t row = blockIdx.y * blockDim.y + threadIdx.y, column = thread_number();
  float sum = 0;
  for (size_t k = 0; k < n; k++) sum += a[row * n + k] * b[k * n + column];
  c[row * n + column] = sum;
}

// The side is a multiple of 32.
BASELINE(matmul) {
  size_t n = call.size(0);
  call.offer("plain CUDA", [&] { call.launch(a_thread_a_cell, dim3(n / 32, n / 8), dim3(32, 8), call.in<float>(0), call.in<float>(1), call.out<float>(), n); });
}
