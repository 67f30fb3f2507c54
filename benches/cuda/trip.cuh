// An add from the host's memory and back.
#pragma once

#include "map.cuh"

struct Stream {
  cudaStream_t raw;

  Stream() { require(cudaStreamCreateWithFlags(&raw, cudaStreamNonBlocking)); }
  Stream(const Stream&) = delete;
  ~Stream() { cudaStreamDestroy(raw); }

  void wait() const { require(cudaStreamSynchronize(raw)); }

  template <class T> void copy(T* to, const T* from, size_t count, cudaMemcpyKind kind) const {
    require(cudaMemcpyAsync(to, from, count * sizeof(T), kind, raw));
  }
};

// The three arrays on the device.
template <class T> struct Trip {
  Scratch<T> a, b, c;

  explicit Trip(size_t n) : a(n), b(n), c(n) {}

  // Queues the copies and the kernel for `count` elements, which the device holds from `at` on.
  void add(const Stream& stream, const T* host_a, const T* host_b, T* host_c, size_t at, size_t count) const {
    stream.copy(a.data + at, host_a, count, cudaMemcpyHostToDevice);
    stream.copy(b.data + at, host_b, count, cudaMemcpyHostToDevice);
    map_wide<T>(stream.raw, a.data + at, b.data + at, c.data + at, count, Add<T>());
    stream.copy(host_c, c.data + at, count, cudaMemcpyDeviceToHost);
  }
};
