#include "mixed/association.h"

#include <algorithm>
#include <cmath>

#include "genotypes/scores.h"
#include "linalg/rates.h"

namespace warpbio::mixed {
namespace {

// The SNPs that are tested at one time. Their centred counts take at most a quarter of what is
// spare on a card, since their calls and their products with P need room too.
std::size_t chunk_size(const Executor& executor, std::size_t animals, std::size_t snps) {
  const double doubles = executor.on_card() ? std::min(2.5e8, executor.spare_bytes() / 32) : 3e7;
  return std::min(snps, static_cast<std::size_t>(doubles) / round_up(animals, 16) + 1);
}

Scan scan_on(const Executor& executor, const grm::Genotypes& genotypes, const double* centres,
             ConstMatrix projection, const double* py) {
  const std::size_t n = genotypes.animals, m = genotypes.snps;
  const linalg::ConstBlock p = executor.borrow(projection),
                           residuals = executor.borrow({py, 1, n, 1});
  const std::size_t step = chunk_size(executor, n, m);
  const Block buffer = executor.allocate(n, step), sums = executor.allocate(1, step);
  const Block squares = executor.allocate(1, step);
  double mean_diagonal = 0;
  for (std::size_t i = 0; i < n; ++i) mean_diagonal += projection(i, i) / n;

  Scan scan{executor.context().backend, {}, {}};
  executor.context().monitor->begin("Testing SNPs", m);
  for (std::size_t first = 0; first < m; first += step) {
    grm::Genotypes part = genotypes;
    part.snps = std::min(step, m - first);
    if (part.packed != nullptr) part.packed = genotypes.line(first);
    if (part.dosages != nullptr) part.dosages += first * n;
    std::vector<grm::Quadratic> centring;
    for (std::size_t k = 0; k < part.snps; ++k) centring.push_back({-centres[first + k], 1, 0});
    const Matrix z = buffer.block(0, 0, n, part.snps), products = sums.block(0, 0, 1, part.snps);
    make_scores(executor, part, centring)->expand(z);

    executor.multiply(1, residuals, Use::plain, z, Use::plain, 0, products);
    executor.fill(0, squares);
    executor.add_column_dots(z, z, squares.data);
    const std::vector<double> zpz = quadratic_forms(executor, p, z);
    const DenseMatrix zpy = executor.to_host(products), zz = executor.to_host(squares);
    for (std::size_t k = 0; k < part.snps; ++k) {
      const double information = zpz[k] > 1e-9 * mean_diagonal * zz[k] ? zpz[k] : NAN;
      scan.effects.push_back(zpy[k] / information);
      scan.errors.push_back(1 / std::sqrt(information));
    }
    executor.context().monitor->advance(part.snps);
  }
  return scan;
}

}  // namespace

Scan scan_snps(const Context& context, const grm::Genotypes& genotypes, const double* centres,
               ConstMatrix projection, const double* py) {
  const double n = genotypes.animals, flops = n * n * genotypes.snps;
  const double bytes = n * (8 * n + genotypes.snps * (genotypes.packed ? 0.25 : 8));
  Scan scan;
  linalg::run_on_backend(context,
                         linalg::estimate_with_cuda(
                             context, linalg::cpu_double_seconds(context, flops), bytes, flops, 0),
                         [&](const Context& chosen) {
                           scan = scan_on(*make_executor(chosen, chosen.backend), genotypes,
                                          centres, projection, py);
                         });
  return scan;
}

}  // namespace warpbio::mixed
