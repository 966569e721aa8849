// The CPU transform's entry points.
#pragma once

#include "../job.h"

namespace wptfast::cpu {

void forward(const ForwardJob& job, const Allocate& allocate);
void backward(const BackwardJob& job, const Allocate& allocate);

}  // namespace wptfast::cpu
