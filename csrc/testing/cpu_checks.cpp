// The CPU kernels without Python, so that they can be built for another processor and run under an emulator.
//
// `cpu_checks transform` compares with the oracle. The chain and the profile have their oracles in torch, so
// `cpu_checks chain` and `cpu_checks profile` read a problem as text and print the results.
#include <iomanip>
#include <iterator>
#include <map>

#include "check.h"
#include "cpu/chain_plan.h"
#include "cpu/profile.h"
#include "cpu/wpt.h"

namespace {

using namespace wptfast;
using namespace wptfast::test;
using Floats = std::vector<float>;

template <class T = int64_t>
T next() {
  T value;
  std::cin >> value;
  return value;
}

// A count, then the values.
Floats next_floats() {
  Floats values(next());
  std::generate(values.begin(), values.end(), next<float>);
  return values;
}

void print(const Floats& values) {
  std::copy(values.begin(), values.end(), std::ostream_iterator<float>(std::cout << std::setprecision(9), " "));
  std::cout << '\n';
}

uintptr_t address(const auto& values) { return reinterpret_cast<uintptr_t>(values.data()); }

bool transform() {
  const Kernels kernels{cpu::forward, cpu::backward};
  return match_oracle(kernels, awkward_cases()) & match_oracle(kernels, short_cases(70));
}

// Prints the output in training, the gradients of the input and the parameters, and then a prediction.
bool chain() {
  std::vector<cpu::ChainPlan::StageSpec> specs(next());
  for (auto& spec : specs) std::apply([](auto&... fields) { (std::cin >> ... >> fields); }, spec);
  const int64_t average = next(), batch = next(), length = next();
  const cpu::ChainPlan plan(specs, average, batch, length);

  std::list<Floats> tensors;
  size_t packed_size = 0;
  cpu::ChainPlan::Addresses parameters(next()), statistics;
  for (uintptr_t& parameter : parameters) {
    parameter = address(tensors.emplace_back(next_floats()));
    packed_size += tensors.back().size();
  }
  for (const auto& [inputs, outputs, kernel, bias, norm, relu, pool, eps, momentum] : specs) {
    if (!norm) continue;
    // A new layer's mean and variance, and room for its count of batches.
    for (const Floats& start : {Floats(outputs, 0), Floats(outputs, 1), Floats(2, 0)})
      statistics.push_back(address(tensors.emplace_back(start)));
  }
  const Floats input = next_floats(), output_grad = next_floats();
  Floats output(output_grad.size()), prediction = output, input_grad(input.size()), grads(packed_size);
  Floats saved(plan.saved_floats());
  plan.forward(parameters, statistics, address(input), address(output), address(saved));
  plan.backward(address(output_grad), address(saved), address(input_grad), address(grads));
  plan.predict(parameters, statistics, address(input), address(prediction), 0, 1);
  for (const Floats& result : {output, input_grad, grads, prediction}) print(result);
  return true;
}

bool profile() {
  cpu::ProfileJob job{};
  std::cin >> job.rows >> job.length >> job.envelope_stride;
  std::cin >> job.coarse_levels >> job.fine_levels >> job.kept >> job.jointly;
  std::cin >> job.clip >> job.floor >> job.least_level >> job.rhythm_floor >> job.tiny;
  const Floats filter = next_floats(), signal = next_floats();
  Floats profile(job.rows * (job.spectrum_size() + job.kept + cpu::kRhythmBands));
  job.coarse = job.fine = {filter.data(), static_cast<int>(filter.size()), true};
  job.signal = signal.data();
  job.profile = profile.data();
  cpu::band_profile(job);
  print(profile);
  return true;
}

}  // namespace

int main(int, char** arguments) {
  std::cin.exceptions(std::ios::failbit);
  const std::map<std::string, bool (*)()> checks{{"transform", transform}, {"chain", chain}, {"profile", profile}};
  return checks.at(arguments[1])() ? EXIT_SUCCESS : EXIT_FAILURE;
}
