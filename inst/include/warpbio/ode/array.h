// Work arrays whose size is a compile-time constant in a generated system, so that they can live in
// registers, and a plain int in the interpreter.
#pragma once

#include <warpbio/portable.h>

// Generated code defines this to unroll the loops over a small system's states.
#ifndef WARPBIO_UNROLL
#define WARPBIO_UNROLL
#endif
// GCC ignores the pragma if the loop's condition holds a conversion.
#define WARPBIO_EACH(i, size) WARPBIO_UNROLL for (int i = 0, i##_end = (size); i < i##_end; ++i)

// `target = value` for each i. A GPU's assembler will not move a load ahead of a store, and would
// wait for memory at every element. So code for it defines how many values to find before storing.
#ifdef WARPBIO_BATCH
#define WARPBIO_ASSIGN(i, size, target, ...) \
  assign_in_batches<WARPBIO_BATCH>(          \
      size, [&](int i) -> auto& { return target; }, [&](int i) { return __VA_ARGS__; })
#else
#define WARPBIO_ASSIGN(i, size, target, ...) WARPBIO_EACH(i, size) target = __VA_ARGS__
#endif

namespace warpbio::ode {

template <int N>
struct Fixed {
  WARPBIO_INLINE constexpr operator int() const { return N; }
};
template <int A, int B>
WARPBIO_INLINE constexpr Fixed<A + B> operator+(Fixed<A>, Fixed<B>) {
  return {};
}
template <int A, int B>
WARPBIO_INLINE constexpr Fixed<A - B> operator-(Fixed<A>, Fixed<B>) {
  return {};
}
template <int A, int B>
WARPBIO_INLINE constexpr Fixed<A * B> operator*(Fixed<A>, Fixed<B>) {
  return {};
}

#ifdef WARPBIO_BATCH
template <int Most, int N, class Target, class Value>
WARPBIO_INLINE void assign_in_batches(Fixed<N>, Target target, Value value) {
  if constexpr (N > 0) {
    constexpr int kBatches = (N + Most - 1) / Most, kWidth = (N + kBatches - 1) / kBatches;
    constexpr int kLastWidth = N - (kBatches - 1) * kWidth;
#pragma unroll 1
    for (int batch = 0; batch < kBatches; ++batch) {
      const bool whole = batch < kBatches - 1;
      decltype(value(0)) values[kWidth];
#pragma unroll
      for (int k = 0; k < kWidth; ++k) {
        if (k < kLastWidth || whole) values[k] = value(batch * kWidth + k);
      }
#pragma unroll
      for (int k = 0; k < kWidth; ++k) {
        if (k < kLastWidth || whole) target(batch * kWidth + k) = values[k];
      }
    }
  }
}
#endif

template <class T, int N>
class InlineArray {
 public:
  WARPBIO_INLINE explicit InlineArray(int) {}
  WARPBIO_INLINE operator T*() { return data_; }
  WARPBIO_INLINE operator const T*() const { return data_; }

 private:
  T data_[N > 0 ? N : 1];
};

template <class T>
class HeapArray {
 public:
  explicit HeapArray(int size) : data_(new T[size > 0 ? size : 1]) {}
  ~HeapArray() { delete[] data_; }
  HeapArray(const HeapArray&) = delete;
  HeapArray& operator=(const HeapArray&) = delete;
  WARPBIO_INLINE operator T*() { return data_; }
  WARPBIO_INLINE operator const T*() const { return data_; }

 private:
  T* data_;
};

// Of a size that is known only at run time. The kernels make arrays at every step, so a small one
// stays on the stack.
template <class T>
class FlexibleArray {
 public:
  WARPBIO_INLINE explicit FlexibleArray(int size) : data_(size > kInline ? new T[size] : inline_) {}
  WARPBIO_INLINE ~FlexibleArray() {
    if (data_ != inline_) delete[] data_;
  }
  FlexibleArray(const FlexibleArray&) = delete;
  FlexibleArray& operator=(const FlexibleArray&) = delete;
  WARPBIO_INLINE operator T*() { return data_; }
  WARPBIO_INLINE operator const T*() const { return data_; }

 private:
  static constexpr int kInline = 3072 / sizeof(T);
  T* data_;
  T inline_[kInline];
};

// A worker thread's stack may be small, so the host keeps large arrays off it.
#ifdef __CUDACC__
inline constexpr u64 kInlineBytes = ~u64{0};
#else
inline constexpr u64 kInlineBytes = 16384;
#endif

template <class T, int N, bool Inline = (N >= 0 && N * sizeof(T) <= kInlineBytes)>
struct Storage {
  using Type = HeapArray<T>;
};
template <class T, int N>
struct Storage<T, N, true> {
  using Type = InlineArray<T, N>;
};

template <class T>
struct Storage<T, -1, false> {
  using Type = FlexibleArray<T>;
};

template <class Size>
struct FixedSize {
  static constexpr int value = -1;
};
template <int N>
struct FixedSize<Fixed<N>> {
  static constexpr int value = N;
};

// Not initialised. It converts to a pointer.
template <class T, class Size>
using Array = typename Storage<T, FixedSize<Size>::value>::Type;

template <class T, class Size>
WARPBIO_INLINE Array<T, Size> make_array(Size size) {
  return Array<T, Size>(size);
}

}  // namespace warpbio::ode
