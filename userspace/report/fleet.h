#pragma once

#include "fleet/rollout.h"

namespace weir {

std::string to_text(const Rollout& rollout);
std::string to_json(const Rollout& rollout);
std::string to_text(const FleetStatus& status);
std::string to_json(const FleetStatus& status);

} // namespace weir
