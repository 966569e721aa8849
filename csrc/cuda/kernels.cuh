// The two kernels. `T` is the type of the sums; the stored types are chosen at run time, where values enter and leave.
#pragma once

#include "filter_gradient.cuh"
#include "transfer.cuh"

namespace wptfast::cuda {

// One block per unit.
template <class T, int kTaps>
__global__ void __launch_bounds__(kMaxThreads, 1)
    forward_kernel(const __grid_constant__ Launch launch, const void* signal, void* coeffs) {
  const Transform& transform = launch.pass.transform;
  const Unit unit = make_unit(launch, blockIdx.x);
  Transfer<T>(launch, unit, End::kSignal).load(signal);
  stage_filters<T>(transform);
  finish_loads();

  const Filters<T, kTaps> filters(transform.taps);
  T* const direct = Transfer<T>(launch, unit, End::kLeaves).direct(coeffs);
  const int shared_levels = direct ? transform.levels - 1 : transform.levels;
#pragma unroll 1
  for (int level = 0; level < shared_levels; ++level) {
    analyse(Split(launch, unit, level), filters);
    __syncthreads();
  }
  if (!direct) return Transfer<T>(launch, unit, End::kLeaves).store(coeffs);

  const Split split(launch, unit, shared_levels);
  analyse(split, filters, [&](Layer layer, int index, const Quad<T>& quad) {
    const unsigned in_unit = index - split.children.offset + 2 * layer.first_node * split.children.length;
    *reinterpret_cast<Quad<T>*>(direct + in_unit) = quad;
  });
}

// Blocks take the units in turn. For the filter gradient a unit's levels are first recomputed; on the way back up each
// is then overwritten by its gradient. `grad_signal` may be null.
template <class T, int kTaps>
__global__ void __launch_bounds__(kMaxThreads, 1)
    backward_kernel(const __grid_constant__ Launch launch, const void* signal, const void* grad_coeffs,
                    void* grad_signal, const GradientTarget<T> target) {
  const Transform& transform = launch.pass.transform;
  stage_filters<T>(transform);
  __syncthreads();
  const Filters<T, kTaps> filters(transform.taps);
  FilterGradient<T, kTaps> filter_gradient(filters);

#pragma unroll 1
  for (unsigned index = blockIdx.x; index < launch.units; index += gridDim.x) {
    const Unit unit = make_unit(launch, index);
    Transfer<T>(launch, unit, End::kLeaves).load(grad_coeffs);
    if (target.grad_filters) Transfer<T>(launch, unit, End::kSignal).load(signal);
    finish_loads();

#pragma unroll 1
    for (int level = 0; target.grad_filters && level + 1 < transform.levels; ++level) {
      analyse(Split(launch, unit, level), filters);
      __syncthreads();
    }
#pragma unroll 1
    for (int level = transform.levels - 1; level >= 0; --level) {
      const Split split(launch, unit, level);
      if (target.grad_filters) {
        filter_gradient.add_level(split);
        __syncthreads();
      }
      if (level == 0 && !grad_signal) break;
      synthesise(split, filters);
      __syncthreads();
    }
    if (grad_signal) {
      Transfer<T>(launch, unit, End::kSignal).store(grad_signal);
      __syncthreads();
    }
  }
  if (target.grad_filters) filter_gradient.finish(target, transform.shared_filter);
}

}  // namespace wptfast::cuda
