// Files as the readers in R describe them.
#pragma once

#include "bind.h"
#include "io/fields.h"

namespace warpbio::bind {

// From stream_of() in R.
io::Source read_source(const Rcpp::List& stream);

// From table_layout() in R.
io::Layout read_layout(const Rcpp::List& layout);

}  // namespace warpbio::bind
