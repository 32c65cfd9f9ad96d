// Hierarchical models. Every external file is opened, screened and checked for cycles here first;
// libSBML's flattener is then served from memory, and opens nothing itself.
#include <sbml/conversion/ConversionProperties.h>
#include <sbml/packages/comp/common/CompExtensionTypes.h>
#include <sbml/packages/comp/util/SBMLResolver.h>
#include <sbml/packages/comp/util/SBMLResolverRegistry.h>
#include <sbml/packages/comp/util/SBMLUri.h>

#include <algorithm>
#include <map>

#include "sbml/document.h"

namespace warpbio::sbml {
namespace {

constexpr std::size_t kMostLevels = 50;
constexpr double kMostElements = 200000;
constexpr std::size_t kMostFiles = 1000;

CompSBMLDocumentPlugin* comp_of(SBMLDocument& document) {
  return static_cast<CompSBMLDocumentPlugin*>(document.getPlugin("comp"));
}

CompModelPlugin* comp_of(Model& model) {
  return static_cast<CompModelPlugin*>(model.getPlugin("comp"));
}

// The documents that a model draws on. Each external source is rewritten to the key of one.
class Library {
 public:
  struct Entry {
    std::string path;
    SBMLDocument* document;
  };

  Library(Monitor& monitor, SBMLDocument& main, const std::string& path, const Loader& load) {
    std::vector<std::string> unread = {add(main, path)};
    while (!unread.empty()) {
      const Entry entry = entries_.at(unread.back());
      unread.pop_back();
      CompSBMLDocumentPlugin* comp = comp_of(*entry.document);
      for (unsigned i = 0; comp != nullptr && i < comp->getNumExternalModelDefinitions(); ++i) {
        ExternalModelDefinition& external = *comp->getExternalModelDefinition(i);
        const File file = load(external.getSource(), entry.path);
        if (keys_.count(file.path) == 0) {
          owned_.push_back(parse(monitor, file));
          unread.push_back(add(*owned_.back(), file.path));
        }
        external.setSource(keys_.at(file.path));
      }
    }
  }

  const Entry& at_path(const std::string& path) const { return entries_.at(keys_.at(path)); }
  const Entry* find(const std::string& key) const {
    const auto found = entries_.find(key);
    return found == entries_.end() ? nullptr : &found->second;
  }

 private:
  std::string add(SBMLDocument& document, const std::string& path) {
    if (keys_.size() == kMostFiles) {
      Place{path}.fail("file", "the model draws on more than ", kMostFiles, " files.");
    }
    const std::string key = keys_[path] = concat("warpbio://loaded/warpbio-model-", keys_.size());
    entries_[key] = {path, &document};
    document.setLocationURI(key);
    return key;
  }

  std::map<std::string, std::string> keys_;  // by path
  std::map<std::string, Entry> entries_;     // by key
  std::vector<Document> owned_;
};

// Walks the hierarchy as the flattener will, to refuse one that is circular or too large.
class Hierarchy {
 public:
  explicit Hierarchy(const Library& library) : library_(library) {}

  void visit(const Library::Entry& file, SBase& definition) {
    const Place place{file.path, definition.getLine()};
    if (std::find(path_.begin(), path_.end(), &definition) != path_.end()) {
      place.fail("model", "the submodels are circular: `", definition.getId(),
                 "` contains itself.");
    }
    if (path_.size() > kMostLevels) {
      place.fail("file", "submodels are nested more than ", kMostLevels, " levels deep.");
    }
    path_.push_back(&definition);
    if (const auto* external = dynamic_cast<ExternalModelDefinition*>(&definition)) {
      follow(*library_.find(external->getSource()), external->getModelRef(), place);
    } else {
      visit_model(file, static_cast<Model&>(definition), place);
    }
    path_.pop_back();
  }

 private:
  void visit_model(const Library::Entry& file, Model& model, const Place& place) {
    elements_ += 10 + model.getNumSpecies() + model.getNumParameters() + model.getNumReactions() +
                 model.getNumCompartments() + model.getNumRules() + model.getNumEvents();
    if (elements_ > kMostElements) {
      place.fail("file", "the submodels expand to more than ", kMostElements, " elements.");
    }
    CompModelPlugin* comp = comp_of(model);
    for (unsigned i = 0; comp != nullptr && i < comp->getNumSubmodels(); ++i) {
      const Submodel& submodel = *comp->getSubmodel(i);
      follow(file, submodel.getModelRef(), {file.path, submodel.getLine()});
    }
  }

  // No id means a file's main model.
  void follow(const Library::Entry& file, const std::string& id, const Place& from) {
    SBase* found = file.document->getModel();
    if (!id.empty() && (found == nullptr || found->getId() != id)) {
      CompSBMLDocumentPlugin* comp = comp_of(*file.document);
      found = comp == nullptr ? nullptr : comp->getModel(id);
    }
    if (found == nullptr) from.fail("file", "there is no model `", id, "` in \"", file.path, "\".");
    visit(file, *found);
  }

  const Library& library_;
  std::vector<const SBase*> path_;
  double elements_ = 0;
};

class LibraryResolver : public SBMLResolver {
 public:
  explicit LibraryResolver(const Library& library) : library_(library) {}
  SBMLResolver* clone() const override { return new LibraryResolver(library_); }
  SBMLDocument* resolve(const std::string& uri, const std::string&) const override {
    const Library::Entry* entry = library_.find(uri);
    return entry == nullptr ? nullptr : entry->document->clone();
  }
  SBMLUri* resolveUri(const std::string& uri, const std::string&) const override {
    return library_.find(uri) == nullptr ? nullptr : new SBMLUri(uri);
  }

 private:
  const Library& library_;
};

// The registry is shared with any other user of libSBML in the process.
class Registration {
 public:
  explicit Registration(const SBMLResolver& resolver) { registry_.addResolver(&resolver); }
  ~Registration() { registry_.removeResolver(position_); }
  Registration(const Registration&) = delete;
  Registration& operator=(const Registration&) = delete;

 private:
  SBMLResolverRegistry& registry_ = SBMLResolverRegistry::getInstance();
  const int position_ = registry_.getNumResolvers();
};

}  // namespace

void flatten(Monitor& monitor, SBMLDocument& document, const std::string& path,
             const Loader& load) {
  const CompModelPlugin* comp = comp_of(*document.getModel());
  if (comp == nullptr || comp->getNumSubmodels() == 0) return;
  const Library library(monitor, document, path, load);
  Hierarchy(library).visit(library.at_path(path), *document.getModel());

  const Registration registration{LibraryResolver(library)};
  ConversionProperties options;
  options.addOption("flatten comp", true);
  options.addOption("performValidation", true);
  options.addOption("abortIfUnflattenable", "requiredOnly");
  if (document.convert(options) != LIBSBML_OPERATION_SUCCESS) {
    report_errors(document, path);
    Place{path}.fail("file", "libSBML could not flatten the submodels.");
  }
}

}  // namespace warpbio::sbml
