#include <atomic>
#include <thread>
#include <vector>

#include "../trip.cuh"

BASELINE(add_ordinary) {
  Trip<T> trip(call.output.count);
  Stream stream;
  call.offer("CUDA, ordinary memory", [&] {
    trip.add(stream, call.in<T>(0), call.in<T>(1), call.out<T>(), 0, call.output.count);
    stream.wait();
  });
}

// Each thread keeps its stream and its device memory. The output is the number of wrong sums.
BASELINE(threads) {
  const T* a = call.in<T>(0);
  const size_t n = call.inputs[0].count;
  std::atomic<size_t> wrong = 0;
  auto work = [&] {
    Trip<T> trip(n);
    Stream stream;
    for (size_t number = 0; number < call.size(1); number++) {
      std::vector<T> b(n, number), c(n, NAN);
      trip.add(stream, a, b.data(), c.data(), 0, n);
      stream.wait();
      for (size_t i = 0; i < n; i++)
        if (c[i] != a[i] + b[i]) wrong++;
    }
  };
  call.offer("CUDA, a stream a thread", [&] {
    std::vector<std::jthread> threads;
    for (size_t t = 0; t < call.size(0); t++) threads.emplace_back(work);
    threads.clear();
    *call.out<T>() = wrong;
  });
}
