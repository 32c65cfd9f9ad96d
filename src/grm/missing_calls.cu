// The sums of t over missing calls (see plan.h), as exact integer products on the tensor cores.
//
// With d the number of set bits in a call's code, and e = 1 if it is missing and otherwise 0,
//
//   t = slope (1 - d) + at_one (1 - e).
//
// A warp takes one animal's missing SNPs, sixteen at a time. It multiplies d and e of 256 other
// animals at those SNPs by the eight digits of `slope` and `at_one`.
#include "cuda/runtime.h"
#include "grm/product_kernels.h"

namespace warpbio::grm {
namespace {

constexpr unsigned kWholeWarp = 0xFFFFFFFF;
constexpr unsigned kWarps = 8, kSlabAnimals = 256, kStepSnps = 16;

// Bit k of masks[animal][group] is set if the animal lacks SNP 32 group + k.
__global__ void mask_kernel(Chunk chunk, std::size_t groups, unsigned* masks) {
  const std::size_t group = std::size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  const std::size_t word = std::size_t{blockIdx.y} * blockDim.y + threadIdx.y;
  if (group >= groups || word * 16 >= chunk.animals) return;
  const unsigned* column = static_cast<const unsigned*>(chunk.data) + word;
  unsigned bits[16] = {};
  for (int k = 0; k < 32 && group * 32 + k < chunk.snps; ++k) {
    const unsigned codes = __ldg(column + (group * 32 + k) * (chunk.animals / 16));
    const unsigned missing = codes & ~(codes >> 1);
#pragma unroll
    for (int animal = 0; animal < 16; ++animal) bits[animal] |= (missing >> 2 * animal & 1) << k;
  }
#pragma unroll
  for (int animal = 0; animal < 16; ++animal) {
    masks[(word * 16 + animal) * groups + group] = bits[animal];
  }
}

// A warp turns one animal's masks into its list.
__global__ void list_kernel(MissingLists lists, unsigned groups) {
  const std::size_t animal = std::size_t{blockIdx.x} * kWarps + threadIdx.y;
  std::uint16_t* list = lists.snps + animal * lists.stride;
  unsigned count = 0;
  for (unsigned base = 0; base < groups; base += 32) {
    const unsigned group = base + threadIdx.x;
    unsigned bits = group < groups ? lists.masks[animal * groups + group] : 0;
    unsigned end = __popc(bits);
    for (unsigned distance = 1; distance < 32; distance *= 2) {
      const unsigned before = __shfl_up_sync(kWholeWarp, end, distance);
      if (threadIdx.x >= distance) end += before;
    }
    for (unsigned at = count + end - __popc(bits); bits != 0; bits &= bits - 1) {
      list[at++] = 32 * group + __ffs(bits) - 1;
    }
    count += __shfl_sync(kWholeWarp, end, 31);
  }
  if (threadIdx.x == 0) lists.counts[animal] = count;
}

// c += a b for an 8 x 16 matrix of unsigned bytes and a 16 x 8 matrix of signed ones. Lane 4 g + q
// holds bytes 4 q to 4 q + 3 of row g of `a` and of column g of `b`, and c[g][2 q] and c[g][2 q +
// 1] (PTX ISA, "Matrix fragments for mma.m8n8k16").
[[maybe_unused]] __device__ inline void multiply_add_8(int* c, unsigned a, unsigned b) {
#if __CUDA_ARCH__ >= 750
  asm("mma.sync.aligned.m8n8k16.row.col.s32.u8.s8.s32 {%0, %1}, {%2}, {%3}, {%0, %1};"
      : "+r"(c[0]), "+r"(c[1])
      : "r"(a), "r"(b));
#else
  for (int part = 0; part < 4; ++part) {
    const unsigned row = __shfl_sync(kWholeWarp, a, part, 4);
    for (int j = 0; j < 2; ++j) {
      const unsigned column = __shfl_sync(kWholeWarp, b, threadIdx.x % 4 * 8 + 4 * j + part);
      for (int bit = 0; bit < 32; bit += 8) {
        c[j] += static_cast<int>(row >> bit & 0xFF) * static_cast<std::int8_t>(column >> bit);
      }
    }
  }
#endif
}

// The same for two blocks of rows, and the sum of two products: c[i] += d[i] slope + e[i] at_one.
__device__ inline void multiply_add(int (&c)[4], unsigned d0, unsigned d1, unsigned e0, unsigned e1,
                                    unsigned slope, unsigned at_one) {
#if __CUDA_ARCH__ >= 800
  asm("mma.sync.aligned.m16n8k32.row.col.s32.u8.s8.s32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, "
      "{%8, %9}, {%0, %1, %2, %3};"
      : "+r"(c[0]), "+r"(c[1]), "+r"(c[2]), "+r"(c[3])
      : "r"(d0), "r"(d1), "r"(e0), "r"(e1), "r"(slope), "r"(at_one));
#else
  multiply_add_8(c, d0, slope);
  multiply_add_8(c, e0, at_one);
  multiply_add_8(c + 2, d1, slope);
  multiply_add_8(c + 2, e1, at_one);
#endif
}

// Byte r of word j becomes byte j of word r.
__device__ inline void transpose_bytes(unsigned (&w)[4]) {
  const unsigned a = __byte_perm(w[0], w[1], 0x5140), b = __byte_perm(w[0], w[1], 0x7362);
  const unsigned c = __byte_perm(w[2], w[3], 0x5140), d = __byte_perm(w[2], w[3], 0x7362);
  w[0] = __byte_perm(a, c, 0x5410);
  w[1] = __byte_perm(a, c, 0x7632);
  w[2] = __byte_perm(b, d, 0x5410);
  w[3] = __byte_perm(b, d, 0x7632);
}

// A lane's part of one step: four SNPs, with two words of sixteen animals and one digit of each.
struct Operands {
  unsigned codes[2][4], digits[4];

  __device__ inline void load(const Chunk& scored, const unsigned (&words)[2],
                              const std::uint16_t* list, unsigned first, unsigned count) {
    const uint2 pairs =
        first < count ? __ldg(reinterpret_cast<const uint2*>(list + first)) : make_uint2(0, 0);
    const unsigned listed[4] = {pairs.x & 0xFFFF, pairs.x >> 16, pairs.y & 0xFFFF, pairs.y >> 16};
#pragma unroll
    for (int r = 0; r < 4; ++r) {
      const bool valid = first + r < count;
      const unsigned snp = valid ? listed[r] : 0;
      const unsigned* line =
          static_cast<const unsigned*>(scored.data) + snp * (scored.animals / 16);
      codes[0][r] = __ldg(line + words[0]);
      codes[1][r] = __ldg(line + words[1]);
      digits[r] = valid ? __ldg(scored.terms[snp].t_digits + threadIdx.x / 4) : 0;
    }
  }
};

// Animal a of a word stays at its place in its byte, which makes its sums 4^(a % 4) times too
// large.
__device__ inline void add_step(Operands x, int (&sums)[16][4], int (&constant)[4]) {
  constexpr unsigned kOnes = 0x01010101;
  transpose_bytes(x.digits);
  transpose_bytes(x.codes[0]);
  transpose_bytes(x.codes[1]);
  multiply_add(constant, kOnes, kOnes, kOnes, kOnes, x.digits[0], x.digits[1]);
#pragma unroll
  for (int byte = 0; byte < 4; ++byte) {
    unsigned d[2], e[2];
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const unsigned codes = x.codes[half][byte], high = codes >> 1 & 0x55555555;
      d[half] = codes - high;
      e[half] = codes & ~high & 0x55555555;
    }
#pragma unroll
    for (int place = 0; place < 4; ++place) {
      const unsigned mask = 3 * kOnes << 2 * place;
      multiply_add(sums[4 * byte + place], d[0] & mask, d[1] & mask, e[0] & mask, e[1] & mask,
                   x.digits[0], x.digits[1]);
    }
  }
}

// Neighbouring blocks share their slab of scored animals, which so stays in the L2 cache.
__global__ void __launch_bounds__(32 * kWarps, 2)
    sum_kernel(Chunk scored, MissingLists lists, double unit, bool on_rows, bool lower,
               Matrix out) {
  __shared__ double tile[kWarps][kSlabAnimals + 2];
  const unsigned first_lacking = blockIdx.x * kWarps, slab = blockIdx.y * kSlabAnimals;
  if (lower && (on_rows ? slab + kSlabAnimals <= first_lacking : slab >= first_lacking + kWarps)) {
    return;
  }
  const unsigned group = threadIdx.x / 4, part = threadIdx.x % 4;
  const unsigned last_word = scored.animals / 16 - 1;
  const unsigned words[2] = {min(slab / 16 + group, last_word),
                             min(slab / 16 + group + 8, last_word)};
  const std::uint16_t* list = lists.snps + (first_lacking + threadIdx.y) * lists.stride;
  const unsigned count = lists.counts[first_lacking + threadIdx.y];
  int sums[16][4] = {}, constant[4] = {};
  Operands next;
  next.load(scored, words, list, 4 * part, count);
  for (unsigned first = 0; first < count; first += kStepSnps) {
    const Operands now = next;
    next.load(scored, words, list, first + kStepSnps + 4 * part, count);
    add_step(now, sums, constant);
  }

  // A lane has digits 2 part and 2 part + 1 of each sum.
  const double digit_value = unit * static_cast<double>(1ULL << 16 * part);
#pragma unroll
  for (int i = 0; i < 32; ++i) {
    const int animal = i % 16, half = i / 16, shift = 2 * (animal % 4);
    const int low = constant[0] - (sums[animal][2 * half] >> shift);
    const int high = constant[1] - (sums[animal][2 * half + 1] >> shift);
    double value = digit_value * static_cast<double>(low + 256LL * high);
    value += __shfl_xor_sync(kWholeWarp, value, 1);
    value += __shfl_xor_sync(kWholeWarp, value, 2);
    if (part == animal % 4) tile[threadIdx.y][16 * (group + 8 * half) + animal] = value;
  }
  __syncthreads();

  for (unsigned i = 32 * threadIdx.y + threadIdx.x; i < kWarps * kSlabAnimals; i += 32 * kWarps) {
    const unsigned lacking = on_rows ? i / kSlabAnimals : i % kWarps;
    const unsigned animal = on_rows ? i % kSlabAnimals : i / kWarps;
    const std::size_t row = on_rows ? slab + animal : first_lacking + lacking;
    const std::size_t column = on_rows ? first_lacking + lacking : slab + animal;
    if (slab + animal < scored.animals && (!lower || row >= column)) {
      out.data[column * out.stride + row] += tile[lacking][animal];
    }
  }
}

}  // namespace

void list_missing_calls(const Chunk& chunk, const MissingLists& lists, cudaStream_t stream) {
  const unsigned groups = divide_up(chunk.snps, 32);
  const dim3 grid(divide_up(groups, 8), divide_up(chunk.animals / 16, 32));
  mask_kernel<<<grid, dim3(8, 32), 0, stream>>>(chunk, groups, lists.masks);
  list_kernel<<<chunk.animals / kWarps, dim3(32, kWarps), 0, stream>>>(lists, groups);
  cuda::check_launch("finding missing calls");
}

void add_missing_sums(const Chunk& scored, const MissingLists& lists, double unit, bool on_rows,
                      bool lower, Matrix sums, cudaStream_t stream) {
  const dim3 grid((on_rows ? sums.columns : sums.rows) / kWarps,
                  divide_up(scored.animals, kSlabAnimals));
  sum_kernel<<<grid, dim3(32, kWarps), 0, stream>>>(scored, lists, unit, on_rows, lower, sums);
  cuda::check_launch("correcting for missing calls");
}

}  // namespace warpbio::grm
