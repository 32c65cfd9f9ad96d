// Dense column-major matrices, and the passes over them that every back end needs on the host.
#pragma once

#include <cstddef>
#include <functional>
#include <type_traits>

#include "core/context.h"

namespace warpbio::linalg {

// A view of memory that someone else owns, on the host or on the card.
template <class T>
struct View {
  T* data;
  std::size_t rows, columns, stride;

  T& operator()(std::size_t row, std::size_t column) const { return data[column * stride + row]; }
  View block(std::size_t row, std::size_t column, std::size_t height, std::size_t width) const {
    return {data + column * stride + row, height, width, stride};
  }
  template <class Const, class = std::enable_if_t<std::is_same_v<Const, const T>>>
  operator View<Const>() const {
    return {data, rows, columns, stride};
  }
};
using Matrix = View<double>;
using ConstMatrix = View<const double>;

// Calls body(column, first row) for every column, in parallel. The first row is the diagonal's if
// `lower`, and otherwise 0.
void for_each_column(const Context& context, ConstMatrix matrix, bool lower,
                     const std::function<void(std::size_t, std::size_t)>& body);

void copy_lower(const Context& context, ConstMatrix from, Matrix to);

// Sets `to` to the transpose of `from`, in cache-sized pieces, on the calling thread.
void transpose(ConstMatrix from, Matrix to);

// Copies the lower triangle into the upper. `finished`, if given, is called from the workers for
// each column once it is whole, while much of it is still in the cache.
void mirror_lower(const Context& context, Matrix matrix,
                  const std::function<void(std::size_t)>& finished = nullptr);

}  // namespace warpbio::linalg
