// Reads a text file line by line, however it was saved.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "core/context.h"
#include "core/error.h"

struct gzFile_s;

namespace warpbio {

template <class... Parts>
[[noreturn]] void fail_in_file(const std::string& path, const Parts&... parts) {
  fail("file", '"', path, "\": ", parts...);
}

template <class... Parts>
[[noreturn]] void fail_at_line(const std::string& path, std::size_t line, const Parts&... parts) {
  fail("file", '"', path, "\", line ", line, ": ", parts...);
}

// Text from a file as a message shows it: in quotes, and cut short if long.
std::string excerpt(std::string_view text);

// Takes plain or gzipped files; LF, CRLF or CR line ends; UTF-8 or UTF-16 with a byte-order mark;
// and Windows-1252 for any line that is not valid UTF-8. Lines come out as normalise_text()
// leaves them.
class TextFile {
 public:
  TextFile(const Context& context, const std::string& path);
  ~TextFile();
  TextFile(const TextFile&) = delete;
  TextFile& operator=(const TextFile&) = delete;

  // False at the end of the file.
  bool next_line(std::string& line);
  // The same, passing over lines that hold only white space.
  bool next_filled_line(std::string& line);

  const std::string& path() const { return path_; }
  std::size_t line_number() const { return line_number_; }

  template <class... Parts>
  [[noreturn]] void fail_here(const Parts&... parts) const {
    fail_at_line(path_, line_number_, parts...);
  }

 private:
  enum class Encoding { unknown, bytes, utf16_little, utf16_big };
  bool refill();
  void detect_encoding();
  void decode_utf16();
  void check_length(std::size_t bytes) const;

  const Context& context_;
  std::string path_;
  gzFile_s* file_;
  Encoding encoding_ = Encoding::unknown;
  std::string buffer_;
  std::size_t position_ = 0;
  std::size_t line_number_ = 0;
  unsigned high_surrogate_ = 0;
  bool after_return_ = false;
};

// The runs of characters between blanks and tabs, without the quotes that R or a spreadsheet puts
// round each of them or round the line.
void split_words(std::string_view line, std::vector<std::string_view>& words);

}  // namespace warpbio
