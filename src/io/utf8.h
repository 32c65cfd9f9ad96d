// Turns the bytes of a line into the UTF-8 that R and the readers expect.
#pragma once

#include <string>

namespace warpbio {

void append_utf8(std::string& text, unsigned code);

// A line that is not valid UTF-8 is taken for Windows-1252. An accent that follows its letter, as
// macOS may store it, is joined to it, so that IDs which look alike are alike.
void normalise_text(std::string& line);

}  // namespace warpbio
