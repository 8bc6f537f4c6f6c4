#pragma once

#include "datapath/pins.h"

namespace weir {

/// Whatever keeps a rule from working, each with its remedy.
std::vector<std::string> find_problems(const Pins& pins, const Running& running);

} // namespace weir
