// What every baseline shares. Each `.cu` file becomes a library that the benchmark loads, so both
// sides work on the same memory, and the same code checks their results.
#pragma once

#include <cstdint>
#include <cstdio>
#include <stdexcept>
#include <string>

#include <cuda_runtime.h>

constexpr unsigned BLOCK = 256, WARP = 32;

inline unsigned blocks(size_t items, size_t in_each = BLOCK) { return items ? (items + in_each - 1) / in_each : 1; }

__device__ inline size_t thread_number() { return blockIdx.x * size_t(blockDim.x) + threadIdx.x; }

__device__ inline size_t thread_count() { return gridDim.x * size_t(blockDim.x); }

inline void require(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

inline unsigned multiprocessors() {
  int count;
  require(cudaDeviceGetAttribute(&count, cudaDevAttrMultiProcessorCount, 0));
  return count;
}

template <class... Parameters, class... Arguments>
void launch(cudaStream_t stream, void (*kernel)(Parameters...), dim3 grid, dim3 block, Arguments... arguments) {
  kernel<<<grid, block, 0, stream>>>(arguments...);
}

// Device memory, zeroed, for the length of a scope.
template <class T> struct Scratch {
  T* data;

  explicit Scratch(size_t count) {
    require(cudaMalloc(&data, (count + 1) * sizeof(T)));
    require(cudaMemset(data, 0, (count + 1) * sizeof(T)));
    require(cudaDeviceSynchronize());
  }
  Scratch(const Scratch&) = delete;
  ~Scratch() { cudaFree(data); }
};

// Pinned memory, which kernels can write too. Pinning is slow, so every call gets the same.
template <class T> static T* pinned(size_t count) {
  static T* data = nullptr;
  static size_t held = 0;
  if (count > held) {
    if (data) require(cudaFreeHost(data));
    require(cudaMallocHost(&data, count * sizeof(T)));
    held = count;
  }
  return data;
}

// `Span` and `Call` have the layout of their namesakes in `compare/cuda/call.rs`.
struct Span {
  void* address;
  size_t count;
};

struct Call {
  const Span* inputs;
  const double* numbers;
  Span output;
  cudaStream_t stream;
  size_t width;
  int way;
  unsigned calls;
  double seconds;
  char label[64];

  template <class T> const T* in(int number) const { return static_cast<const T*>(inputs[number].address); }
  template <class T> T* out() const { return static_cast<T*>(output.address); }
  size_t size(int number) const { return numbers[number]; }
  void wait() const { require(cudaStreamSynchronize(stream)); }

  template <class Kernel, class... Arguments> void launch(Kernel kernel, dim3 grid, dim3 block, Arguments... arguments) const {
    ::launch(stream, kernel, grid, block, arguments...);
  }

  // Offers one way to do the work. If it is the one that is asked for, this times it as `Rig::time`
  // times hetacc, and returns true.
  template <class Work> bool offer(const std::string& name, Work work) {
    if (way-- != 0) return false;
    snprintf(label, sizeof label, "%s", name.c_str());
    if (calls == 0) return false;
    cudaEvent_t before, after;
    require(cudaEventCreate(&before));
    require(cudaEventCreate(&after));
    if (calls > 1) work();
    require(cudaEventRecord(before, stream));
    for (unsigned k = 0; k < calls; k++) work();
    require(cudaEventRecord(after, stream));
    require(cudaEventSynchronize(after));
    require(cudaGetLastError());
    float milliseconds;
    require(cudaEventElapsedTime(&milliseconds, before, after));
    seconds = milliseconds / 1e3;
    require(cudaEventDestroy(before));
    require(cudaEventDestroy(after));
    return true;
  }
};

// Returns null, or else what went wrong: no exception may reach the caller, which is Rust.
inline const char* enter(Call& call, void (*in_single)(Call&), void (*in_double)(Call&)) {
  static std::string message;
  try {
    require(cudaSetDevice(0));
    (call.width == sizeof(float) ? in_single : in_double)(call);
    return nullptr;
  } catch (const std::exception& error) {
    message = error.what();
    return message.c_str();
  }
}

// Starts a function of `call` and of the float type `T`, which offers its ways.
#define BASELINE(name)                                      \
  template <class T> static void ways_of_##name(Call& call); \
  extern "C" const char* baseline_##name(Call* call) { return enter(*call, ways_of_##name<float>, ways_of_##name<double>); } \
  template <class T> static void ways_of_##name(Call& call)
