#include "dispatch.h"

#include <algorithm>
#include <atomic>
#include <stdexcept>

namespace wptfast::cpu {

std::vector<std::string> instruction_sets() {
  std::vector<std::string> names{"baseline"};
#ifdef __x86_64__
  __builtin_cpu_init();
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return names;
  names.push_back("avx2");
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw") &&
      __builtin_cpu_supports("avx512dq")) {
    names.push_back("avx512");
  }
#endif
  return names;
}

namespace {
std::atomic<int> active = static_cast<int>(instruction_sets().size()) - 1;
ParallelFor thread_pool = nullptr;
}  // namespace

int active_instruction_set() { return active.load(std::memory_order_relaxed); }

void use_instruction_set(const std::string& name) {
  const auto names = instruction_sets();
  const auto found = std::find(names.begin(), names.end(), name);
  if (found == names.end()) throw std::invalid_argument("this CPU or build lacks the instruction set " + name);
  active = static_cast<int>(found - names.begin());
}

void use_thread_pool(ParallelFor pool) { thread_pool = pool; }

void run_on_pool(int64_t count, RangeBody body, void* context) {
  if (count == 1 || !thread_pool) return body(0, count, context);
  if (thread_pool(0, count, 1, body, context) != 0) throw std::runtime_error("a CPU kernel failed on torch's threads");
}

void* thread_scratch(size_t bytes) {
  struct alignas(64) CacheLine {
    char bytes[64];
  };
  thread_local std::vector<CacheLine> lines;
  if (lines.size() * sizeof(CacheLine) < bytes) lines = std::vector<CacheLine>(bytes / sizeof(CacheLine) + 1);
  return lines.data();
}

}  // namespace wptfast::cpu
