// cuBLAS and cuSPARSE, which reorder sums and fuse.
#include <vector>

#include <cublas_v2.h>
#include <cusparse.h>

#include "blas.cuh"

#ifdef FAST_MATH

template <class T, class Gemm> static void offer_gemm(Call& call, Gemm gemm, cublasOperation_t of_b) {
  const int n = call.size(0);
  offer_cublas(call, [&](auto handle) { return gemm(handle, of_b, AS_IS, n, n, n, &ONE<T>, call.in<T>(1), n, call.in<T>(0), n, &ZERO<T>, call.out<T>(), n); });
}

PEER(product_ikj) { offer_gemm<float>(call, cublasSgemm, AS_IS); }

PEER(product_zip) { offer_gemm<float>(call, cublasSgemm, TRANSPOSED); }

PEER(product_f64) { offer_gemm<double>(call, cublasDgemm, AS_IS); }

PEER(gram) {
  const int n = call.size(0);
  offer_cublas(call, [&](auto handle) {
    return cublasSsyrk(handle, CUBLAS_FILL_MODE_UPPER, TRANSPOSED, n, n, &ONE<float>, call.in<float>(0), n, &ZERO<float>, call.out<float>(), n);
  });
}

#else

static void offer_gemv(Call& call, cublasOperation_t operation, const float* x) {
  const int rows = call.size(0), columns = call.size(1);
  offer_cublas(call, [&](auto handle) { return cublasSgemv(handle, operation, columns, rows, &ONE<float>, call.in<float>(0), columns, x, 1, &ZERO<float>, call.out<float>(), 1); });
}

PEER(matvec_marked) { offer_gemv(call, TRANSPOSED, call.in<float>(1)); }

PEER(vecmat_marked) { offer_gemv(call, AS_IS, call.in<float>(1)); }

PEER(column_sums_marked) {
  const std::vector<float> on_host(call.size(0), 1);
  Scratch<float> ones(on_host.size());
  require(cudaMemcpyAsync(ones.data, on_host.data(), on_host.size() * sizeof(float), cudaMemcpyHostToDevice, call.stream));
  call.wait();
  offer_gemv(call, AS_IS, ones.data);
}

static void require(cusparseStatus_t status) {
  if (status != CUSPARSE_STATUS_SUCCESS) throw std::runtime_error(cusparseGetErrorString(status));
}

PEER(sparse_marked) {
  static cusparseHandle_t handle = nullptr;
  if (!handle) require(cusparseCreate(&handle));
  require(cusparseSetStream(handle, call.stream));

  const Span* in = call.inputs;
  cusparseSpMatDescr_t matrix;
  cusparseDnVecDescr_t x, y;
  require(cusparseCreateCsr(&matrix, call.output.count, in[3].count, in[2].count, in[0].address, in[1].address, in[2].address, CUSPARSE_INDEX_32I,
                            CUSPARSE_INDEX_32I, CUSPARSE_INDEX_BASE_ZERO, CUDA_R_32F));
  require(cusparseCreateDnVec(&x, in[3].count, in[3].address, CUDA_R_32F));
  require(cusparseCreateDnVec(&y, call.output.count, call.output.address, CUDA_R_32F));
  auto with_problem = [&](auto function, auto last) {
    require(function(handle, CUSPARSE_OPERATION_NON_TRANSPOSE, &ONE<float>, matrix, x, &ZERO<float>, y, CUDA_R_32F, CUSPARSE_SPMV_CSR_ALG1, last));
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

#endif
