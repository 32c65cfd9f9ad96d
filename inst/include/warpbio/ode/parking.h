// Feeds a vector under the automatic method. A step uses one method in all lanes, so a set that
// turns stiff, or ceases to be, is parked in memory and its lane given to one that needs no wait.
#pragma once

#include <warpbio/ode/feeder.h>

namespace warpbio::ode {

template <class System, class Solver>
class ParkingFeeder : public Feeder<System> {
 public:
  using Real = typename System::Real;
  using Mask = MaskOf<Real>;

  WARPBIO_INLINE ParkingFeeder(const System& system, const Job& job, Solver& solver)
      : Feeder<System>(system, job),
        method_(solver.method()),
        width_(saved_variables(solver)),
        saved_(kSlots * width_) {}

  WARPBIO_INLINE bool has_more_sets() const {
    return !interrupted_ && (any(occupied_) || parked_[0] + parked_[1] + unstarted() > 0);
  }

  WARPBIO_INLINE bool continues(Mask active) const {
    return !any(occupied_ != (active && method_.stiff() == wanted_)) && any(active);
  }

  // Closes the sets that have reached `stop` or failed, and fills the lanes with sets of one kind.
  WARPBIO_INLINE void refill(Solver& solver, Real stop) {
    interrupted_ = any(solver.status == splat<CountOf<Real>>(kInterrupted));
    const Mask going = solver.ok() && solver.t < stop, stiff = method_.stiff();
    choose_kind(count_together<Real>(going && !stiff), count_together<Real>(going && stiff));
    const Mask staying = going && stiff == wanted_;
    Real fresh{}, resumed{};
    for (int l = 0; l < kLanes<Real>; ++l) {
      if (lane(staying, l)) continue;
      if (lane(going, l)) {
        park(solver, l);
      } else {
        this->finish_lane(l, static_cast<int>(lane(solver.status, l)));
      }
      if (parked_[stiff_] > 0) {
        resume(solver, l);
        set_lane(resumed, l, 1);
      } else if (!stiff_ && startable_ > 0) {
        --startable_;
        this->assign(l, started_++);
        set_lane(fresh, l, 1);
      } else {
        this->assign(l, this->job_.sets);
      }
    }
    occupied_ = staying || resumed != 0 || fresh != 0;
    solver.fail(!occupied_, kMissingInput);
    this->start(solver, fresh != 0);
  }

 private:
  // Twice the lanes would always fill them with one kind. More make the change of kind rarer.
  static constexpr int kSlots = 4 * kLanes<Real>;

  struct ParkedSet {
    i64 set;
    int rows_done;
  };

  static WARPBIO_INLINE int saved_variables(Solver& solver) {
    int size = 0;
    solver.each_saved_variable([&](const auto&) { ++size; });
    return size;
  }

  WARPBIO_INLINE i64 unstarted() const { return this->job_.sets - started_; }

  // Keeps to one kind for as long as it fills the lanes. New sets are not stiff.
  WARPBIO_INLINE void choose_kind(int nonstiff_lanes, int stiff_lanes) {
    int supply[2] = {nonstiff_lanes + parked_[0], stiff_lanes + parked_[1]};
    const int free_slots = kSlots - supply[0] - supply[1];
    startable_ = unstarted() < free_slots ? static_cast<int>(unstarted()) : free_slots;
    supply[0] += startable_;
    if (supply[stiff_] < kLanes<Real> && supply[!stiff_] > supply[stiff_]) stiff_ = !stiff_;
    wanted_ = stiff_ ? all_lanes<Real>() : Mask{};
  }

  // The two kinds are stacked from the two ends of the slots.
  static WARPBIO_INLINE int slot_of(bool stiff, int height) {
    return stiff ? kSlots - 1 - height : height;
  }

  WARPBIO_INLINE void park(Solver& solver, int l) {
    const int slot = slot_of(!stiff_, parked_[!stiff_]++);
    parked_sets_[slot] = {this->set_[l], this->done_[l]};
    double* cell = saved_ + slot * width_;
    solver.each_saved_variable([&](const auto& x) { *cell++ = static_cast<double>(lane(x, l)); });
  }

  WARPBIO_INLINE void resume(Solver& solver, int l) {
    const int slot = slot_of(stiff_, --parked_[stiff_]);
    this->assign(l, parked_sets_[slot].set, parked_sets_[slot].rows_done);
    const double* cell = saved_ + slot * width_;
    const Mask here = first_lanes<Real>(l + 1) && !first_lanes<Real>(l);
    solver.each_saved_variable([&](auto& x) { x = here ? splat<decltype(+x)>(*cell++) : x; });
  }

  const Automatic<System>& method_;
  const int width_;
  Mask occupied_{};
  Mask wanted_{};  // stiff_, in every lane
  bool stiff_ = false;
  bool interrupted_ = false;
  i64 started_ = 0;
  int startable_ = 0;
  int parked_[2] = {};  // sets that are not stiff, and sets that are
  HeapArray<double> saved_;
  ParkedSet parked_sets_[kSlots];
};

}  // namespace warpbio::ode
