#include <string>

#include "kernels.cuh"
#include "wpt.h"

namespace wptfast::cuda {
namespace {

void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // clears it
  throw std::runtime_error(std::string("wptfast's CUDA kernels failed: ") + cudaGetErrorString(status));
}

// Going back creates no context. Torch has just allocated the output on `device`, and it leaves that device current
// rather than return to one that has no context yet.
class DeviceGuard {
 public:
  explicit DeviceGuard(int device) : device_(device) {
    check(cudaGetDevice(&previous_));
    if (previous_ != device_) check(cudaSetDevice(device_));
  }
  DeviceGuard(const DeviceGuard&) = delete;
  DeviceGuard& operator=(const DeviceGuard&) = delete;
  ~DeviceGuard() {
    if (previous_ != device_) cudaSetDevice(previous_);
  }

 private:
  int device_;
  int previous_ = 0;
};

// A stream, with its device current for as long as this lives.
class Queue {
 public:
  Queue(int device, void* stream) : guard_(device), stream_(static_cast<cudaStream_t>(stream)) {
    check(cudaDeviceGetAttribute(&gpu_.multiprocessors, cudaDevAttrMultiProcessorCount, device));
    check(cudaDeviceGetAttribute(&gpu_.shared_bytes, cudaDevAttrMaxSharedMemoryPerBlockOptin, device));
  }

  const Gpu& gpu() const { return gpu_; }

  void clear(void* memory, size_t bytes) const { check(cudaMemsetAsync(memory, 0, bytes, stream_)); }

  // As many blocks as run at one time, and no more than there are units.
  template <class Kernel>
  unsigned resident_blocks(Kernel kernel, const Launch& launch) const {
    if (launch.units <= static_cast<unsigned>(gpu_.multiprocessors)) return launch.units;
    allow_shared_memory(kernel, launch);
    int blocks = 0;
    check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernel, launch.threads, launch.shared_bytes));
    return std::min<unsigned>(launch.units, blocks * gpu_.multiprocessors);
  }

  template <class Kernel, class... Arguments>
  void run(Kernel kernel, unsigned blocks, const Launch& launch, Arguments... arguments) const {
    allow_shared_memory(kernel, launch);
    cudaLaunchConfig_t config{};
    config.gridDim = blocks;
    config.blockDim = launch.threads;
    config.dynamicSmemBytes = launch.shared_bytes;
    config.stream = stream_;
    check(cudaLaunchKernelEx(&config, kernel, launch, arguments...));
  }

 private:
  // Always raised to the same value, so that threads with different plans cannot undo each other's setting.
  template <class Kernel>
  void allow_shared_memory(Kernel kernel, const Launch& launch) const {
    constexpr size_t kDefaultLimit = 48 << 10;
    if (launch.shared_bytes <= kDefaultLimit) return;
    check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, gpu_.shared_bytes));
  }

  DeviceGuard guard_;
  cudaStream_t stream_;
  Gpu gpu_{};
};

// Runs the passes of one job with the kernels for <T, kTaps>.
template <class T, int kTaps>
struct Runner {
  const Queue& queue;
  const Allocate& allocate;

  void run(const ForwardJob& job) const {
    chain_forward(job, Planner(queue.gpu(), false).passes(job.transform), allocate, forward_pass());
  }

  void run(const BackwardJob& job) const {
    const Planner planner(queue.gpu(), job.grad_filters != nullptr);
    GradientTarget<T> target{static_cast<T*>(job.grad_filters), false, nullptr, nullptr};
    chain_backward(job, planner.passes(job.transform), allocate, forward_pass(),
                   [&](const Pass& pass, const void* signal, const void* grad_coeffs, void* grad_signal) {
                     const auto kernel = backward_kernel<T, kTaps>;
                     const Launch launch = planner.launch(pass);
                     // Blocks that stay for many units leave few sums for the last of them to add.
                     const unsigned blocks = signal ? queue.resident_blocks(kernel, launch) : launch.units;
                     if (signal) add_scratch(target, size_t{blocks} * 2 * pass.transform.taps);
                     queue.run(kernel, blocks, launch, signal, grad_coeffs, grad_signal, target);
                     target.add = true;
                   });
  }

  auto forward_pass() const {
    return [this](const Pass& pass, const void* signal, void* coeffs) {
      const Launch launch = Planner(queue.gpu(), false).launch(pass);
      queue.run(forward_kernel<T, kTaps>, launch.units, launch, signal, coeffs);
    };
  }

  // Each launch has a counter of its own, which keeps streams and graph replays apart.
  void add_scratch(GradientTarget<T>& target, size_t sums) const {
    target.block_sums = static_cast<T*>(allocate(sums * sizeof(T) + sizeof(unsigned)));
    target.finished = reinterpret_cast<unsigned*>(target.block_sums + sums);
    queue.clear(target.finished, sizeof(unsigned));
  }
};

template <size_t kCandidate = 0, class Job>
void dispatch(const Job& job, const Allocate& allocate, const Queue& queue) {
  if constexpr (kCandidate < kFixedTaps.size()) {
    constexpr int kTaps = kFixedTaps[kCandidate];
    if (fixed_taps(job.transform) == kTaps) return Runner<float, kTaps>{queue, allocate}.run(job);
    dispatch<kCandidate + 1>(job, allocate, queue);
  } else if (job.transform.dtype == Dtype::kFloat64) {
    Runner<double, 0>{queue, allocate}.run(job);
  } else {
    Runner<float, 0>{queue, allocate}.run(job);
  }
}

}  // namespace

void forward(const ForwardJob& job, const Allocate& allocate, int device, void* stream) {
  dispatch(job, allocate, Queue(device, stream));
}

void backward(const BackwardJob& job, const Allocate& allocate, int device, void* stream) {
  dispatch(job, allocate, Queue(device, stream));
}

}  // namespace wptfast::cuda
