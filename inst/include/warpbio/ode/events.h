// Events with the semantics of SBML Level 3: triggers, delays, priorities and persistence.
#pragma once

#include <warpbio/lane_math.h>
#include <warpbio/ode/array.h>
#include <warpbio/ode/control.h>

namespace warpbio::ode {

// `describe_events` writes these for each event, followed by its trigger values: those that its
// assignments take from the time of the trigger.
enum EventField { kTrigger, kDelay, kPriority, kPersistent, kTrueBeforeStart, kEventFields };

// What `apply_event` takes in place of an event's number. The last two move the tangent vectors of
// a Lyapunov system on to a discontinuity and off it again.
enum EventCode { kNoEvent = -1, kEnterJump = -2, kLeaveJump = -3 };

// Events executed at one instant before the cascade is called endless.
inline constexpr int kCascadeLimit = 10000;

// The firings that wait in each lane. The model's expressions are evaluated for all lanes at once;
// the book-keeping is scalar.
template <class System>
class EventQueues {
 public:
  using Real = typename System::Real;
  using Scalar = ScalarOf<Real>;
  using Mask = MaskOf<Real>;
  using Count = CountOf<Real>;

  WARPBIO_INLINE explicit EventQueues(const System& system)
      : system_(system),
        was_true_(system.events),
        waiting_(kLanes<Real> * system.queue),
        saved_values_(kLanes<Real> * system.queue * system.trigger_values) {}

  // Lane i breaks ties with the random stream of work item `item + i`.
  WARPBIO_INLINE void clear(u64 seed, u64 item) {
    fresh_ = true;
    next_due_ = infinity<Real>();
    for (int l = 0; l < kLanes<Real>; ++l) {
      length_[l] = 0;
      random_[l] = mix(seed) ^ mix(~(item + l));
    }
  }

  WARPBIO_INLINE Real next_due() const { return next_due_; }

  // Notes the triggers that have changed in `lanes`, and executes at most one event in each.
  // Returns the lanes where it did.
  WARPBIO_INLINE Mask execute_next(Mask lanes, Real t, Real* y, Real* c, Count& status) {
    auto records =
        make_array<Real>(system_.events * (Fixed<kEventFields>{} + system_.trigger_values));
    auto chosen = make_array<Real>(Fixed<1>{} + system_.trigger_values);
    system_.describe_events(t, y, c, records);
    for (int e = 0; fresh_ && e < system_.events; ++e) {
      was_true_[e] = record(records, e)[kTrueBeforeStart];
    }
    fresh_ = false;
    chosen[0] = splat<Real>(kNoEvent);
    for (int j = 0; j < system_.trigger_values; ++j) chosen[1 + j] = Real{};
    for (int l = 0; l < kLanes<Real>; ++l) {
      if (!lane(lanes, l)) continue;
      const Status problem = note_triggers(l, lane(t, l), records);
      if (problem == kOk) {
        take_next(l, lane(t, l), records, chosen);
      } else {
        set_lane(status, l, problem);
      }
    }
    const Mask fired = chosen[0] >= 0;
    if (any(fired)) apply(system_, chosen, t, y, c);
    return fired;
  }

  // `chosen` is an event's number or an EventCode, then the trigger values.
  static WARPBIO_INLINE void apply(const System& system, const Real* chosen, Real t, Real* y,
                                   Real* c) {
    auto after = make_array<Real>(system.parameters + system.states);
    system.apply_event(t, y, c, chosen, after);
    WARPBIO_EACH(i, system.parameters) c[i] = after[i];
    WARPBIO_EACH(i, system.states) y[i] = after[system.parameters + i];
  }

 private:
  struct Firing {
    Scalar due;
    int event;
  };

  // The output function of SplitMix64.
  static WARPBIO_INLINE u64 mix(u64 x) {
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9ULL;
    x = (x ^ (x >> 27)) * 0x94d049bb133111ebULL;
    return x ^ (x >> 31);
  }

  WARPBIO_INLINE const Real* record(const Real* records, int event) const {
    return records + event * (kEventFields + system_.trigger_values);
  }
  WARPBIO_INLINE Firing& firing(int l, int place) { return waiting_[l * system_.queue + place]; }
  WARPBIO_INLINE Scalar* saved_values(int l, int place) {
    return saved_values_ + (l * system_.queue + place) * system_.trigger_values;
  }

  WARPBIO_INLINE void remove(int l, int place) {
    for (--length_[l]; place < length_[l]; ++place) {
      firing(l, place) = firing(l, place + 1);
      for (int j = 0; j < system_.trigger_values; ++j)
        saved_values(l, place)[j] = saved_values(l, place + 1)[j];
    }
  }

  WARPBIO_HD Status note_triggers(int l, Scalar t, const Real* records) {
    for (int place = length_[l] - 1; place >= 0; --place) {
      const Real* event = record(records, firing(l, place).event);
      if (lane(event[kTrigger], l) == 0 && lane(event[kPersistent], l) == 0) remove(l, place);
    }
    for (int e = 0; e < system_.events; ++e) {
      const Real* event = record(records, e);
      const bool rises = lane(event[kTrigger], l) != 0 && lane(was_true_[e], l) == 0;
      set_lane(was_true_[e], l, lane(event[kTrigger], l));
      if (!rises) continue;
      const Scalar delay = lane(event[kDelay], l);
      if (delay != delay) return kNotFinite;
      if (length_[l] == system_.queue) return kEventQueueFull;
      const int place = length_[l]++;
      firing(l, place) = Firing{t + delay, e};
      for (int j = 0; j < system_.trigger_values; ++j)
        saved_values(l, place)[j] = lane(event[kEventFields + j], l);
    }
    return kOk;
  }

  // The highest priority goes first, and a tie is broken at random. Events without one (NaN)
  // follow, in the order in which they were triggered.
  WARPBIO_HD void take_next(int l, Scalar t, const Real* records, Real* chosen) {
    int best = -1, ties = 0;
    Scalar top = 0, next_due = infinity<Scalar>();
    for (int place = 0; place < length_[l]; ++place) {
      if (firing(l, place).due > t) {
        next_due = lanes::smaller(firing(l, place).due, next_due);
        continue;
      }
      const Scalar priority = lane(record(records, firing(l, place).event)[kPriority], l);
      if (best < 0 || priority > top || (top != top && priority == priority)) {
        best = place;
        top = priority;
        ties = 1;
      } else if (priority == top && mix(random_[l] += 0x9e3779b97f4a7c15ULL) % ++ties == 0) {
        best = place;
      }
    }
    set_lane(next_due_, l, next_due);
    if (best < 0) return;
    set_lane(chosen[0], l, static_cast<Scalar>(firing(l, best).event));
    for (int j = 0; j < system_.trigger_values; ++j)
      set_lane(chosen[1 + j], l, saved_values(l, best)[j]);
    remove(l, best);
  }

  using Places = decltype(Fixed<kLanes<Real>>{} * System::queue);
  const System& system_;
  Array<Real, decltype(System::events)> was_true_;
  Array<Firing, Places> waiting_;
  Array<Scalar, decltype(Places{} * System::trigger_values)> saved_values_;
  int length_[kLanes<Real>];
  u64 random_[kLanes<Real>];
  Real next_due_;
  bool fresh_;
};

}  // namespace warpbio::ode
