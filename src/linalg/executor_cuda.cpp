#include <algorithm>
#include <numeric>

#include "linalg/executor.h"
#include "linalg/executor_kernels.h"
#include "linalg/matrix_cuda.h"

namespace warpbio::linalg {
namespace {

// Never empty, so that its address is not null.
template <class T>
cuda::Buffer<T> device_array(const Context& context, const std::vector<T>& values) {
  return values.empty() ? cuda::Buffer<T>(context, 1) : cuda::to_device(context, values);
}

class CudaSparse : public StoredSparse {
 public:
  CudaSparse(const Context& context, cudaStream_t stream, const SparseRows& a)
      : stream_(stream),
        starts_(device_array(context, a.starts)),
        indices_(device_array(context, a.indices)),
        values_(device_array(context, a.values)) {
    for (std::size_t row = 0; row < a.rows(); ++row) {
      if (a.length(row) > kLongRow) long_rows_.push_back(static_cast<int>(row));
    }
    device_long_rows_ = device_array(context, long_rows_);
  }

  void multiply_rows(Range rows, double alpha, ConstMatrix x, double beta,
                     Matrix y) const override {
    const DeviceSparse a{starts_.data(), indices_.data(), values_.data()};
    const auto long_before = [&](std::size_t row) {
      return std::lower_bound(long_rows_.begin(), long_rows_.end(), static_cast<int>(row)) -
             long_rows_.begin();
    };
    const std::size_t first = long_before(rows.begin), count = long_before(rows.end) - first;
    multiply_short_rows(a, rows.begin, rows.size(), alpha, x, beta, y, stream_);
    multiply_long_rows(a, device_long_rows_.data() + first, count, alpha, x, beta, y, stream_);
  }

 private:
  cudaStream_t stream_;
  cuda::Buffer<std::size_t> starts_;
  cuda::Buffer<int> indices_, device_long_rows_;
  cuda::Buffer<double> values_;
  std::vector<int> long_rows_;
};

class CudaExecutor : public Executor {
 public:
  explicit CudaExecutor(const Context& context)
      : Executor(context),
        allowed_bytes_(cuda::memory_budget(context)),
        dot_parts_(context, kDotParts) {}

  cudaStream_t stream() const { return stream_; }
  void wait() const override { stream_.wait(context()); }

  std::size_t allowed_bytes() const override { return allowed_bytes_; }
  double spare_bytes() const override { return cuda::memory_budget(context()); }
  Block allocate(std::size_t rows, std::size_t columns) const override {
    const auto memory = std::make_shared<cuda::Buffer<double>>(context(), rows * columns + 1);
    return {{memory->data(), rows, columns, rows}, memory};
  }
  void upload(ConstMatrix host, Matrix to) const override {
    wait();
    if (host.rows * host.columns == 0) return;
    if (!contiguous(host, to)) return linalg::upload(context(), to, host);
    cuda::upload(context(), to.data, host.data, host.rows * host.columns);
  }
  void download(ConstMatrix from, Matrix host) const override {
    wait();
    if (host.rows * host.columns == 0) return;
    if (!contiguous(from, host)) return linalg::download(context(), host, from);
    cuda::download(context(), host.data, from.data, host.rows * host.columns);
  }
  SparsePointer store(SparseRows matrix) const override {
    return std::make_unique<CudaSparse>(context(), stream_, matrix);
  }

  void multiply(double alpha, ConstMatrix a, Use use_a, ConstMatrix b, Use use_b, double beta,
                Matrix c) const override {
    const std::size_t k = use_a == Use::plain ? a.columns : a.rows;
    if (c.rows * c.columns * k == 0) return combine(0, {}, nullptr, beta, 0, c, stream_);
    blas().gemm(c.rows, c.columns, k, alpha, {a.data, a.stride, use_a == Use::transposed},
                {b.data, b.stride, use_b == Use::transposed}, beta, c.data, c.stride);
  }
  void add_gram(ConstMatrix a, Matrix c) const override {
    blas().syrk(c.rows, a.columns, 1, plain(a), 1, c.data, c.stride);
  }
  Elimination invert(Matrix x) const override {
    wait();
    return invert_on_card(context(), x);
  }
  void add(double alpha, ConstMatrix x, double beta, Matrix y) const override {
    combine(alpha, x, nullptr, beta, 0, y, stream_);
  }
  void fill(double value, Matrix x) const override {
    combine(0, {}, nullptr, 0, value, x, stream_);
  }
  void scale_columns(ConstMatrix x, const double* factors, Matrix y) const override {
    combine(1, x, factors, 0, 0, y, stream_);
  }
  void add_column_dots(ConstMatrix a, ConstMatrix b, double* sums) const override {
    linalg::add_column_dots(a, b, sums, stream_);
  }
  double dot(const double* x, const double* y, std::size_t size) const override {
    double parts[kDotParts];
    partial_dots(x, y, size, dot_parts_.data(), stream_);
    cuda::check(
        cudaMemcpyAsync(parts, dot_parts_.data(), sizeof parts, cudaMemcpyDeviceToHost, stream_),
        "copying a dot product");
    cuda::check(cudaStreamSynchronize(stream_), "waiting for a dot product");
    return std::accumulate(parts, parts + kDotParts, 0.0);
  }

 private:
  static bool contiguous(ConstMatrix a, ConstMatrix b) {
    return a.stride == a.rows && b.stride == b.rows;
  }
  // Made for each call, since other code points the same handle at its own stream in between.
  cuda::Blas blas() const { return {context(), stream_}; }

  std::size_t allowed_bytes_;
  cuda::Stream stream_;
  cuda::Buffer<double> dot_parts_;
};

}  // namespace

cudaStream_t stream_of(const Executor& executor) {
  return static_cast<const CudaExecutor&>(executor).stream();
}

std::unique_ptr<Executor> make_cuda_executor(const Context& context) {
  return std::make_unique<CudaExecutor>(context);
}

}  // namespace warpbio::linalg
