#include "io/text_file.h"

#include <zlib.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "core/memory.h"
#include "io/utf8.h"

namespace warpbio {
namespace {

constexpr std::size_t kBlock = 1 << 18;
constexpr std::size_t kLongestLine = 500000000;

bool starts_with(std::string_view text, std::string_view start) {
  return text.substr(0, start.size()) == start;
}

std::string_view unquoted(std::string_view text) {
  const bool quoted = text.size() > 2 && text[0] == '"' && text.find('"', 1) == text.size() - 1;
  return quoted ? text.substr(1, text.size() - 2) : text;
}

// Kinds of file that people pass in place of text.
const char* binary_kind(std::string_view start) {
  if (starts_with(start, "PK\3\4")) return "a zip archive or an Excel workbook";
  if (starts_with(start, "\xD0\xCF\x11\xE0")) return "an Excel workbook";
  if (starts_with(start,
                  "\xFD"
                  "7zXZ"))
    return "compressed with xz";
  if (starts_with(start, "BZh") && start.find("1AY&SY") == 4) return "compressed with bzip2";
  return nullptr;
}

}  // namespace

std::string excerpt(std::string_view text) {
  std::size_t length = std::min<std::size_t>(text.size(), 40);
  while (length > 0 && length < text.size() && (text[length] & 0xC0) == 0x80) --length;
  return concat('"', text.substr(0, length), length < text.size() ? "...\"" : "\"");
}

TextFile::TextFile(const Context& context, const std::string& path)
    : context_(context), path_(path), file_(gzopen(path.c_str(), "rb")) {
  if (file_ == nullptr) fail_in_file(path, "it cannot be opened: ", std::strerror(errno), ".");
}

TextFile::~TextFile() { gzclose(file_); }

void TextFile::detect_encoding() {
  if (const char* kind = binary_kind(buffer_)) {
    fail_in_file(path_, "this is ", kind, ". Save it as text, such as CSV, plain or gzipped.");
  }
  encoding_ = starts_with(buffer_, "\xFF\xFE")   ? Encoding::utf16_little
              : starts_with(buffer_, "\xFE\xFF") ? Encoding::utf16_big
                                                 : Encoding::bytes;
}

void TextFile::decode_utf16() {
  if (buffer_.size() % 2 != 0) fail_in_file(path_, "its UTF-16 text is cut short.");
  std::string decoded;
  const int high = encoding_ == Encoding::utf16_little ? 1 : 0;
  for (std::size_t i = 0; i < buffer_.size(); i += 2) {
    const unsigned unit = static_cast<unsigned char>(buffer_[i + high]) << 8 |
                          static_cast<unsigned char>(buffer_[i + 1 - high]);
    if (unit >> 10 == 0x36) {
      high_surrogate_ = unit & 0x3FF;
    } else {
      append_utf8(decoded,
                  unit >> 10 == 0x37 ? 0x10000 + (high_surrogate_ << 10 | (unit & 0x3FF)) : unit);
    }
  }
  buffer_ = std::move(decoded);
}

bool TextFile::refill() {
  context_.monitor->poll();
  buffer_.resize(kBlock);
  const int got = gzread(file_, buffer_.data(), kBlock);
  int status = Z_OK;
  gzerror(file_, &status);
  if (status == Z_ERRNO) fail_in_file(path_, "reading failed: ", std::strerror(errno), ".");
  if (got < 0 || status != Z_OK) {
    fail_in_file(path_, "the compressed data are ", status == Z_BUF_ERROR ? "truncated" : "damaged",
                 " after line ", line_number_, ".");
  }
  buffer_.resize(got);
  position_ = 0;
  if (encoding_ == Encoding::unknown) detect_encoding();
  if (encoding_ != Encoding::bytes) decode_utf16();
  return !buffer_.empty();
}

// A few megabytes of gzip can hold a line of gigabytes. Split into fields, it may grow eightfold.
void TextFile::check_length(std::size_t bytes) const {
  if (bytes > kLongestLine) {
    fail_at_line(path_, line_number_ + 1, "the line is longer than ", format_bytes(kLongestLine),
                 ".");
  }
  if (bytes > kBlock)
    require_host_memory(context_, 8.0 * bytes, concat("A line of \"", path_, '"'));
}

bool TextFile::next_line(std::string& line) {
  line.clear();
  bool ended = false;
  unsigned char all_bits = 0;
  while (!ended && (position_ < buffer_.size() || refill())) {
    if (after_return_ && buffer_[position_] == '\n') ++position_;
    after_return_ = false;
    std::size_t end = position_;
    for (; end < buffer_.size(); ++end) {
      const unsigned char byte = buffer_[end];
      if (byte <= '\r' && (byte == '\n' || byte == '\r' || byte == 0)) break;
      all_bits |= byte;
    }
    line.append(buffer_, position_, end - position_);
    position_ = end;
    if (end == buffer_.size()) {
      check_length(line.size());
      continue;
    }
    if (buffer_[end] == 0) {
      fail_at_line(path_, line_number_ + 1, "a zero byte shows that this is not a text file, or ",
                   "that it is UTF-16 without a byte-order mark. Save it as UTF-8.");
    }
    after_return_ = buffer_[position_++] == '\r';
    ended = true;
  }
  if (!ended && (line.empty() || line == "\x1A")) return false;  // DOS marks the end with Ctrl-Z
  ++line_number_;
  if (all_bits >= 0x80) {
    if (starts_with(line, "\xEF\xBB\xBF")) line.erase(0, 3);
    normalise_text(line);
  }
  return true;
}

bool TextFile::next_filled_line(std::string& line) {
  while (next_line(line)) {
    if (line.find_first_not_of(" \t") != std::string::npos) return true;
  }
  return false;
}

void split_words(std::string_view line, std::vector<std::string_view>& words) {
  const auto blank = [&](std::size_t i) { return line[i] == ' ' || line[i] == '\t'; };
  line = unquoted(line);
  words.clear();
  for (std::size_t end = 0; end < line.size(); ++end) {
    const std::size_t begin = end;
    while (end < line.size() && !blank(end)) ++end;
    if (end > begin) words.push_back(unquoted(line.substr(begin, end - begin)));
  }
}

}  // namespace warpbio
