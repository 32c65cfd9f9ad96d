// The Lyapunov kernel, after Benettin et al. (1980): the system's states are followed by
// `exponents` tangent vectors of `dimension` components, which are kept orthonormal while the
// logarithms of their growth are summed.
#pragma once

#include <warpbio/ode/sweep.h>

namespace warpbio::ode {

template <class System>
class Growth : public Observer<typename System::Real> {
 public:
  using Real = typename System::Real;
  using Scalar = ScalarOf<Real>;
  using Mask = MaskOf<Real>;

  WARPBIO_INLINE explicit Growth(const System& system)
      : system_(system),
        sum_(system.exponents),
        mean_(system.exponents),
        squares_(system.exponents) {
    WARPBIO_EACH(j, system.exponents) sum_[j] = mean_[j] = squares_[j] = Real{};
  }

  // A stiff method could take a step in which a vector shrinks to below its tolerance, so
  // steps are kept to those that change no length by more than about e^2.
  WARPBIO_INLINE Mask after_step(Mask lanes, Real* y, Real h, Real& next_h) {
    const Real change = orthonormalise(lanes, y);
    next_h = lanes && change * next_h > 4 * h && change > 1 ? 4 * h / change : next_h;
    return lanes;
  }

  // Modified Gram-Schmidt. Returns the largest change in the logarithm of a squared length.
  WARPBIO_INLINE Real orthonormalise(Mask lanes, Real* y) {
    Real change{};
    const int n = system_.dimension;
    Real* vectors = y + (system_.states - system_.probes - system_.exponents * n);
    WARPBIO_EACH(j, system_.exponents) {
      Real* v = vectors + j * n;
      WARPBIO_EACH(earlier, j) {
        const Real* u = vectors + earlier * n;
        const Real projection = dot(u, v);
        WARPBIO_EACH(i, n) v[i] = lanes ? subtract_product(projection, u[i], v[i]) : v[i];
      }
      const Real square = dot(v, v), scale = 1 / lanes::sqrt(square);
      WARPBIO_EACH(i, n) v[i] = lanes ? v[i] * scale : v[i];
      const Real growth = lanes::log(square);
      sum_[j] = lanes ? sum_[j] + growth : sum_[j];
      change = lanes::larger(lanes::fabs(growth), change);
      lost_ = lost_ || (lanes && square < static_cast<Scalar>(kSingle<Real> ? 1e-36 : 1e-300));
    }
    return change;
  }

  // The lanes in which a vector has shrunk to nothing.
  WARPBIO_INLINE Mask lost() const { return lost_; }

  // Ends a window, and updates the windows' mean exponent and their sum of squares about it, both
  // weighted by length (Welford's method). The transient is given a length of 0, and does not
  // count.
  WARPBIO_INLINE void close_window(double length) {
    if (length > 0) ++windows_;
    WARPBIO_EACH(j, system_.exponents) {
      if (length > 0) {
        const Real rate = sum_[j] * static_cast<Scalar>(0.5 / length), change = rate - mean_[j];
        mean_[j] += change * static_cast<Scalar>(length / (elapsed_ + length));
        squares_[j] += change * (rate - mean_[j]) * static_cast<Scalar>(length);
      }
      sum_[j] = Real{};
    }
    elapsed_ += length;
  }

  // Largest first: rounding decides the order in which the two halves of a complex pair come out.
  WARPBIO_INLINE void store(const Job& job, i64 first, CountOf<Real> status,
                            Mask simultaneous = Mask{}) const {
    const int count = system_.exponents;
    for (int l = 0; l < kLanes<Real> && first + l < job.sets; ++l) {
      double* exponents = job.values + (first + l) * 2 * count;
      double* errors = exponents + count;
      int outcome = static_cast<int>(lane(status, l));
      WARPBIO_EACH(j, count) {
        const double exponent = lane(mean_[j], l);
        if (outcome == kOk && !lanes::finite(exponent)) outcome = kNotFinite;
        int place = j;
        for (; place > 0 && exponents[place - 1] < exponent; --place) {
          exponents[place] = exponents[place - 1];
          errors[place] = errors[place - 1];
        }
        exponents[place] = exponent;
        errors[place] =
            windows_ > 1 ? ::sqrt(lane(squares_[j], l) / (elapsed_ * (windows_ - 1))) : job.missing;
      }
      for (int j = 0; outcome != kOk && j < 2 * count; ++j) exponents[j] = job.missing;
      job.status[first + l] = lane(simultaneous, l) ? after_simultaneous_jumps(outcome) : outcome;
    }
  }

 private:
  WARPBIO_INLINE Real dot(const Real* u, const Real* v) const {
    Real sum = u[0] * v[0];
    WARPBIO_EACH(i, system_.dimension - 1) sum = multiply_add(u[i + 1], v[i + 1], sum);
    return sum;
  }

  const System& system_;
  Array<Real, decltype(System::exponents)> sum_;  // of the logarithms of squared lengths
  Array<Real, decltype(System::exponents)> mean_, squares_;
  Mask lost_{};
  double elapsed_ = 0;
  int windows_ = 0;
};

// The solutions of sets `first`, `first + 1`, ... with their tangent vectors.
template <class System, template <class> class Method>
struct Orbits {
  using Real = typename System::Real;

  WARPBIO_INLINE Orbits(const System& system, const Job& job, i64 first)
      : solver(system, job.control), growth(system) {
    start_sets(system, job, first, solver);
    growth.orthonormalise(all_lanes<Real>(), solver.y);
    growth.close_window(0);
  }

  Integrator<System, Method> solver;
  Growth<System> growth;
};

// Fixed steps of a smooth system need none of the integrator's book-keeping. `y` is a copy of the
// states, which can stay in registers.
template <class System, class Orbits>
struct FixedSteps {
  using Real = typename System::Real;

  WARPBIO_INLINE FixedSteps(const System& system, Orbits& orbits)
      : system(system), orbits(orbits), y(system.states) {
    WARPBIO_EACH(i, system.states) y[i] = orbits.solver.y[i];
  }

  WARPBIO_INLINE void move(Real t, Real h) {
    StateArray<System> slope(system.states);
    Step<System> step(system, orbits.solver.c, y, slope);
    step.t = t;
    step.h = h;
    system.rates(t, y, step.c, slope);
    orbits.solver.method().move(step);
    WARPBIO_EACH(i, system.states) y[i] = step.y1[i];
  }

  WARPBIO_INLINE void check(const Watch& watch) {
    orbits.solver.fail(orbits.growth.lost(), kTangentLost);
    orbits.solver.fail(nan_unless_finite(system.states, &y[0]) != 0, kNotFinite);
    if (watch.interrupted()) orbits.solver.fail(all_lanes<Real>(), kInterrupted);
  }

  const System& system;
  Orbits& orbits;
  StateArray<System> y;
};

// Moves each of `vectors`, which are FixedSteps, in turn.
template <class System, class... Vectors>
WARPBIO_INLINE void grow_by_fixed_steps(const Job& job, Vectors&&... vectors) {
  using Real = typename System::Real;
  const double h = job.control.step;
  const i64 transient = static_cast<i64>(job.transient / h + 0.5);
  const i64 total = static_cast<i64>(job.duration / h + 0.5);
  const Real size = splat<Real>(h);
  i64 done = 0;
  unsigned runs = 0;
  for (int window = 0; window <= kLyapunovWindows; ++window) {
    const i64 begin = done, end = transient + total * window / kLyapunovWindows;
    while (done < end && (any(vectors.orbits.solver.ok()) || ...)) {
      const int run = end - done < job.renormalise_every ? end - done : job.renormalise_every;
      const Real origin = splat<Real>(job.start + done * h);

#ifdef __CUDA_ARCH__
      constexpr int kStates = FixedSize<decltype(System::states)>::value;
#pragma unroll(kStates <= 12 ? 16 : 1)
#endif
      for (int k = 0; k < run; ++k) {
        (vectors.move(origin + static_cast<ScalarOf<Real>>(k) * size, size), ...);
      }
      done += run;
      (vectors.orbits.growth.orthonormalise(all_lanes<Real>(), vectors.y), ...);
      if ((++runs & 15) == 0 || done == end) (vectors.check(job.control.watch), ...);
    }
    (vectors.orbits.growth.close_window(window == 0 ? 0 : (end - begin) * h), ...);
  }
}

template <template <class> class Method, class System>
WARPBIO_INLINE void lyapunov(const System& system, const Job& job, i64 first) {
  using Real = typename System::Real;
  Orbits<System, Method> orbits(system, job, first);
  auto& [solver, growth] = orbits;
  if constexpr (Method<System>::kCanMove) {
    if (solver.method().can_move() && system.switches + system.events == 0) {
      grow_by_fixed_steps<System>(job, FixedSteps(system, orbits));
      return growth.store(job, first, solver.status);
    }
  }
  const double length = job.duration / kLyapunovWindows;
  for (int window = 0; window <= kLyapunovWindows; ++window) {
    const Real stop = splat<Real>(job.start + job.transient + window * length);
    solver.forget_steps();
    solver.advance(stop, all_lanes<Real>(), growth);
    growth.close_window(window == 0 ? 0 : length);
  }
  growth.store(job, first, growth.lost() ? splat<CountOf<Real>>(kTangentLost) : solver.status,
               solver.c[system.parameters - 1] != 0);
}

// The same for two vectors of a smooth system with fixed steps. A small system's step is one chain
// of operations that each wait for the last, and the processor fills the waits with the other's.
template <template <class> class Method, class System>
WARPBIO_INLINE void paired_lyapunov(const System& system, const Job& job, i64 first) {
  const i64 second = first + kLanes<typename System::Real>;
  Orbits<System, Method> one(system, job, first), other(system, job, second);
  grow_by_fixed_steps<System>(job, FixedSteps(system, one), FixedSteps(system, other));
  one.growth.store(job, first, one.solver.status);
  other.growth.store(job, second, other.solver.status);
}

}  // namespace warpbio::ode
