#include "cuda/staging.h"
#include "genotypes/scores.h"
#include "genotypes/scores_kernels.h"
#include "linalg/executor_kernels.h"

namespace warpbio::genotypes {
namespace {

using linalg::ConstMatrix;
using linalg::Matrix;

class CudaScores : public Scores {
 public:
  CudaScores(const linalg::Executor& executor, const Genotypes& genotypes,
             const std::vector<Quadratic>& scores)
      : executor_(executor), stream_(linalg::stream_of(executor)) {
    const Context& context = executor.context();
    const std::size_t padded = round_up(genotypes.animals, kAnimalStep) / 4;
    lines_ = {context, padded * genotypes.snps};
    lines_.clear(stream_);
    executor.wait();
    cuda::upload(context, lines_.data(), genotypes.packed,
                 {genotypes.line_bytes(), genotypes.snps, genotypes.line_bytes(), padded});
    std::vector<double> by_code;
    for (const Quadratic& score : scores) {
      for (const double count : kCountOfCode) by_code.push_back(score(count));
    }
    scores_ = cuda::to_device(context, by_code);
    calls_ = {lines_.data(), scores_.data(), genotypes.animals, genotypes.snps, padded};
  }

  void to_animals(ConstMatrix x, Matrix y) const override {
    multiply_to_animals(calls_, x, slices(), y, stream_);
  }
  void to_snps(ConstMatrix x, Matrix y) const override {
    multiply_to_snps(calls_, x, slices(), y, stream_);
  }
  void expand(Matrix z) const override { expand_calls(calls_, z, stream_); }

 private:
  double* slices() const { return slices_.get(executor_, 1, slice_doubles(calls_)).data; }

  const linalg::Executor& executor_;
  cudaStream_t stream_;
  cuda::Buffer<std::uint8_t> lines_;
  cuda::Buffer<double> scores_;
  DeviceCalls calls_;
  mutable linalg::Scratch slices_;
};

}  // namespace

std::unique_ptr<Scores> make_cuda_scores(const linalg::Executor& executor,
                                         const Genotypes& genotypes,
                                         const std::vector<Quadratic>& scores) {
  return std::make_unique<CudaScores>(executor, genotypes, scores);
}

}  // namespace warpbio::genotypes
