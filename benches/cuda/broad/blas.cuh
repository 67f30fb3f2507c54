// cuBLAS stores columns together, so it sees the transpose of each matrix. A source that includes
// this includes `cublas_v2.h` first, by which the benchmark knows to link it.
#pragma once

#include "peer.cuh"

inline void require(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS) throw std::runtime_error(cublasGetStatusString(status));
}

template <class T> constexpr T ONE = 1;
template <class T> constexpr T ZERO = 0;

constexpr cublasOperation_t AS_IS = CUBLAS_OP_N, TRANSPOSED = CUBLAS_OP_T;

inline cublasHandle_t cublas_on(cudaStream_t stream) {
  static cublasHandle_t handle = nullptr;
  if (!handle) require(cublasCreate(&handle));
  require(cublasSetStream(handle, stream));
  return handle;
}

// `work` gets a handle, and returns the status of its last call.
template <class Work> void offer_cublas(Call& call, Work work) {
  const cublasHandle_t handle = cublas_on(call.stream);
  call.offer("cuBLAS", [&] { require(work(handle)); });
}
