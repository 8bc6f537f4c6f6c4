#pragma once

#include "config/config.h"
#include "datapath/compile/compile.h"

namespace weir {

/// What the lists and the rules say of each network that they name.
void compile_networks(const Policy& policy, CompiledRules& compiled);

void compile_own_addresses(const std::vector<Network>& addresses, CompiledRules& compiled);

} // namespace weir
