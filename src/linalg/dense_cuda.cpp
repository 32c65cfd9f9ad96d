#include <algorithm>

#include "linalg/dense.h"
#include "linalg/matrix_cuda.h"

namespace warpbio::linalg {

// Each part of b stays on the card while the parts of a pass by, one being copied while the one
// before it is multiplied.
void multiply_dense_cuda(const Context& context, ConstMatrix a, ConstMatrix b, Matrix c) {
  const cuda::Stream stream;
  const cuda::Blas blas(context, stream);
  const std::size_t depth = a.columns, budget = cuda::memory_budget(context);
  std::size_t height = std::min<std::size_t>(c.rows, 2048), width = c.columns;
  const auto bytes = [&] {
    return DeviceMatrix::bytes(width, depth) + 2 * DeviceMatrix::bytes(height, depth + width);
  };
  while (bytes() > budget && std::max(height, width) > 16) {
    std::size_t& larger = height > width ? height : width;
    larger = divide_up(larger, 2);
  }
  const DeviceMatrix right(context, width, depth);
  const DeviceMatrix left[2] = {{context, height, depth}, {context, height, depth}};
  const DeviceMatrix out[2] = {{context, height, width}, {context, height, width}};
  cuda::Event done[2];
  const std::size_t parts = divide_up(c.rows, height);
  for (std::size_t column = 0; column < c.columns; column += width) {
    const std::size_t columns = std::min(width, c.columns - column);
    const auto rows = [&](std::size_t part) { return std::min(height, c.rows - part * height); };
    upload(context, right, b.block(column, 0, columns, depth));
    for (std::size_t part = 0; part <= parts; ++part) {
      if (const int now = part % 2; part < parts) {
        upload(context, left[now], a.block(part * height, 0, rows(part), depth));
        blas.gemm(rows(part), columns, depth, 1, plain(left[now]), transposed(right), 0,
                  out[now].data, out[now].stride);
        done[now].record(stream);
      }
      if (const int before = (part + 1) % 2; part > 0) {
        done[before].wait(context);
        download(context, c.block((part - 1) * height, column, rows(part - 1), columns),
                 out[before]);
      }
    }
  }
}

}  // namespace warpbio::linalg
