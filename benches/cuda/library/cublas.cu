// cuBLAS stores columns together, so it sees the transpose of each matrix.
#include <type_traits>

#include <cublas_v2.h>

#include "../baseline.cuh"

static void require(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS) throw std::runtime_error(cublasGetStatusString(status));
}

// Offers the one of two functions that is for `T`.
template <class T, class Single, class Double, class... Arguments> static void offer(Call& call, Single in_single, Double in_double, Arguments... arguments) {
  static cublasHandle_t handle = nullptr;
  if (!handle) require(cublasCreate(&handle));
  require(cublasSetStream(handle, call.stream));
  call.offer("cuBLAS", [&] {
    if constexpr (std::is_same_v<T, float>) require(in_single(handle, arguments...));
    else require(in_double(handle, arguments...));
  });
}

template <class T> constexpr T ONE = 1;
template <class T> constexpr T ZERO = 0;

BASELINE(dot) { offer<T>(call, cublasSdot, cublasDdot, int(call.inputs[0].count), call.in<T>(0), 1, call.in<T>(1), 1, call.out<T>()); }

BASELINE(transpose) {
  int rows = call.size(0), columns = call.size(1);
  offer<T>(call, cublasSgeam, cublasDgeam, CUBLAS_OP_T, CUBLAS_OP_N, rows, columns, &ONE<T>, call.in<T>(0), columns, &ZERO<T>, call.out<T>(), rows, call.out<T>(), rows);
}

BASELINE(matvec) {
  int rows = call.output.count, columns = call.inputs[1].count;
  offer<T>(call, cublasSgemv, cublasDgemv, CUBLAS_OP_T, columns, rows, &ONE<T>, call.in<T>(0), columns, call.in<T>(1), 1, &ZERO<T>, call.out<T>(), 1);
}

// It fuses, which sets the speed of a matrix product.
#ifdef FAST_MATH
BASELINE(matmul) {
  int n = call.size(0);
  offer<T>(call, cublasSgemm, cublasDgemm, CUBLAS_OP_N, CUBLAS_OP_N, n, n, n, &ONE<T>, call.in<T>(1), n, call.in<T>(0), n, &ZERO<T>, call.out<T>(), n);
}
#endif
