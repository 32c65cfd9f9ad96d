#include "io/lines.h"

#include <zlib.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "core/memory.h"

namespace warpbio::io {
namespace {

constexpr std::size_t kBlock = 1 << 18;
constexpr std::size_t kLongestLine = 500000000;

}  // namespace

std::string excerpt(std::string_view text) {
  std::size_t length = std::min<std::size_t>(text.size(), 40);
  while (length > 0 && length < text.size() && (text[length] & 0xC0) == 0x80) --length;
  return concat('"', text.substr(0, length), length < text.size() ? "...\"" : "\"");
}

LineStream::LineStream(const Context& context, const Source& source)
    : context_(context), source_(source), file_(gzopen(source.path.c_str(), "rb")) {
  if (!file_) fail_in_file(source.name, "it cannot be opened: ", std::strerror(errno), ".");
}

LineStream::~LineStream() { gzclose(file_); }

bool LineStream::refill() {
  context_.monitor->poll();
  buffer_.resize(kBlock);
  const int got = gzread(file_, buffer_.data(), kBlock);
  int status = Z_OK;
  gzerror(file_, &status);
  if (status == Z_ERRNO) fail_in_file(source_.name, "reading failed: ", std::strerror(errno), ".");
  if (got < 0 || status != Z_OK) {
    fail_in_file(source_.name, "the compressed data are ",
                 status == Z_BUF_ERROR ? "truncated" : "damaged", " after line ", line_number_,
                 ".");
  }
  buffer_.resize(got);
  position_ = 0;
  return got > 0;
}

// A few megabytes of gzip can hold a line of gigabytes. Split into fields, it may grow eightfold.
void LineStream::check_length(std::size_t bytes) const {
  if (bytes > kLongestLine) {
    fail_at_line(source_.name, line_number_ + 1, "the line is longer than ",
                 format_bytes(kLongestLine), ".");
  }
  if (bytes > kBlock) {
    require_host_memory(context_, 8.0 * bytes, concat("A line of \"", source_.name, '"'));
  }
}

bool LineStream::read_line(std::string& line) {
  line.clear();
  while (position_ < buffer_.size() || refill()) {
    if (after_return_ && buffer_[position_] == '\n') ++position_;
    const std::size_t length = std::strcspn(buffer_.c_str() + position_, "\r\n");
    line.append(buffer_, position_, length);
    position_ += length;
    after_return_ = buffer_[position_] == '\r';
    if (position_ == buffer_.size()) {
      check_length(line.size());
    } else if (buffer_[position_++] != 0) {
      return true;
    } else {
      fail_at_line(source_.name, line_number_ + 1, "a zero byte shows that this is not a text ",
                   "file. If it is UTF-16 without a byte-order mark, give `encoding`.");
    }
  }
  return !line.empty() && line != "\x1A";  // DOS marks the end with Ctrl-Z
}

bool LineStream::next(std::string& line) {
  while (read_line(line)) {
    if (line.rfind("\xEF\xBB\xBF", 0) == 0) line.erase(0, 3);  // UTF-8's byte-order mark
    if (++line_number_ > source_.skip && line.find_first_not_of(" \t") != line.npos) return true;
  }
  return false;
}

}  // namespace warpbio::io
