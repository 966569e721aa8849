// Carves a thread's scratch into aligned arrays.
#pragma once

#include "dispatch.h"
#include "simd.h"

#if defined(__SANITIZE_ADDRESS__)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(address, size) ((void)(address), (void)(size))
#define ASAN_UNPOISON_MEMORY_REGION(address, size) ((void)(address), (void)(size))
#endif

namespace wptfast::cpu::WPTFAST_ISA {

class Scratch {
 public:
  // Calls layout(*this) twice: to learn the size, then to hand out the arrays.
  template <class Layout>
  explicit Scratch(Layout layout) {
    layout(*this);
    base_ = static_cast<char*>(thread_scratch(used_));
    used_ = 0;
    layout(*this);
  }

  ~Scratch() { ASAN_UNPOISON_MEMORY_REGION(base_, used_); }

  template <class T>
  T* take(int64_t count) {
    const size_t begin = used_, end = begin + count * sizeof(T);
    // The gap lets the address sanitizer see an overrun, and keeps equal arrays off the same cache sets.
    used_ = (end + 127) / 64 * 64;
    if (!base_) return nullptr;
    ASAN_POISON_MEMORY_REGION(base_ + end, used_ - end);
    return reinterpret_cast<T*>(base_ + begin);
  }

 private:
  char* base_ = nullptr;
  size_t used_ = 0;
};

}  // namespace wptfast::cpu::WPTFAST_ISA
