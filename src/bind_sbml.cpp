#include "bind_model.h"
#include "sbml/equations.h"
#include "sbml/reader.h"

using namespace warpbio;
using Rcpp::Named;

namespace {

sbml::File as_file(const Rcpp::List& file) {
  return {Rcpp::as<std::string>(file["path"]), Rcpp::as<std::string>(file["text"])};
}

template <class Item, class Text>
Rcpp::CharacterVector column(const std::vector<Item>& items, Text text) {
  std::vector<std::string> values;
  for (const Item& item : items) values.push_back(std::invoke(text, item));
  return bind::strings(values);
}

// What print() and summary() show.
Rcpp::List describe(const sbml::Network& network) {
  using namespace sbml;
  const auto id_at = [&](int i) { return i < 0 ? "" : network.symbols[i].id; };
  Rcpp::List symbols, reactions, events;
  symbols["id"] = column(network.symbols, &Symbol::id);
  symbols["name"] = column(network.symbols, &Symbol::name);
  symbols["kind"] = column(network.symbols, kind_name);
  symbols["role"] = column(network.symbols, role_name);
  symbols["compartment"] = column(network.symbols, [&](auto& x) { return id_at(x.compartment); });
  symbols["measured_as"] = column(network.symbols, measure_name);
  reactions["id"] = column(network.reactions, [&](auto& x) { return id_at(x.symbol); });
  reactions["equation"] = column(network.reactions, &Reaction::equation);
  reactions["rate"] = column(network.reactions, &Reaction::law);
  events["id"] = column(network.events, [](auto& x) { return x.parts.name; });
  events["trigger"] = column(network.events, &Event::trigger);
  events["delay"] = column(network.events, &Event::delay);
  events["action"] = column(network.events, &Event::action);
  return Rcpp::List::create(
      Named("id") = bind::strings({network.id}), Named("name") = bind::strings({network.name}),
      Named("level") = network.level, Named("version") = network.version,
      Named("symbols") = symbols, Named("reactions") = reactions, Named("events") = events,
      Named("assumptions") = bind::strings(network.assumptions));
}

}  // namespace

// `file` is from read_sbml_file(), and `load(source, parent)` gives the same for an external model.
// [[Rcpp::export(rng = false)]]
SEXP cpp_sbml_read(SEXP settings, Rcpp::List file, Rcpp::Function load) {
  return bind::with_context(settings, [&](const Context& context) -> SEXP {
    Monitor& monitor = *context.monitor;
    monitor.begin("Reading", 0);
    const sbml::Network network = sbml::read_network(
        monitor, as_file(file), [&](const std::string& source, const std::string& parent) {
          return as_file(load(bind::strings({source}), parent));
        });
    const Rcpp::List parts = bind::write_model(sbml::build_model(monitor, network));
    return Rcpp::List::create(Named("parts") = parts, Named("description") = describe(network));
  });
}

// [[Rcpp::export(rng = false)]]
std::string cpp_sbml_library() { return sbml::library_version(); }
