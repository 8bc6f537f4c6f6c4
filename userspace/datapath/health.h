#pragma once

#include "datapath/pins.h"

namespace weir {

/// Says so if the configuration has tables that need `weir run`, and that is not running.
std::optional<std::string> idle_tables(const Pins& pins, const Config& config);

/// Whatever keeps a rule from working, each with its remedy.
std::vector<std::string> find_problems(const Pins& pins, const Running& running);

} // namespace weir
