// Matrix views on the card.
#pragma once

#include "cuda/blas.h"
#include "cuda/staging.h"
#include "linalg/matrix.h"

namespace warpbio::linalg {

inline cuda::Operand plain(ConstMatrix x) { return {x.data, x.stride, false}; }
inline cuda::Operand transposed(ConstMatrix x) { return {x.data, x.stride, true}; }

inline void upload(const Context& context, Matrix device, ConstMatrix host) {
  cuda::upload(context, device.data, host.data,
               cuda::Layout{8 * host.rows, host.columns, 8 * host.stride, 8 * device.stride});
}

inline void download(const Context& context, Matrix host, ConstMatrix device) {
  cuda::download(context, host.data, device.data,
                 cuda::Layout{8 * host.rows, host.columns, 8 * host.stride, 8 * device.stride});
}

// to = factor * from.
inline void assign(const cuda::Blas& blas, Matrix to, cuda::Operand from, double factor = 1) {
  blas.add(to.rows, to.columns, factor, from, 0, from, to.data, to.stride);
}

// A matrix with memory of its own. Columns start on 128-byte boundaries, as cuBLAS likes.
class DeviceMatrix : public Matrix {
 public:
  static std::size_t bytes(std::size_t rows, std::size_t columns) {
    return 8 * round_up(rows, 16) * columns;
  }
  DeviceMatrix(const Context& context, std::size_t height, std::size_t width)
      : Matrix{nullptr, height, width, round_up(height, 16)}, buffer_(context, stride * width) {
    data = buffer_.data();
  }
  void clear(cudaStream_t stream) const { buffer_.clear(stream); }

 private:
  cuda::Buffer<double> buffer_;
};

}  // namespace warpbio::linalg
