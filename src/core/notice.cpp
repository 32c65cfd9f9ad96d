#include "core/notice.h"

#include <set>
#include <utility>

namespace warpbio {
namespace {

std::vector<Notice> waiting;
std::set<std::string> given;

}  // namespace

void notify(const char* kind, const std::string& text) {
  if (given.insert(text).second) waiting.push_back({kind, text});
}

std::vector<Notice> take_notices() { return std::exchange(waiting, {}); }

}  // namespace warpbio
