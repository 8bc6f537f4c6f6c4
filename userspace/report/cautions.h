// Notes beside a result: the command worked, but perhaps not as its user expects.
#pragma once

#include <string>
#include <vector>

#include "config/config.h"
#include "config/network.h"
#include "datapath/tables/overrides.h"

namespace weir {

/// What is valid, but may not do what its writer expects.
std::vector<std::string> cautions(const Config& config);

std::string caution_ban_has_no_effect(const Network& network);
std::string caution_own_network(std::string_view list, const Network& own);
std::string caution_ban_waits(const Override& exemption);
std::string caution_not_compared();

} // namespace weir
