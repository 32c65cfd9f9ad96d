#include "cuda/dispatch.h"

#include <algorithm>
#include <map>
#include <string_view>

#include "core/error.h"
#include "core/notice.h"
#include "cuda/status.h"

namespace warpbio {
namespace {

// Loading the driver and making a context and the pinned buffers, as measured on H100s and H200s.
constexpr double kCudaStartSeconds = 0.25;

double saving(const Cost& cost, const Card& card) {
  return cost.cpu - cost.cuda - kernel_seconds(cost, card);
}

// The jobs that would have been faster on the card, but ran on the CPU to avoid a one-time cost.
class History {
 public:
  bool started = false;

  // Whether the card is worth using for `cost`, one-time costs included.
  bool repays(const Cost& cost, const Card& card) const {
    if (saving(cost, card) <= 0) return false;
    const auto own = accounts_.find(cost.setup_key);
    const bool known = own != accounts_.end();
    double surplus = saving(cost, card) + (known ? own->second.surplus(card) : -cost.setup);
    if (known && own->second.paid && started) return true;
    if (surplus < 0 || started) return surplus >= 0;
    for (const auto& [key, account] : accounts_) {
      if (key != cost.setup_key) surplus += std::max(0.0, account.surplus(card));
    }
    return surplus >= kCudaStartSeconds;
  }

  void ran_on_cpu(const Cost& cost, const Card& card) {
    if (saving(cost, card) <= 0) return;
    Cost& sum = accounts_[cost.setup_key].sum;
    sum = {sum.cpu + cost.cpu, sum.cuda + cost.cuda, sum.doubles + cost.doubles,
           sum.singles + cost.singles, cost.setup};
  }

  void ran_on_card(const Cost& cost) {
    started = true;
    accounts_[cost.setup_key] = {{0, 0}, true};
  }

 private:
  // The jobs of one key. Their costs are kept, not their savings: the card may not be known yet.
  struct Account {
    Cost sum{0, 0};
    bool paid = false;

    double surplus(const Card& card) const { return saving(sum, card) - (paid ? 0 : sum.setup); }
  };
  std::map<std::uint64_t, Account> accounts_;
};

History history;
std::optional<Machine> assumed;
bool driver_asked = false;
Backend preference = Backend::cpu;

void notify_fallback(const std::string& reason) {
  notify("backend", "The job runs on the CPU, since the GPU cannot run it. " + reason);
}

// Loading the driver is a good part of CUDA's start, so until then the card is taken for an H100.
std::optional<Card> card_for(const Context& context, const Cost& cost) {
  if (assumed) return assumed->card;
  driver_asked = driver_asked || history.repays(cost, kH100);
  if (!driver_asked) return kH100;
  const std::optional<Card> card = cuda::describe_card(context.device);
  const cuda::Status& status = cuda::status();
  if (!card && !status.devices.empty() && history.repays(cost, kH100)) {
    notify_fallback(status.usable ? concat("There is no GPU ", context.device, ".")
                                  : concat("It is because ", status.reason, ". ", status.remedy));
  }
  return card;
}

}  // namespace

Processor processor(const Context& context) {
  return assumed ? assumed->processor : Processor{context.threads, context.simd};
}

double kernel_seconds(const Cost& cost, const Card& card) {
  return cost.doubles * kH100.double_rate() / card.double_rate() +
         cost.singles * kH100.single_rate() / card.single_rate();
}

Backend choose_backend(const Context& context, const Cost& cost) {
  if (context.backend == Backend::cpu || context.backend == Backend::reference) {
    return context.backend;
  }
  if (context.backend != Backend::automatic) {
    cuda::activate(context.device);
    history.ran_on_card(cost);
    return context.backend;
  }
  if (!assumed) history.started = cuda::started();
  const std::optional<Card> card = card_for(context, cost);
  preference = card && history.repays(cost, *card) ? Backend::cuda : Backend::cpu;
  if (preference == Backend::cpu) {
    if (card) history.ran_on_cpu(cost, *card);
    return Backend::cpu;
  }
  history.ran_on_card(cost);
  const bool ready = try_cuda(context, [&] {
    cuda::activate(context.device);
    if (cuda::nearly_full()) fail("memory", "Its memory is nearly full.");
  });
  return ready ? Backend::cuda : Backend::cpu;
}

bool try_cuda(const Context& context, const std::function<void()>& work) {
  try {
    work();
    return true;
  } catch (const Error& error) {
    const std::string_view kind = error.kind();
    const bool cards_fault =
        kind == "cuda" || kind == "memory" || kind == "backend" || kind == "compile";
    if (context.backend != Backend::automatic || !cards_fault) throw;
    notify_fallback(error.what());
    return false;
  }
}

std::size_t items_per_launch(const Context& context, const Cost& cost, std::size_t items) {
  constexpr double kWatchdogSeconds = 2, kLimitedSeconds = 0.5, kUnlimitedSeconds = 5;
  const Card card = (assumed ? assumed->card : cuda::describe_card(context.device)).value_or(kH100);
  if (card.time_limit && cost.cuda > kWatchdogSeconds && context.backend == Backend::automatic) {
    fail("backend", "It drives a display, whose watchdog would end so long a solve.");
  }
  // Without a limit, enough to fill the card several times over, so that little of it idles at the
  // end.
  const double least = card.multiprocessors * (card.time_limit ? 32.0 : 8192.0);
  const double share =
      (card.time_limit ? kLimitedSeconds : kUnlimitedSeconds) / kernel_seconds(cost, card);
  return share >= 1 ? items : std::min<double>(items, std::max(least, share * items));
}

void assume_machine(const std::optional<Machine>& machine) {
  assumed = machine;
  history = {};
}

Backend last_preference() { return preference; }

}  // namespace warpbio
