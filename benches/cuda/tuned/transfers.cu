#include <algorithm>
#include <barrier>
#include <cstring>
#include <thread>
#include <vector>

#include "../trip.cuh"

// The arrays are copied to pinned memory before the clock starts, and back after it stops.
BASELINE(add_pinned) {
  const size_t n = call.output.count, spaced = blocks(n, 1024) * 1024;
  T *a = pinned<T>(3 * spaced), *b = a + spaced, *c = b + spaced;
  if (call.calls > 0) {
    std::jthread copies[] = {std::jthread([&] { std::copy_n(call.in<T>(0), n, a); }), std::jthread([&] { std::copy_n(call.in<T>(1), n, b); }),
                             std::jthread([&] { std::fill_n(c, n, NAN); })};
  }
  Trip<T> trip(n);
  Stream streams[4];
  for (size_t chunk : {1 << 20, 1 << 21}) {
    bool has_run = call.offer("CUDA, four streams, " + std::to_string(chunk * sizeof(T) >> 20) + " MiB chunks", [&] {
      for (size_t at = 0; at < n; at += chunk) trip.add(streams[at / chunk % 4], a + at, b + at, c + at, at, std::min(chunk, n - at));
      for (Stream& stream : streams) stream.wait();
    });
    if (has_run) std::copy_n(c, n, call.out<T>());
  }
}

// Each host thread stages its chunks through two pinned slots of its own.
BASELINE(add_staged) {
  constexpr size_t CHUNK = 1 << 18;
  const size_t n = call.output.count, count = std::min(16u, std::thread::hardware_concurrency());
  Trip<T> trip(n);
  std::vector<Stream> streams(2 * count);
  T* slots = pinned<T>(streams.size() * 3 * CHUNK);

  auto share = [&](size_t me) {
    const size_t stride = count * CHUNK;
    // Each turn takes the result of the turn before last out of its slot, and fills the slot again.
    for (size_t at = me * CHUNK, turn = 0; at < n + 2 * stride; at += stride, turn++) {
      const Stream& stream = streams[2 * me + turn % 2];
      T *a = slots + (2 * me + turn % 2) * 3 * CHUNK, *b = a + CHUNK, *c = b + CHUNK;
      if (turn >= 2) {
        stream.wait();
        std::copy_n(c, std::min(CHUNK, n + 2 * stride - at), call.out<T>() + at - 2 * stride);
      }
      if (at >= n) continue;
      size_t len = std::min(CHUNK, n - at);
      std::copy_n(call.in<T>(0) + at, len, a);
      std::copy_n(call.in<T>(1) + at, len, b);
      trip.add(stream, a, b, c, at, len);
    }
  };

  // The threads outlast the calls, as hetacc's do.
  std::barrier gate(count + 1);
  bool is_over = false;
  std::vector<std::jthread> threads;
  for (size_t me = 0; me < count; me++)
    threads.emplace_back([&, me] {
      for (gate.arrive_and_wait(); !is_over; gate.arrive_and_wait()) share(me), gate.arrive_and_wait();
    });
  call.offer("CUDA, staged by " + std::to_string(count) + " threads", [&] { gate.arrive_and_wait(), gate.arrive_and_wait(); });
  is_over = true;
  gate.arrive_and_wait();
}
