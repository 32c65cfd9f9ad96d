#include "cuda/runtime.h"
#include "grm/product_kernels.h"

namespace warpbio::grm {
namespace {

constexpr unsigned kLowBits = 0x55555555;

unsigned blocks(std::size_t size, std::size_t per_block) { return divide_up(size, per_block); }

// The codes of sixteen animals.
__device__ inline unsigned load_word(const Chunk& chunk, std::size_t snp, std::size_t word) {
  return __ldg(static_cast<const unsigned*>(chunk.data) + snp * (chunk.animals / 16) + word);
}

// A thread takes 16 animals x 16 SNPs; eight neighbours write 128 adjacent bytes.
__global__ void unpack_kernel(Chunk chunk, std::size_t padded_snps, bool called, int digit,
                              std::int8_t* out) {
  const std::size_t first = (std::size_t{blockIdx.x} * blockDim.x + threadIdx.x) * 16;
  const std::size_t word = std::size_t{blockIdx.y} * blockDim.y + threadIdx.y;
  if (word * 16 >= chunk.animals) return;
  unsigned codes[16], tables[16];  // byte c of a table is the value of code c
#pragma unroll
  for (int k = 0; k < 16; ++k) {
    codes[k] = tables[k] = 0;
    if (first + k >= chunk.snps) continue;
    codes[k] = load_word(chunk, first + k, word);
    const int factor = digit < 0 ? 1 : chunk.terms[first + k].digits[digit];
    const unsigned plus = factor & 0xFF, minus = -factor & 0xFF;
    tables[k] = called ? plus * 0x01010001u : plus | minus << 24;
  }
#pragma unroll
  for (int animal = 0; animal < 16; ++animal) {
    unsigned bytes[4] = {};
#pragma unroll
    for (int k = 0; k < 16; ++k) {
      // Selector 4 picks a zero byte.
      bytes[k / 4] |= __byte_perm(tables[k], 0, 0x4440 | (codes[k] >> 2 * animal & 3)) << k % 4 * 8;
    }
    *reinterpret_cast<uint4*>(out + (word * 16 + animal) * padded_snps + first) =
        make_uint4(bytes[0], bytes[1], bytes[2], bytes[3]);
  }
}

__global__ void expand_kernel(Chunk chunk, bool packed, double* out) {
  const std::size_t snp = blockIdx.x, animal = std::size_t{blockIdx.y} * blockDim.x + threadIdx.x;
  if (animal >= chunk.animals) return;
  double x;
  bool missing;
  if (packed) {
    const unsigned code = load_word(chunk, snp, animal / 16) >> animal % 16 * 2 & 3;
    missing = code == 1;
    x = 2 - __popc(code);
  } else {
    x = static_cast<const double*>(chunk.data)[snp * chunk.animals + animal];
    missing = isnan(x);
  }
  const SnpTerms& t = chunk.terms[snp];
  out[snp * chunk.animals + animal] = missing ? 0 : t.constant + x * (t.slope + x * t.square);
}

__global__ void add_dots_kernel(const std::int32_t* dots, double scale, Matrix sums) {
  const std::size_t column = blockIdx.x, row = std::size_t{blockIdx.y} * blockDim.x + threadIdx.x;
  if (row < sums.rows)
    sums.data[column * sums.stride + row] += scale * dots[column * sums.rows + row];
}

// Adds t = slope u + (constant + slope) c of sixteen animals. The top two bits of a double alone
// make 0, 2 and -2, so 2u and 2c come from the codes by a shift and a mask, with no conversion.
__device__ inline void add_word(double (&sums)[16], unsigned codes, const SnpTerms& terms) {
  const double2 t = __ldg(reinterpret_cast<const double2*>(&terms));
  const double per_u = t.y / 2, per_c = (t.x + t.y) / 2;
  const unsigned low = codes & kLowBits, high = codes >> 1 & kLowBits;
  const unsigned u = (low ^ high ^ kLowBits) | low << 1, c = ~low | high;
#pragma unroll
  for (int animal = 0; animal < 16; ++animal) {
    const int shift = 30 - 2 * animal;
    sums[animal] = fma(per_u, __hiloint2double(u << shift & 0xC0000000, 0), sums[animal]);
    sums[animal] = fma(per_c, __hiloint2double(c << shift & 0x40000000, 0), sums[animal]);
  }
}

__global__ void centring_kernel(Chunk chunk, double* slices) {
  const std::size_t word = std::size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (word * 16 >= chunk.animals) return;
  double sums[16] = {};
#pragma unroll 4
  for (std::size_t snp = blockIdx.y; snp < chunk.snps; snp += kSumSlices) {
    add_word(sums, load_word(chunk, snp, word), chunk.terms[snp]);
  }
#pragma unroll
  for (int i = 0; i < 16; ++i) slices[blockIdx.y * chunk.animals + word * 16 + i] += sums[i];
}

// Leaves the totals in the first slice.
__global__ void total_slices_kernel(double* slices, std::size_t animals) {
  const std::size_t animal = std::size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (animal >= animals) return;
  double total = 0;
  for (std::size_t slice = 0; slice < kSumSlices; ++slice)
    total += slices[slice * animals + animal];
  slices[animal] = total;
}

// Blocks are 16 x 16 so that the mirrored writes also fill whole sectors.
__global__ void finish_kernel(Finish finish, Matrix sums) {
  const unsigned blocks_down = sums.rows / 16;
  const std::size_t row = std::size_t{blockIdx.x % blocks_down} * 16 + threadIdx.x;
  const std::size_t column = std::size_t{blockIdx.x / blocks_down} * 16 + threadIdx.y;
  if (finish.symmetric && row < column) return;
  const std::size_t at = column * sums.stride + row;
  double value = sums.data[at];
  if (finish.row_slices != nullptr) value -= finish.row_slices[row] + finish.column_slices[column];
  value *= finish.scale;
  if (finish.divisor != nullptr) value = finish.divisor[at] == 0 ? 0 : value / finish.divisor[at];
  sums.data[at] = value;
  if (finish.symmetric) sums.data[row * sums.stride + column] = value;
}

}  // namespace

void unpack_int8(const Chunk& chunk, bool called, int digit, std::int8_t* out,
                 cudaStream_t stream) {
  const dim3 grid(blocks(chunk.snps, kSnpStep), blocks(chunk.animals / 16, 32));
  unpack_kernel<<<grid, dim3(kSnpStep / 16, 32), 0, stream>>>(chunk, round_up(chunk.snps, kSnpStep),
                                                              called, digit, out);
  cuda::check_launch("unpacking genotypes");
}

void expand_scores(const Chunk& chunk, bool packed, double* out, cudaStream_t stream) {
  expand_kernel<<<dim3(chunk.snps, blocks(chunk.animals, 256)), 256, 0, stream>>>(chunk, packed,
                                                                                  out);
  cuda::check_launch("scoring genotypes");
}

void add_dots(const std::int32_t* dots, double scale, Matrix sums, cudaStream_t stream) {
  add_dots_kernel<<<dim3(sums.columns, blocks(sums.rows, 512)), 512, 0, stream>>>(dots, scale,
                                                                                  sums);
  cuda::check_launch("adding integer products");
}

void add_centring_sums(const Chunk& chunk, double* slices, cudaStream_t stream) {
  centring_kernel<<<dim3(blocks(chunk.animals / 16, 64), kSumSlices), 64, 0, stream>>>(chunk,
                                                                                       slices);
  cuda::check_launch("centring genotypes");
}

void finish_product(const Finish& finish, Matrix sums, cudaStream_t stream) {
  if (finish.row_slices != nullptr) {
    total_slices_kernel<<<blocks(sums.rows, 128), 128, 0, stream>>>(finish.row_slices, sums.rows);
    if (!finish.symmetric) {
      total_slices_kernel<<<blocks(sums.columns, 128), 128, 0, stream>>>(finish.column_slices,
                                                                         sums.columns);
    }
  }
  finish_kernel<<<sums.rows / 16 * (sums.columns / 16), dim3(16, 16), 0, stream>>>(finish, sums);
  cuda::check_launch("finishing the matrix");
}

}  // namespace warpbio::grm
