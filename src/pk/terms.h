// The names and texts of the PK family's enumerations.
#pragma once

#include <warpbio/pk/job.h>

#include <string_view>

#include "pk/importance.h"

namespace warpbio::pk {

// By DoseTerm, and by Measure.
inline constexpr const char* kDoseTermNames[kDoseTerms] = {"fraction", "lag", "rate", "duration"};
inline constexpr const char* kMeasureNames[kLogSd + 1] = {"prediction", "sd", "log_sd"};

Action parse_action(std::string_view name);
Feature::Kind parse_feature_kind(std::string_view name);

// Why a solve with this status failed, as a clause.
const char* failure_reason(int status);

// Whether the status says that a steady-state record cannot be met.
constexpr bool is_steady_state_failure(int status) {
  return status == kLagBeyondInterval || status == kNoSteadyState;
}

}  // namespace warpbio::pk
