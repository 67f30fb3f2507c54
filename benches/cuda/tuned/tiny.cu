#include "../map.cuh"

BASELINE(tiny) {
  call.offer("a launch and a wait", [&] {
    map_wide<T>(call.stream, call.in<T>(0), call.in<T>(1), call.out<T>(), call.output.count, Add<T>());
    call.wait();
  });
}
