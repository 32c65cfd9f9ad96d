#include "pk/program.h"

#include <warpbio/pk/job.h>

#include "core/error.h"
#include "ode/cost.h"

namespace warpbio::pk {
namespace {

constexpr int kDoseSlots = 48;

Id derivative(model::Graph& graph, Id root, int parameter) {
  return or_zero(graph, partial_derivative(graph, {root}, graph.parameter(parameter))[0]);
}

// For each endpoint: its Measures, then the first and second derivatives of the log SD.
Ids measure_routine(model::Graph& graph, const Parts& parts) {
  Ids results;
  const std::size_t endpoints = parts.measures.size() / (kLogSd + 1);
  for (std::size_t e = 0; e < endpoints; ++e) {
    for (int m = 0; m <= kLogSd; ++m) results.push_back(parts.measures[m * endpoints + e]);
    const Id log_sd = results.back();
    Ids slopes;
    for (const int by : parts.residuals) slopes.push_back(derivative(graph, log_sd, by));
    results.insert(results.end(), slopes.begin(), slopes.end());
    for (std::size_t i = 0; i < slopes.size(); ++i) {
      for (std::size_t j = 0; j <= i; ++j) {
        results.push_back(derivative(graph, slopes[i], parts.residuals[j]));
      }
    }
  }
  return results;
}

// Multiplies each rate by a parameter that is 0 while its compartment is switched off, else 1.
void add_gates(model::Model& model) {
  for (model::State& state : model.states) {
    const Id gate = model.graph.parameter(static_cast<int>(model.parameters.size()));
    model.parameters.push_back({"", model.graph.constant(1)});
    state.rate = model.graph.multiply(gate, state.rate);
  }
}

}  // namespace

void fail_damaged_model() { fail("input", "The model is damaged. Make it again from its code."); }

Program lower(model::Model model, const Parts& parts) {
  Shape shape;
  shape.effects = parts.effects;
  shape.compartments = static_cast<int>(model.states.size());
  shape.covariates = static_cast<int>(model.parameters.size()) - shape.effects - shape.compartments;
  shape.endpoints = static_cast<int>(parts.measures.size()) / (kLogSd + 1);
  shape.residuals = static_cast<int>(parts.residuals.size());
  shape.terms = (shape.residuals + 1) * (shape.residuals + 2) / 2;
  shape.slots = parts.delayed ? kDoseSlots : 0;
  shape.steady = parts.steady;
  shape.gated = parts.gated;
  const std::size_t n = model.states.size();
  if (shape.covariates < 0 || shape.endpoints == 0 || parts.measures.size() % (kLogSd + 1) != 0 ||
      parts.initial.size() != n || parts.dosing.size() != kDoseTerms * n ||
      (!parts.propagate.empty() && parts.propagate.size() != n)) {
    fail_damaged_model();
  }
  if (parts.gated) add_gates(model);

  ode::Lowering lowering;
  lowering.extras = {{"initial", parts.initial},
                     {"dosing", parts.dosing},
                     {"measure", measure_routine(model.graph, parts)},
                     {"propagate", parts.gated ? Ids{} : parts.propagate}};
  const bool closed_form = !lowering.extras[kPropagate].results.empty() || n == 0;
  Program program{ode::lower(std::move(model), lowering), shape, closed_form, 0};
  program.key = fingerprint(program.system, 16 + parts.delayed + 2 * parts.steady);
  return program;
}

std::string kernel_source(const Program& program, ode::Target target) {
  const Shape& s = program.shape;
  const std::pair<const char*, int> members[] = {{"effects", s.effects},
                                                 {"compartments", s.compartments},
                                                 {"covariates", s.covariates},
                                                 {"endpoints", s.endpoints},
                                                 {"residuals", s.residuals},
                                                 {"terms", s.terms},
                                                 {"slots", s.slots},
                                                 {"steady", s.steady},
                                                 {"gated", s.gated}};
  std::string text = concat(system_source(program.system, target, false),
                            "\n#include <warpbio/pk/solve.h>\n\nusing namespace warpbio;\n\n",
                            "struct Kinetics : ode::Generated {\n");
  for (const auto& [name, size] : members) text += concat("  ode::Fixed<", size, "> ", name, ";\n");
  text += "};\n\nextern \"C\" ";
  const std::string call = concat(
      "  pk::solve_job<pk::", program.closed_form ? "ClosedForm" : "Stepper", ">(Kinetics{}, job");
  if (target == ode::Target::cuda) {
    return concat(text, "__global__ void __launch_bounds__(", ode::kThreadsPerBlock, ") ",
                  jit::kKernelName, "(WARPBIO_KERNEL_ARGUMENT pk::Job job) {\n", call, ");\n}\n");
  }
  return concat(text, "WARPBIO_EXPORT void ", jit::kKernelName,
                "(const pk::Job job, int begin, int end) {\n  const FlushSubnormals flush;\n", call,
                ", begin, end);\n}\n");
}

std::vector<double> evaluate(model::Model model, const Ids& roots, const std::vector<int>& by,
                             const double* inputs, std::size_t rows) {
  Ids results = roots;
  for (std::size_t order = 0, from = 0; order < 2; ++order) {
    const Ids previous(results.begin() + from, results.end());
    from = results.size();
    for (const int parameter : by) {
      for (const Id root : previous) results.push_back(derivative(model.graph, root, parameter));
    }
  }
  const model::Tape tape(model.graph, results);
  const double time = 0;
  const std::vector<double> amounts(model.states.size());
  std::vector<double> parameters(model.parameters.size()), row(results.size());
  std::vector<double> values(rows * results.size());
  for (std::size_t i = 0; i < rows; ++i) {
    for (std::size_t j = 0; j < parameters.size(); ++j) parameters[j] = inputs[j * rows + i];
    tape.run({&time, amounts.data(), parameters.data(), nullptr, nullptr}, row.data());
    for (std::size_t j = 0; j < row.size(); ++j) values[j * rows + i] = row[j];
  }
  return values;
}

}  // namespace warpbio::pk
