#include "sbml/screen.h"

#include <algorithm>
#include <string_view>

namespace warpbio::sbml {
namespace {

constexpr std::size_t kEnd = std::string_view::npos;

class Screen {
 public:
  explicit Screen(const File& file) : file_(file), text_(file.text) {}

  void run() {
    while ((at_ = text_.find('<', at_)) != kEnd) {
      if (skip("<!--", "-->") || skip("<![CDATA[", "]]>") || skip("<?", "?>")) continue;
      if (starts_with("<!")) refuse("SBML has no document type or entity declarations.");
      const std::string_view tag = next_tag();
      if (tag.empty()) return;
      if (tag[1] != '/') open(tag);
      if (tag[1] == '/' || tag[tag.size() - 2] == '/') close();
      at_ += tag.size();
    }
  }

 private:
  struct Element {
    bool is_apply;
    int children = 0, tallest_child = 0;
  };

  bool starts_with(std::string_view start) const {
    return text_.substr(at_, start.size()) == start;
  }

  bool skip(std::string_view opening, std::string_view closing) {
    if (!starts_with(opening)) return false;
    at_ = text_.find(closing, at_ + opening.size());
    return true;
  }

  // Empty if it never ends. A quoted value may hold a '>'.
  std::string_view next_tag() const {
    for (std::size_t i = at_; (i = text_.find_first_of("\"'>", i)) != kEnd; ++i) {
      if (text_[i] == '>') return text_.substr(at_, i + 1 - at_);
      if ((i = text_.find(text_[i], i + 1)) == kEnd) break;
    }
    return {};
  }

  void open(std::string_view tag) {
    std::string_view name = tag.substr(1, tag.find_first_of(" \t\r\n/>") - 1);
    name.remove_prefix(name.find(':') + 1);
    open_.push_back({name == "apply"});
    if (open_.size() > kMostNesting) {
      refuse("elements are nested more than ", kMostNesting, " levels deep.");
    }
    if (tag.find("formula") != kEnd) {  // Level 1 writes formulas as text
      check_height(std::count_if(tag.begin(), tag.end(), [](char c) {
        return std::string_view("+-*/^(").find(c) != kEnd;
      }));
    }
  }

  void close() {
    if (open_.empty()) return;
    const Element element = open_.back();
    open_.pop_back();
    const int height = element.tallest_child + (element.is_apply ? element.children : 0);
    check_height(height);
    if (open_.empty()) return;
    ++open_.back().children;
    open_.back().tallest_child = std::max(open_.back().tallest_child, height);
  }

  void check_height(std::ptrdiff_t height) const {
    if (height > kMostFormulaHeight) {
      refuse("a formula chains more than ", kMostFormulaHeight, " operations.");
    }
  }

  template <class... Parts>
  [[noreturn]] void refuse(const Parts&... parts) const {
    const std::size_t line = 1 + std::count(text_.begin(), text_.begin() + at_, '\n');
    Place{file_.path, line}.fail("file", parts...);
  }

  const File& file_;
  std::string_view text_;
  std::size_t at_ = 0;
  std::vector<Element> open_;
};

}  // namespace

void screen(const File& file) { Screen(file).run(); }

}  // namespace warpbio::sbml
