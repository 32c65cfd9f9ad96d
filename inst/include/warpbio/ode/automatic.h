// Tsit5 while a set is not stiff, and Rodas5P while it is. Each lane decides from its own steps.
#pragma once

#include <warpbio/ode/explicit.h>
#include <warpbio/ode/rosenbrock.h>

namespace warpbio::ode {

template <class System>
class Automatic : public MethodBase<System> {
 public:
  using Real = typename System::Real;
  using Scalar = ScalarOf<Real>;
  using Mask = MaskOf<Real>;
  static constexpr bool kSwitches = true;

  WARPBIO_INLINE explicit Automatic(const Control& control) : MethodBase<System>(control) {}

  // One method runs until no lane wants it, so that lanes which change over at different times
  // still take their steps together. While new sets keep coming to a GPU's block that could leave
  // most lanes waiting for long, so then it also gives way once their wait outweighs the lanes that
  // it serves.
  WARPBIO_INLINE Mask choose(Mask active, bool refilled) {
    if (refilled) {
      const int stiff = count_together<Real>(active && stiff_), all = count_together<Real>(active);
      const int served = implicit_ ? stiff : all - stiff;
      waited_ += all - served;
      if (served < all && waited_ > kWaitPerServedLane * served) {
        implicit_ = !implicit_;
        waited_ = 0;
      }
    } else {
      implicit_ = implicit_ ? any(active && stiff_) : !any(active && !stiff_);
    }
    return implicit_ ? active && stiff_ : active && !stiff_;
  }

  WARPBIO_INLINE void forget(Mask lanes) {
    stiff_ = stiff_ && !lanes;
    score_ = lanes ? Real{} : score_;
  }

  WARPBIO_INLINE void attempt(Step<System>& s) { attempt_with(implicit_, s); }
  WARPBIO_INLINE void prepare_interpolant(Step<System>& s) const {
    prepare_interpolant_with(implicit_, s);
  }

  // Each accepted step raises or lowers a score, and at 1 the lane changes to the other method.
  WARPBIO_INLINE void review(Step<System>& s, const Real* weight, Mask accepted, Real time_left) {
    const Real change_in_score = implicit_ ? score_for_explicit(s) : score_for_implicit(s, weight);
    score_ = accepted ? lanes::larger(score_ + change_in_score, Real{}) : score_;
    const Mask change = accepted && score_ >= 1 && time_left > kStepsWorthChanging * s.h;
    stiff_ = change ? !stiff_ : stiff_;
    score_ = change ? Real{} : lanes::smaller(score_, splat<Real>(1));
  }

  WARPBIO_INLINE Mask rescue(Mask stuck) {
    const Mask untried = stuck && !stiff_;
    stiff_ = stiff_ || untried;
    return untried;
  }

  WARPBIO_INLINE Mask stiff() const { return stiff_; }

  // See Integrator::each_saved_variable().
  template <class Visit>
  WARPBIO_INLINE void each_saved_variable(Visit visit) {
    visit(stiff_);
    visit(score_);
  }

 protected:
  WARPBIO_INLINE bool implicit() const { return implicit_; }

  WARPBIO_INLINE void attempt_with(bool implicit, Step<System>& s) {
    if (implicit) {
      radius_squared_ = Rosenbrock<System>::attempt(s);
    } else {
      Tsit5<System>::attempt(s);
    }
  }

  static WARPBIO_INLINE void prepare_interpolant_with(bool implicit, Step<System>& s) {
    if (implicit) {
      Rosenbrock<System>::prepare_interpolant(s);
    } else {
      Tsit5<System>::prepare_interpolant(s);
    }
  }

 private:
  static constexpr Scalar kStepsWorthChanging = 20;
  static constexpr int kWaitPerServedLane = 256;

  // The last two stages share a time, so their differences estimate the spectral radius (Hairer and
  // Wanner, Solving ODEs II, IV.2). Tsit5 is stable up to h * radius = 3.5. At tight tolerances a
  // stiff problem keeps it well below that, but for very many steps.
  static WARPBIO_INLINE Real score_for_implicit(Step<System>& s, const Real* weight) {
    Real slopes{}, states{};
    WARPBIO_EACH(i, s.system.states) {
      const Real slope = (s.slope1[i] - s.k(5)[i]) * weight[i];
      const Real state = (s.y1[i] - s.argument[i]) * weight[i];
      slopes = multiply_add(slope, slope, slopes);
      states = multiply_add(state, state, states);
    }
    slopes *= s.h * s.h;
    const Real weak = 2 * slopes > states ? splat<Real>(1.0 / 128) : splat<Real>(-1.0 / 32);
    return slopes > 7 * states ? splat<Real>(1.0 / 8) : weak;
  }

  WARPBIO_INLINE Real score_for_explicit(Step<System>& s) const {
    return radius_squared_ * s.h * s.h < 2 ? splat<Real>(1.0 / 32) : splat<Real>(-1.0 / 4);
  }

  bool implicit_ = false;
  int waited_ = 0;  // steps for which lanes have waited since the method last changed
  Mask stiff_{};
  Real score_{};
  Real radius_squared_{};
};

}  // namespace warpbio::ode
