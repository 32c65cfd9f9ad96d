#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "model/routine.h"

namespace warpbio::model {
namespace {

// A routine of up to this many operations is inlined into the method, where its values stay in
// registers.
constexpr std::size_t kLongestInlined = 320;

// Compilers take quadratic time over a straight run of code, so longer routines are cut into parts.
constexpr std::size_t kLongestPart = 400;

constexpr const char* kArrayNames[kSources] = {"t", "y", "c", "x", "lu"};

std::string comment(const std::string& name) {
  std::string text = name.substr(0, 60);
  for (char& letter : text) {
    const bool plain = (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') ||
                       (letter >= '0' && letter <= '9') || std::strchr("_.()[] ", letter);
    if (!plain) letter = '_';
  }
  return text.empty() ? text : "  // " + text;
}

// The shortest of the two lengths that reads back exactly.
std::string literal(double value) {
  if (std::isnan(value)) return "not_a_number<Real>()";
  if (std::isinf(value)) return value > 0 ? "infinity<Real>()" : "(-infinity<Real>())";
  char digits[32];
  std::snprintf(digits, sizeof digits, "%.15g", value);
  if (std::strtod(digits, nullptr) != value) std::snprintf(digits, sizeof digits, "%.17g", value);
  return std::string("splat<Real>(") + digits + (std::strpbrk(digits, ".e") ? ")" : ".0)");
}

std::string element(const char* array, int index) {
  return array + ("[" + std::to_string(index) + "]");
}

class Emitter {
 public:
  Emitter(const Graph& graph, const Routine& routine, const InputNames& names)
      : graph_(graph),
        routine_(routine),
        names_(names),
        part_of_(graph.size(), -1),
        last_part_(graph.size(), -1),
        loaded_in_(graph.size(), -1),
        number_(graph.size(), -1),
        slot_(graph.size(), -1) {
    for (std::size_t i = 0; i < routine.results.size(); ++i) {
      results_[routine.results[i]].push_back(static_cast<int>(i));
    }
    for (const Id id : graph.schedule(routine.results)) {
      const Node node = graph[id];
      if (arity(node.op) == 0) continue;
      part_of_[id] = static_cast<int>(order_.size() / kLongestPart);
      for (int i = 0; i < arity(node.op); ++i) last_part_[node.operands[i]] = part_of_[id];
      order_.push_back(id);
    }
  }

  std::string text() {
    if (order_.size() <= kLongestPart) {
      const bool outline = routine_.outline || order_.size() > kLongestInlined;
      return function(outline, routine_.name, "", part(0) + plain_results());
    }
    std::string parts, calls;
    for (int p = 0; p <= part_of_[order_.back()]; ++p) {
      const std::string name = routine_.name + "_" + std::to_string(p);
      parts += function(true, name, ", Real* __restrict__ w", part(p));
      calls += "    " + name + "(";
      for (const Source source : routine_.arguments) calls += array(source) + std::string(", ");
      calls += "out, w);\n";
    }
    const std::string space =
        "    auto w = make_array<Real>(Fixed<" + std::to_string(slots_) + ">{});\n";
    return parts + function(true, routine_.name, "", space + calls + plain_results());
  }

 private:
  static const char* array(Source source) { return kArrayNames[static_cast<int>(source)]; }

  std::string function(bool outline, const std::string& name, const char* more,
                       const std::string& body) const {
    std::string head = outline ? "  static WARPBIO_OUTLINE void " : "  static WARPBIO_INLINE void ";
    head += name + "(";
    for (const Source source : routine_.arguments) {
      head +=
          (source == Source::time ? "Real " : "const Real* ") + std::string(array(source)) + ", ";
    }
    return head + (outline ? "Real* __restrict__ out" : "Real* out") + more + ") {\n" + body +
           "  }\n";
  }

  static std::string leaf(const Node& node) {
    if (node.op == Op::constant) return literal(node.value);
    return node.source == Source::time ? "t" : element(array(node.source), node.index);
  }

  std::string input_comment(const Node& node) const {
    const auto& known = names_[static_cast<int>(node.source)];
    return node.index < static_cast<int>(known.size()) ? comment(known[node.index]) : "";
  }

  std::string variable(Id id) {
    if (number_[id] < 0) number_[id] = variables_++;
    return "v" + std::to_string(number_[id]);
  }

  // Names an operand, after loading it if this part has not seen it yet.
  std::string operand(Id id, int p, std::string& body) {
    const Node node = graph_[id];
    if (node.op == Op::constant || node.is_input(Source::time)) return leaf(node);
    if (part_of_[id] != p && loaded_in_[id] != p) {
      loaded_in_[id] = p;
      body += "    const Real " + variable(id) + " = ";
      if (node.op == Op::input) {
        body += leaf(node) + ";" + input_comment(node) + "\n";
      } else {
        const auto result = results_.find(id);
        body += (result != results_.end() ? element("out", result->second[0])
                                          : element("w", slot_[id])) +
                ";\n";
        if (slot_[id] >= 0 && last_part_[id] == p) free_slots_.push_back(slot_[id]);
      }
    }
    return variable(id);
  }

  std::string expression(const Node& node, int p, std::string& body) {
    std::string a[3];
    for (int i = 0; i < arity(node.op); ++i) a[i] = operand(node.operands[i], p, body);
    switch (node.op) {
      case Op::negate:
        return "-" + a[0];
      case Op::add:
        return a[0] + " + " + a[1];
      case Op::subtract:
        return a[0] + " - " + a[1];
      case Op::multiply:
        return a[0] + " * " + a[1];
      case Op::divide:
        return a[0] + " / " + a[1];
      default:
        for (int i = 1; i < arity(node.op); ++i) a[0] += ", " + a[i];
        return "lanes::" + std::string(op_name(node.op)) + "(" + a[0] + ")";
    }
  }

  std::string store(int result, const std::string& value) const {
    const bool labelled = result < static_cast<int>(routine_.labels.size());
    return "    " + element("out", result) + " = " + value + ";" +
           (labelled ? comment(routine_.labels[result]) : "") + "\n";
  }

  // A value that a later part needs waits in the output if it is one, and otherwise in `w`.
  std::string part(int p) {
    std::string body;
    const std::size_t end = std::min(order_.size(), (p + 1) * kLongestPart);
    for (std::size_t i = p * kLongestPart; i < end; ++i) {
      const Id id = order_[i];
      const std::string value = expression(graph_[id], p, body);
      body += "    const Real " + variable(id) + " = " + value + ";\n";
      if (const auto result = results_.find(id); result != results_.end()) {
        for (const int index : result->second) body += store(index, variable(id));
      } else if (last_part_[id] > p) {
        if (free_slots_.empty()) free_slots_.push_back(slots_++);
        slot_[id] = free_slots_.back();
        free_slots_.pop_back();
        body += "    " + element("w", slot_[id]) + " = " + variable(id) + ";\n";
      }
    }
    return body;
  }

  // The results that are inputs or constants.
  std::string plain_results() const {
    std::string body;
    for (std::size_t i = 0; i < routine_.results.size(); ++i) {
      const Node node = graph_[routine_.results[i]];
      if (arity(node.op) == 0) body += store(static_cast<int>(i), leaf(node));
    }
    return body;
  }

  const Graph& graph_;
  const Routine& routine_;
  const InputNames& names_;
  Ids order_;
  std::unordered_map<Id, std::vector<int>> results_;
  std::vector<int> part_of_, last_part_, loaded_in_, number_, slot_, free_slots_;
  int variables_ = 0, slots_ = 0;
};

}  // namespace

std::string emit_routine(const Graph& graph, const Routine& routine, const InputNames& names) {
  return Emitter(graph, routine, names).text();
}

}  // namespace warpbio::model
