// Everything that needs cuBLAS, which not every installation of nvcc has.
#include <cublas_v2.h>

#include "baseline.cuh"

static void require(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS) throw std::runtime_error("cuBLAS status " + std::to_string(int(status)));
}

// The warm-up creates it.
static cublasHandle_t handle() {
  static cublasHandle_t created = nullptr;
  if (!created) require(cublasCreate(&created));
  return created;
}

BASELINE(matvec_cublas) {
  return measure(call, [](Inputs in, Array out) {
    const int rows = out.count<float>(), columns = in[1].count<float>();
    const float one = 1, zero = 0;
    // cuBLAS stores columns together, so it sees the transpose.
    require(cublasSgemv(handle(), CUBLAS_OP_T, columns, rows, &one, in[0].as<float>(), columns, in[1].as<float>(), 1, &zero, out.as<float>(), 1));
  });
}
