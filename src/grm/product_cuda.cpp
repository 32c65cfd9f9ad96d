// The result is cut into blocks that fit on the card (one, if it can be). For each block the SNPs
// stream through in chunks, two bits a call, the next being copied while this one is multiplied.
#include <algorithm>
#include <cmath>

#include "core/parallel.h"
#include "cuda/dispatch.h"
#include "grm/plan.h"
#include "grm/product_kernels.h"
#include "linalg/matrix_cuda.h"
#include "linalg/tiles.h"

namespace warpbio::grm {
namespace {

using linalg::Range;
using linalg::Tile;

// Whole waves of thread blocks on a large card, and little waste along the diagonal.
constexpr std::size_t kTileRows = 8192, kTileColumns = 2048;

// A plan, with unequal weights split into int8 digits: each digit takes one exact product.
class DigitPlan : public Plan {
 public:
  DigitPlan(const Product& product, const Coding& chosen) : Plan(product, chosen) {
    if (integer) choose_digits();
    integer = !places.empty();
    if (integer && has_missing) choose_unit();
  }

  SnpTerms terms(std::size_t snp) const {
    const Quadratic f = integer ? centring(snp) : root_score(snp);
    SnpTerms result{f.constant, f.slope, f.square, {}, {}};
    double rest = coding.weight[snp];
    for (std::size_t d = 0; d < places.size(); ++d) {
      result.digits[d] =
          static_cast<std::int8_t>(std::clamp(std::rint(rest / places[d]), -127., 127.));
      rest -= result.digits[d] * places[d];
    }
    if (unit > 0 && coding.weight[snp] > 0) {
      const std::uint64_t slope = signed_bytes(f.slope), at_one = signed_bytes(f(1));
      for (int d = 0; d < 8; ++d) {
        result.t_digits[d] = (slope >> 8 * d & 0xFF) | (at_one >> 8 * d & 0xFF) << 8;
      }
    }
    return result;
  }

  // The seconds that `card` takes for one SNP and one pair of animals.
  double seconds(double missing_share, const Card& card) const {
    constexpr double kInt8Seconds = 6.7e-16, kDoubleSeconds = 2e-14;  // on an H100
    const double products = places.size() + (has_missing ? 100 * missing_share : 0);
    return kernel_seconds(
        integer ? Cost{0, 0, 0, products * kInt8Seconds} : Cost{0, 0, kDoubleSeconds}, card);
  }

  std::vector<double> places;  // the value of each digit of the weights
  double unit = 0;             // and of the lowest digit of t

 private:
  // The largest coefficient of t gets 62 bits.
  void choose_unit() {
    double largest = 1e-280;
    for (const std::size_t snp : snps) {
      const Quadratic t = centring(snp);
      largest = std::max({largest, std::abs(t.slope), std::abs(t(1))});
    }
    unit = std::ldexp(1.0, std::ilogb(largest) - 61);
  }

  // Adding 128 to every digit makes it an ordinary byte, and flipping its top bit takes that off.
  std::uint64_t signed_bytes(double value) const {
    constexpr std::uint64_t kOffsets = 0x8080808080808080;
    return (static_cast<std::uint64_t>(std::llrint(value / unit)) + kOffsets) ^ kOffsets;
  }

  void choose_digits() {
    if (equal_weights) return places.assign(1, snps.empty() ? 1 : largest_weight);
    // Enough digits that no weight is off by more than 1e-13 of the weight of a typical SNP.
    double variance = 0, weighted = 0;
    for (const std::size_t snp : snps) {
      const double h = coding.centre[snp] * (2 - coding.centre[snp]);
      variance += h;
      weighted += h * coding.weight[snp];
    }
    for (double place = largest_weight / 127; places.size() < kMostDigits; place /= 254) {
      places.push_back(place);
      if (place / 2 * variance < 1e-13 * weighted) return;
    }
    places.clear();
  }
};

// The sizes of a block and a chunk, and the memory that they take.
struct Shape {
  std::size_t rows, columns, snps;  // padded
  bool one_side;                    // a single symmetric block
  bool packed, integer, divided, has_missing;

  std::size_t input_bytes(std::size_t animals) const {
    return (packed ? animals / 4 : 8 * animals) * snps;
  }
  std::size_t operand_bytes(std::size_t animals) const {
    return animals * snps * (integer ? 1 : 8);
  }
  std::size_t dots() const { return std::min(rows, kTileRows) * std::min(columns, kTileColumns); }
  std::size_t listed_animals() const { return has_missing ? std::max(rows, columns) : 0; }

  std::size_t bytes() const {
    const std::size_t inputs = input_bytes(rows) + (one_side ? 0 : input_bytes(columns));
    return (divided ? 16 : 8) * rows * columns + 2 * (inputs + snps * sizeof(SnpTerms)) +
           operand_bytes(rows + columns) + 4 * dots() +
           listed_animals() * (2 * snps + snps / 8 + 4) + 8 * kSumSlices * (rows + columns);
  }
};

Shape choose_shape(const Context& context, const Product& product, const DigitPlan& plan) {
  Shape shape{};
  shape.packed = product.rows.packed != nullptr;
  shape.integer = plan.integer;  // a divisor is integer whenever the numerator is
  shape.divided = product.divisor.has_value();
  shape.has_missing = plan.integer && plan.has_missing;
  const Card card = cuda::describe_card(context.device).value_or(kH100);
  const std::size_t budget = cuda::memory_budget(context);
  const std::size_t animals = std::max(product.rows.animals, product.columns.animals);
  for (std::size_t parts = 1;; parts += 1 + parts / 4) {
    const std::size_t side = round_up(divide_up(animals, parts), 16);
    shape.rows = std::min(side, round_up(product.rows.animals, 16));
    shape.columns = std::min(side, round_up(product.columns.animals, 16));
    shape.one_side = product.symmetric && parts == 1;
    // A chunk takes about a tenth of a second at most, so that Ctrl-C is prompt and a display's
    // watchdog has no cause to end it.
    const double prompt =
        0.1 / shape.rows / shape.columns / plan.seconds(product.missing_share, card);
    // Lists of missing SNPs hold 16-bit numbers, and their sums have a fixed cost for each chunk.
    const double longest = !plan.integer ? 4096 : plan.has_missing ? 65536 : 32768;
    const std::size_t most =
        std::min<double>({prompt, longest, static_cast<double>(product.rows.snps)});
    // Smaller chunks come before smaller blocks, until the products would become too thin.
    for (shape.snps = round_up(most + (most == 0), kSnpStep);;
         shape.snps = round_up(shape.snps / 2, kSnpStep)) {
      if (shape.bytes() <= budget) return shape;
      if (shape.snps <= std::max(kSnpStep, side / 16)) break;
    }
    if (side == 16) return shape;  // allocating it names the shortfall
  }
}

class BlockProduct {
 public:
  BlockProduct(const Context& context, const Product& product, const Shape& shape)
      : context_(context),
        product_(product),
        shape_(shape),
        blas_(context, stream_),
        sums_(context, shape.rows * shape.columns),
        divisor_(context, shape.divided ? sums_.size() : 0),
        row_operand_(context, shape.operand_bytes(shape.rows)),
        column_operand_(context, shape.operand_bytes(shape.columns)),
        dots_(context, shape.dots()),
        missing_snps_(context, shape.listed_animals() * shape.snps),
        missing_counts_(context, shape.listed_animals()),
        masks_(context, shape.listed_animals() * shape.snps / 32),
        row_slices_(context, kSumSlices * shape.rows),
        column_slices_(context, kSumSlices * shape.columns) {
    for (Input& input : inputs_) {
      input.rows = {context, shape.input_bytes(shape.rows)};
      input.columns = {context, shape.one_side ? 0 : shape.input_bytes(shape.columns)};
      input.terms = {context, shape.snps};
    }
  }

  void compute(const Tile& block, const DigitPlan& plan, const DigitPlan* divisor, Matrix result) {
    if (divisor != nullptr) accumulate(block, *divisor, divisor_);
    const Matrix sums = accumulate(block, plan, sums_);
    double* row_slices = plan.integer && plan.centred ? row_slices_.data() : nullptr;
    finish_product({row_slices, block.diagonal ? row_slices : column_slices_.data(),
                    divisor_.data(), product_.scale, block.diagonal},
                   sums, stream_);
    const Matrix to = result.block(block.rows.begin, block.columns.begin, block.rows.size(),
                                   block.columns.size());
    if (product_.result_on_card) assign(blas_, to, plain(sums));
    stream_.wait(context_);
    if (!product_.result_on_card) download(context_, to, sums);
  }

 private:
  struct Input {
    cuda::Buffer<char> rows, columns;
    cuda::Buffer<SnpTerms> terms;
    cuda::Event used;
  };

  Matrix accumulate(const Tile& block, const DigitPlan& plan, const cuda::Buffer<double>& buffer) {
    const std::size_t height = round_up(block.rows.size(), 16), total = product_.rows.snps;
    const Matrix sums{buffer.data(), height, round_up(block.columns.size(), 16), height};
    buffer.clear(stream_);
    row_slices_.clear(stream_);
    column_slices_.clear(stream_);
    std::vector<SnpTerms> terms(shape_.snps);
    for (std::size_t first = 0; first < total; first += shape_.snps) {
      const Range snps{first, std::min(first + shape_.snps, total)};
      Input& input = inputs_[first / shape_.snps % 2];
      parallel_ranges(context_, snps.size(), 2048, [&](std::size_t begin, std::size_t end, int) {
        for (std::size_t k = begin; k < end; ++k) terms[k] = plan.terms(first + k);
      });
      input.used.wait(context_);
      cuda::upload(context_, input.terms.data(), terms.data(), snps.size());
      const Chunk rows = send(product_.rows, block.rows, snps, input.rows, input);
      const Chunk columns =
          block.diagonal ? rows : send(product_.columns, block.columns, snps, input.columns, input);
      if (plan.integer) {
        add_integer(plan, rows, columns, block.diagonal, sums);
      } else {
        add_dense(rows, columns, block.diagonal, sums);
      }
      input.used.record(stream_);
      context_.monitor->advance(snps.size());
    }
    return sums;
  }

  Chunk send(const Genotypes& genotypes, Range animals, Range snps, const cuda::Buffer<char>& to,
             const Input& input) {
    const std::size_t padded = round_up(animals.size(), 16);
    if (shape_.packed) {
      cuda::upload(context_, to.data(), genotypes.line(snps.begin) + animals.begin / 4,
                   {genotypes::packed_bytes(animals.size()), snps.size(), genotypes.line_bytes(),
                    padded / 4});
    } else {
      cuda::upload(context_, to.data(),
                   genotypes.dosages + snps.begin * genotypes.animals + animals.begin,
                   {8 * animals.size(), snps.size(), 8 * genotypes.animals, 8 * padded});
    }
    return {to.data(), input.terms.data(), padded, snps.size()};
  }

  void add_integer(const DigitPlan& plan, const Chunk& rows, const Chunk& columns, bool diagonal,
                   Matrix sums) {
    const bool called = plan.coding.score == Score::called;
    const std::size_t depth = round_up(rows.snps, kSnpStep);
    // Equal weights have the one digit 0 or 1, which may stand on both sides.
    const bool shared = diagonal && plan.equal_weights;
    auto* left = reinterpret_cast<std::int8_t*>(row_operand_.data());
    auto* right = shared ? left : reinterpret_cast<std::int8_t*>(column_operand_.data());
    if (!shared) unpack_int8(rows, called, -1, left, stream_);
    for (std::size_t digit = 0; digit < plan.places.size(); ++digit) {
      unpack_int8(columns, called, digit, right, stream_);
      for (std::size_t column = 0; column < sums.columns; column += kTileColumns) {
        for (std::size_t row = diagonal ? column : 0; row < sums.rows; row += kTileRows) {
          const Matrix tile = sums.block(row, column, std::min(kTileRows, sums.rows - row),
                                         std::min(kTileColumns, sums.columns - column));
          blas_.gemm_int8(tile.rows, tile.columns, depth, left + row * depth,
                          right + column * depth, dots_.data());
          add_dots(dots_.data(), plan.places[digit], tile, stream_);
        }
      }
    }
    if (plan.centred) add_centring_sums(rows, row_slices_.data(), stream_);
    if (plan.centred && !diagonal) add_centring_sums(columns, column_slices_.data(), stream_);
    if (plan.has_missing) {
      const MissingLists lists{missing_snps_.data(), shape_.snps, missing_counts_.data(),
                               masks_.data()};
      list_missing_calls(columns, lists, stream_);
      add_missing_sums(rows, lists, plan.unit, true, diagonal, sums, stream_);
      if (!diagonal) list_missing_calls(rows, lists, stream_);
      add_missing_sums(columns, lists, plan.unit, false, diagonal, sums, stream_);
    }
  }

  void add_dense(const Chunk& rows, const Chunk& columns, bool diagonal, Matrix sums) {
    auto* left = reinterpret_cast<double*>(row_operand_.data());
    auto* right = reinterpret_cast<double*>(column_operand_.data());
    expand_scores(rows, shape_.packed, left, stream_);
    if (diagonal) {
      blas_.syrk(sums.rows, rows.snps, 1, {left, sums.rows}, 1, sums.data, sums.stride);
    } else {
      expand_scores(columns, shape_.packed, right, stream_);
      blas_.gemm(sums.rows, sums.columns, rows.snps, 1, {left, sums.rows},
                 {right, sums.columns, true}, 1, sums.data, sums.stride);
    }
  }

  const Context& context_;
  const Product& product_;
  const Shape shape_;
  cuda::Stream stream_;
  cuda::Blas blas_;
  cuda::Buffer<double> sums_, divisor_;
  cuda::Buffer<char> row_operand_, column_operand_;
  cuda::Buffer<std::int32_t> dots_;
  cuda::Buffer<std::uint16_t> missing_snps_;
  cuda::Buffer<std::uint32_t> missing_counts_, masks_;
  cuda::Buffer<double> row_slices_, column_slices_;
  Input inputs_[2];
};

}  // namespace

const char* multiply_cuda(const Context& context, const Product& product, Matrix result) {
  const DigitPlan plan(product, product.coding);
  std::optional<DigitPlan> divisor;
  if (product.divisor) divisor.emplace(product, *product.divisor);
  const Shape shape = choose_shape(context, product, plan);
  const std::vector<Tile> blocks = cover(result, product.symmetric, shape.rows, shape.columns);
  context.monitor->begin("Multiplying genotypes",
                         blocks.size() * product.rows.snps * (divisor ? 2 : 1));
  BlockProduct worker(context, product, shape);
  for (const Tile& block : blocks) {
    worker.compute(block, plan, divisor ? &*divisor : nullptr, result);
  }
  if (product.symmetric && blocks.size() > 1) mirror_lower(context, result);
  return plan.integer ? "int8 tensor cores" : "double cuBLAS";
}

}  // namespace warpbio::grm
