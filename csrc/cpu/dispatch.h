// Which copy of the CPU kernels runs, and on which threads.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace wptfast::cpu {

// The instruction sets that this build has and this CPU can run, from the plainest to the fastest, which is the
// default.
std::vector<std::string> instruction_sets();
int active_instruction_set();  // an index into the above
void use_instruction_set(const std::string& name);

// Declares a function that each copy of the kernels defines; WPTFAST_KERNEL(name) is the active copy's.
#ifdef __x86_64__
// clang-format off
#define WPTFAST_DECLARE_KERNEL(...) \
  namespace baseline { __VA_ARGS__; } namespace avx2 { __VA_ARGS__; } namespace avx512 { __VA_ARGS__; }
// clang-format on
#define WPTFAST_KERNEL(name) \
  (active_instruction_set() == 2 ? avx512::name : active_instruction_set() == 1 ? avx2::name : baseline::name)
#else
#define WPTFAST_DECLARE_KERNEL(...) \
  namespace baseline {              \
  __VA_ARGS__;                      \
  }
#define WPTFAST_KERNEL(name) baseline::name
#endif

// The signature of torch_parallel_for in torch's stable C interface. Borrowing torch's pool, rather than linking an
// OpenMP runtime, follows torch.set_num_threads in every Python thread.
using RangeBody = void (*)(int64_t begin, int64_t end, void* context);
using ParallelFor = int32_t (*)(int64_t begin, int64_t end, int64_t grain, RangeBody body, void* context);

void use_thread_pool(ParallelFor pool);
void run_on_pool(int64_t count, RangeBody body, void* context);

// Calls body(begin, end) on ranges that cover [0, count), perhaps concurrently.
template <class Body>
void parallel_for(int64_t count, Body body) {
  run_on_pool(count, [](int64_t begin, int64_t end, void* f) { (*static_cast<Body*>(f))(begin, end); }, &body);
}

// The calling thread's scratch, aligned to 64 bytes and valid until its next request. It is kept between calls, so that
// it is still in cache, and is meant for sizes that do not grow with the input.
void* thread_scratch(size_t bytes);

}  // namespace wptfast::cpu
