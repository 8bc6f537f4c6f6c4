#pragma once

#include <vector>

#include "config/config.h"

namespace weir {

/// The gateway's addresses as they are now, in order. None if weir is to limit them, on `lo`.
std::vector<Network> own_addresses(const Config& config);

/// Those on weir's interfaces that one of these networks holds, and that nothing exempts.
std::vector<Network> own_addresses_in(const Config& config, const std::vector<Network>& networks);

} // namespace weir
