#include "../trip.cuh"

// One pinned copy up and one down, at the same time.
BASELINE(link) {
  const size_t up = call.size(0), down = call.size(1);
  char* host = pinned<char>(up + down);
  Scratch<char> device(up + down);
  Stream upwards, downwards;
  call.offer("pinned copies, both ways at once", [&] {
    upwards.copy(device.data, host, up, cudaMemcpyHostToDevice);
    downwards.copy(host + up, device.data + up, down, cudaMemcpyDeviceToHost);
    upwards.wait();
    downwards.wait();
  });
}
