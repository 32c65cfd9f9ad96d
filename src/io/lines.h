// Streams the lines of a plain or gzipped file as bytes. Decoding them is left to the caller.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "core/context.h"
#include "core/error.h"

struct gzFile_s;

namespace warpbio::io {

template <class... Parts>
[[noreturn]] void fail_in_file(const std::string& name, const Parts&... parts) {
  fail("file", '"', name, "\": ", parts...);
}

template <class... Parts>
[[noreturn]] void fail_at_line(const std::string& name, std::size_t line, const Parts&... parts) {
  fail("file", '"', name, "\", line ", line, ": ", parts...);
}

// Text from a file as a message shows it: in quotes, and cut short if long.
std::string excerpt(std::string_view text);

struct Source {
  std::string name;  // for messages
  std::string path;  // of the file, or of a copy in an encoding that extends ASCII
  std::size_t skip;  // lines at the top
};

// Lines may end in LF, CRLF or CR.
class LineStream {
 public:
  LineStream(const Context& context, const Source& source);
  ~LineStream();
  LineStream(const LineStream&) = delete;
  LineStream& operator=(const LineStream&) = delete;

  // The next line that is not blank; false at the end of the file.
  bool next(std::string& line);
  std::size_t line_number() const { return line_number_; }

  template <class... Parts>
  [[noreturn]] void fail_here(const Parts&... parts) const {
    fail_at_line(source_.name, line_number_, parts...);
  }

 private:
  bool refill();
  bool read_line(std::string& line);
  void check_length(std::size_t bytes) const;

  const Context& context_;
  Source source_;
  gzFile_s* file_;
  std::string buffer_;
  std::size_t position_ = 0, line_number_ = 0;
  bool after_return_ = false;
};

}  // namespace warpbio::io
