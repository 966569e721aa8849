// The CUDA kernels' entry points. They enqueue work on `stream` of `device`, never synchronise or allocate, and throw
// std::runtime_error if a launch fails.
#pragma once

#include "../job.h"

namespace wptfast::cuda {

void forward(const ForwardJob& job, const Allocate& allocate, int device, void* stream);
void backward(const BackwardJob& job, const Allocate& allocate, int device, void* stream);

}  // namespace wptfast::cuda
