#include <cusparse.h>

#include "../baseline.cuh"

static void require(cusparseStatus_t status) {
  if (status != CUSPARSE_STATUS_SUCCESS) throw std::runtime_error(cusparseGetErrorString(status));
}

BASELINE(spmv) {
  // Not every release of cuSPARSE takes arrays that start off 16 bytes.
  if (uintptr_t(call.in<T>(2)) % 16 != 0) return;
  static cusparseHandle_t handle = nullptr;
  if (!handle) require(cusparseCreate(&handle));
  require(cusparseSetStream(handle, call.stream));

  const Span* in = call.inputs;
  const cudaDataType type = sizeof(T) == sizeof(float) ? CUDA_R_32F : CUDA_R_64F;
  const T one = 1, zero = 0;
  cusparseSpMatDescr_t matrix;
  cusparseDnVecDescr_t x, y;
  require(cusparseCreateCsr(&matrix, call.output.count, in[3].count, in[2].count, in[0].address, in[1].address, in[2].address, CUSPARSE_INDEX_32I,
                            CUSPARSE_INDEX_32I, CUSPARSE_INDEX_BASE_ZERO, type));
  require(cusparseCreateDnVec(&x, in[3].count, in[3].address, type));
  require(cusparseCreateDnVec(&y, call.output.count, call.output.address, type));
  auto with_problem = [&](auto function, auto last) {
    require(function(handle, CUSPARSE_OPERATION_NON_TRANSPOSE, &one, matrix, x, &zero, y, type, CUSPARSE_SPMV_CSR_ALG1, last));
  };

  size_t bytes;
  with_problem(cusparseSpMV_bufferSize, &bytes);
  Scratch<char> scratch(bytes);
  with_problem(cusparseSpMV_preprocess, scratch.data);
  call.offer("cuSPARSE", [&] { with_problem(cusparseSpMV, scratch.data); });
  call.wait();
  require(cusparseDestroySpMat(matrix));
  require(cusparseDestroyDnVec(x));
  require(cusparseDestroyDnVec(y));
}
