#include <sbml/SBMLReader.h>
#include <sbml/common/libsbml-version.h>
#include <sbml/util/CallbackRegistry.h>

#include <exception>
#include <sstream>

#include "sbml/document.h"
#include "sbml/screen.h"

namespace warpbio::sbml {
namespace {

// Published models often have faults in what a simulation never reads.
bool is_harmless(const SBMLError& error) {
  const unsigned id = error.getErrorId();
  const auto within = [&](unsigned first, unsigned last) { return id >= first && id <= last; };
  const std::string package = error.getPackage();
  return package == "layout" || package == "render" || package == "groups" ||
         error.getCategory() == LIBSBML_CAT_UNITS_CONSISTENCY ||
         error.getCategory() == LIBSBML_CAT_SBO_CONSISTENCY || id == InvalidSBOTermSyntax ||
         id == NotUTF8 || id == InvalidMetaidSyntax || id == InvalidUnitIdSyntax ||
         within(MissingAnnotationNamespace, MultipleAnnotations) ||
         within(NotesNotInXHTMLNamespace, OnlyOneNotesElementAllowed) ||
         within(InvalidUnitDefId, AllowedAttributesOnUnit);
}

std::string on_one_line(const std::string& message) {
  std::istringstream words(message);
  std::string line;
  for (std::string word; words >> word;) line += (line.empty() ? "" : " ") + word;
  return line;
}

// A package's namespace is http://www.sbml.org/sbml/level3/version1/<name>/version1.
std::string package_of(const std::string& uri) {
  const std::string start = "http://www.sbml.org/sbml/level3/version";
  const std::size_t first = uri.find('/', start.size()), last = uri.rfind('/');
  const bool is_package = uri.rfind(start, 0) == 0 && first < last;
  return is_package ? uri.substr(first + 1, last - first - 1) : uri;
}

void refuse_packages(SBMLDocument& document, const std::string& path) {
  const XMLNamespaces* spaces = document.getNamespaces();
  if (document.getLevel() < 3 || spaces == nullptr) return;
  for (int i = 0; i < spaces->getLength(); ++i) {
    const std::string uri = spaces->getURI(i), package = package_of(uri);
    if (package == "comp" || package == "l3v2extendedmath") continue;
    if (!SBMLNamespaces::isSBMLNamespace(uri) && document.getPackageRequired(uri)) {
      Place{path, document.getLine()}.fail("unsupported", "the model requires the SBML package `",
                                           package, "`, which is not supported.");
    }
  }
}

// libSBML calls this between the elements that it reads. It is not written to be unwound, so what
// a poll throws is kept until it has returned.
class Polling : public Callback {
 public:
  explicit Polling(Monitor& monitor) : monitor_(monitor) { CallbackRegistry::addCallback(this); }
  ~Polling() override { CallbackRegistry::removeCallback(this); }
  Polling(const Polling&) = delete;
  Polling& operator=(const Polling&) = delete;

  Document read(const std::string& text) {
    Document document(SBMLReader().readSBMLFromString(text));
    if (thrown_) std::rethrow_exception(thrown_);
    return document;
  }

 private:
  int process(SBMLDocument*) override {
    try {
      if (!thrown_) monitor_.poll();
    } catch (...) {
      thrown_ = std::current_exception();
    }
    return thrown_ ? LIBSBML_OPERATION_FAILED : LIBSBML_OPERATION_SUCCESS;
  }

  Monitor& monitor_;
  std::exception_ptr thrown_;
};

}  // namespace

void report_errors(const SBMLDocument& document, const std::string& path) {
  for (unsigned i = 0; i < document.getNumErrors(); ++i) {
    const SBMLError& error = *document.getError(i);
    if ((error.isError() || error.isFatal()) && !is_harmless(error)) {
      Place{path, error.getLine()}.fail("file", on_one_line(error.getMessage()));
    }
  }
}

Document parse(Monitor& monitor, const File& file) {
  screen(file);
  Document document = Polling(monitor).read(file.text);
  refuse_packages(*document, file.path);
  report_errors(*document, file.path);
  document->getErrorLog()->clearLog();
  return document;
}

std::string library_version() { return getLibSBMLDottedVersion(); }

}  // namespace warpbio::sbml
