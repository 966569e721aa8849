// The whole boundary between Python and the kernels. Tensors arrive as addresses: wptfast/ops checks them first, and
// memory safety rests on those checks.
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "cpu/chain_plan.h"
#include "cpu/dispatch.h"
#include "cpu/profile.h"
#include "cpu/wpt.h"
#include "cuda_note.h"

#ifdef WPTFAST_WITH_CUDA
#include "cuda/wpt.h"
#endif

namespace py = pybind11;
using namespace wptfast;

namespace {

void* pointer(uintptr_t address) { return reinterpret_cast<void*>(address); }

// Coefficients come in PyWavelets' order: the leaves, and then a pyramid's details from the last level up.
using Addresses = std::vector<uintptr_t>;

// A transform but for its addresses, made once for each kind of call.
struct Plan {
  Transform transform;
  std::vector<int64_t> interleaved;  // of the signal, and then of the coefficients

  Transform with(uintptr_t filters) const {
    Transform complete = transform;
    complete.filters = pointer(filters);
    return complete;
  }

  Input input(uintptr_t address, size_t tensor) const { return {pointer(address), interleaved.at(tensor)}; }
};

// Runs without the GIL, on the CPU if `gpu` is negative. Scratch comes from `new_scratch(bytes, gpu)`, a torch tensor
// that lives until the return.
template <class Job, class OnCpu, class OnCuda>
void run(const Job& job, int gpu, uintptr_t stream, py::handle new_scratch, OnCpu on_cpu, OnCuda on_cuda) {
  std::vector<py::object> scratch;
  const auto allocate = [&](size_t bytes) {
    py::gil_scoped_acquire gil;
    return pointer(scratch.emplace_back(new_scratch(bytes, gpu)).attr("data_ptr")().cast<uintptr_t>());
  };
  py::gil_scoped_release no_gil;
  if (gpu < 0) return on_cpu(job, std::cref(allocate));
  on_cuda(job, std::cref(allocate), gpu, pointer(stream));
}

#ifdef WPTFAST_WITH_CUDA
constexpr bool kHasCuda = true;
#else
constexpr bool kHasCuda = false;
namespace cuda {
constexpr auto forward = [](auto&&...) { throw std::logic_error("wptfast was built without CUDA"); };
constexpr auto backward = forward;
}  // namespace cuda
#endif

void forward(const Plan& plan, int gpu, uintptr_t stream, py::handle new_scratch, uintptr_t filters, uintptr_t signal,
             const Addresses& coeffs) {
  std::vector<void*> details(coeffs.size() - 1);
  for (size_t i = 1; i < coeffs.size(); ++i) details[details.size() - i] = pointer(coeffs[i]);
  const ForwardJob job{plan.with(filters), plan.input(signal, 0), pointer(coeffs[0]),
                       details.empty() ? nullptr : details.data()};
  run(job, gpu, stream, new_scratch, cpu::forward, cuda::forward);
}

void backward(const Plan& plan, int gpu, uintptr_t stream, py::handle new_scratch, uintptr_t filters, uintptr_t signal,
              const Addresses& grads, uintptr_t grad_signal, uintptr_t grad_filters) {
  std::vector<Input> details(grads.size() - 1);
  for (size_t i = 1; i < grads.size(); ++i) details[details.size() - i] = plan.input(grads[i], 1 + i);
  const BackwardJob job{plan.with(filters),   plan.input(signal, 0), plan.input(grads[0], 1),
                        pointer(grad_signal), pointer(grad_filters), details.empty() ? nullptr : details.data()};
  run(job, gpu, stream, new_scratch, cpu::backward, cuda::backward);
}

}  // namespace

PYBIND11_MODULE(_C, m) {
  m.attr("HAS_CUDA") = kHasCuda;
  m.attr("CUDA_NOTE") = kCudaNote;
  m.attr("MAX_TAPS") = kMaxTaps;

  m.def("instruction_sets", cpu::instruction_sets);
  m.def("instruction_set", [] { return cpu::instruction_sets()[cpu::active_instruction_set()]; });
  m.def("use_instruction_set", cpu::use_instruction_set);
  m.def("use_thread_pool",
        [](uintptr_t address) { cpu::use_thread_pool(reinterpret_cast<cpu::ParallelFor>(address)); });

  py::class_<Plan>(m, "Plan")
      .def(py::init([](int dtype, int64_t rows, int64_t length, int levels, int taps, bool shared_filter, int tree,
                       int mode, int64_t banks, int64_t bank_rows, const std::vector<int64_t>& interleaved) {
        return Plan{{Dtype{dtype}, rows, length, levels, nullptr, taps, shared_filter, Tree{tree}, Mode{mode}, banks,
                     bank_rows},
                    interleaved};
      }))
      .def("forward", forward)
      .def("backward", backward);

  using Filter = std::tuple<uintptr_t, int, bool>;  // address, taps, shared
  m.def("band_profile", [](std::tuple<int64_t, int64_t, int64_t> sizes, std::tuple<int, int, int, bool> bands,
                           const Filter& coarse, const Filter& fine,
                           std::tuple<float, float, float, float, float> limits, uintptr_t signal, uintptr_t profile) {
    const auto floats = [](uintptr_t address) { return static_cast<float*>(pointer(address)); };
    const auto filter = [&](const Filter& f) { return cpu::LowPass{floats(get<0>(f)), get<1>(f), get<2>(f)}; };
    const auto [rows, length, stride] = sizes;
    const auto [coarse_levels, fine_levels, kept, jointly] = bands;
    const auto [clip, floor, least_level, rhythm_floor, tiny] = limits;
    py::gil_scoped_release no_gil;
    cpu::band_profile({rows, length, coarse_levels, fine_levels, kept, jointly, filter(coarse), filter(fine), clip,
                       floor, least_level, rhythm_floor, tiny, stride, floats(signal), floats(profile)});
  });

  using cpu::ChainPlan;
  using NoGil = py::call_guard<py::gil_scoped_release>;
  py::class_<ChainPlan>(m, "ChainPlan")
      .def(py::init<const std::vector<ChainPlan::StageSpec>&, bool, int64_t, int64_t>())
      .def_property_readonly("saved_floats", &ChainPlan::saved_floats)
      .def("forward", &ChainPlan::forward, NoGil())
      .def("backward", &ChainPlan::backward, NoGil())
      .def("predict", &ChainPlan::predict, NoGil())
      .def("predict_packed", &ChainPlan::predict_packed, NoGil());
}
