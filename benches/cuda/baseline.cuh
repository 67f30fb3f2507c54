// What every baseline shares. Each `.cu` file becomes a library that the benchmark loads, so both
// sides get the same host arrays, and the same code checks their results.
#pragma once

#include <chrono>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <vector>

#include <cuda_runtime.h>

// `Array` and `Call` have the layout of their namesakes in `compare/cuda.rs`.
struct Array {
  void* data;
  size_t bytes;

  template <class T> T* as() const { return static_cast<T*>(data); }
  template <class T> size_t count() const { return bytes / sizeof(T); }
};

struct Call {
  const Array* inputs;
  size_t input_count;
  const double* numbers;
  Array output;
  bool reads_output;
  double kernel_seconds;
  double seconds_with_copies;
};

// An entry returns null, or else what went wrong.
#define BASELINE(name) extern "C" const char* name(Call* call)

constexpr unsigned BLOCK = 256;

inline unsigned blocks(size_t items, size_t in_each = BLOCK) { return (items + in_each - 1) / in_each; }

__device__ inline size_t thread_number() { return blockIdx.x * size_t(blockDim.x) + threadIdx.x; }

inline void require(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

// No exception may reach the caller, which is Rust.
template <class Work> const char* reporting_errors(Work work) {
  static std::string message;
  try {
    work();
    return nullptr;
  } catch (const std::exception& error) {
    message = error.what();
    return message.c_str();
  }
}

// The device memory and the timers of one call. Like hetacc's, the memory comes from a pool that
// keeps it for the next call.
class Resources {
 public:
  Resources() {
    cudaMemPool_t pool;
    uint64_t keep_all = UINT64_MAX;
    require(cudaDeviceGetDefaultMemPool(&pool, 0));
    require(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &keep_all));
    require(cudaEventCreate(&before));
    require(cudaEventCreate(&after));
  }

  Resources(const Resources&) = delete;

  ~Resources() {
    for (void* data : memory) cudaFreeAsync(data, 0);
    cudaEventDestroy(before);
    cudaEventDestroy(after);
    cudaDeviceSynchronize();
  }

  Array allocate(size_t bytes) {
    void* data;
    require(cudaMallocAsync(&data, bytes, 0));
    memory.push_back(data);
    return {data, bytes};
  }

  cudaEvent_t before, after;

 private:
  std::vector<void*> memory;
};

// Uploads from ordinary memory, calls `launch(inputs, output)` with the device's arrays, and
// downloads. The kernel's time is taken as hetacc takes its own: with events around one launch,
// on an idle device, just after the upload.
template <class Launch> const char* measure(Call* call, Launch launch) {
  return reporting_errors([&] {
    Resources resources;
    std::vector<Array> inputs;
    for (size_t i = 0; i < call->input_count; i++) inputs.push_back(resources.allocate(call->inputs[i].bytes));
    Array output = resources.allocate(call->output.bytes);
    // As floats these bytes are NaNs, so the last call's result cannot pass for this one's.
    require(cudaMemset(output.data, 0xff, output.bytes));
    require(cudaDeviceSynchronize());

    auto start = std::chrono::steady_clock::now();
    auto upload = [](Array to, Array from) { require(cudaMemcpy(to.data, from.data, from.bytes, cudaMemcpyHostToDevice)); };
    for (size_t i = 0; i < inputs.size(); i++) upload(inputs[i], call->inputs[i]);
    if (call->reads_output) upload(output, call->output);
    require(cudaDeviceSynchronize());

    require(cudaEventRecord(resources.before));
    launch(inputs, output);
    require(cudaEventRecord(resources.after));
    require(cudaGetLastError());

    require(cudaMemcpy(call->output.data, output.data, output.bytes, cudaMemcpyDeviceToHost));
    call->seconds_with_copies = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    float milliseconds;
    require(cudaEventSynchronize(resources.after));
    require(cudaEventElapsedTime(&milliseconds, resources.before, resources.after));
    call->kernel_seconds = milliseconds / 1e3;
  });
}

using Inputs = const std::vector<Array>&;
