// Messages for the user from a call that goes on, such as the reason why it took a slower path.
#pragma once

#include <string>
#include <vector>

namespace warpbio {

struct Notice {
  const char* kind;  // as of an Error
  std::string text;
};

// Only the calling thread may use these two. A process gives each text once.
void notify(const char* kind, const std::string& text);
std::vector<Notice> take_notices();

}  // namespace warpbio
