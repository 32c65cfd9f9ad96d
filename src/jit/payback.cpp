#include "jit/payback.h"

#include <unordered_map>

namespace warpbio::jit {
namespace {

// A job that would save this much looks for a build that an earlier session has left.
constexpr double kWorthLookingSeconds = 0.1;

struct Account {
  double saved = 0;  // by a build, had there been one
  bool built = false;
};

std::unordered_map<std::uint64_t, Account> accounts;

Account account_of(std::uint64_t key) {
  const auto found = accounts.find(key);
  return found == accounts.end() ? Account{} : found->second;
}

double saving(const HostCost& cost) {
  return account_of(cost.key).saved + cost.interpreted - cost.compiled;
}

bool compiles(const HostCost& cost, Compile policy) {
  if (policy != Compile::if_repaid) return policy != Compile::never;
  return account_of(cost.key).built || saving(cost) >= cost.build;
}

}  // namespace

// A build that earlier calls have repaid is not this job's cost.
double host_seconds(const HostCost& cost, Compile policy) {
  if (!compiles(cost, policy)) return cost.interpreted;
  const double seconds = cost.compiled + (account_of(cost.key).built ? 0 : cost.build);
  return policy == Compile::if_repaid && cost.interpreted < seconds ? cost.interpreted : seconds;
}

bool needs_estimate(std::uint64_t key, Compile policy) {
  return policy == Compile::if_repaid && !account_of(key).built;
}

// Finding a build in a lasting cache changes no account, so the estimates are the same on every
// run.
void* kernel_if_repaid(const Context& context, const HostCost& cost, Compile policy,
                       const std::function<Toolchain()>& toolchain,
                       const std::function<std::string()>& source) {
  const bool repaid = compiles(cost, policy);
  if (!repaid && (policy == Compile::never || saving(cost) < kWorthLookingSeconds)) return nullptr;
  const Toolchain tools = toolchain();
  if (!repaid && !(tools.lasting_cache && is_built(context, tools, source()))) return nullptr;
  void* kernel = host_kernel(context, tools, source(), policy);
  if (repaid && kernel != nullptr) accounts[cost.key].built = true;
  return kernel;
}

void note_interpreted(const HostCost& cost) { accounts[cost.key].saved = saving(cost); }

}  // namespace warpbio::jit
