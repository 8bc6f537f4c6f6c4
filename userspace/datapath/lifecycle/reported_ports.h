#pragma once

#include <vector>

#include "datapath/lifecycle/health.h"
#include "datapath/lifecycle/running.h"

namespace weir {

/// The evidence that a reported port's packets and its reports do not both come, or not about the
/// same clients.
std::vector<Problem> reported_port_problems(const Running& running);

} // namespace weir
