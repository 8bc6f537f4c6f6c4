#pragma once

#include <toml++/toml.h>

#include "config/config.h"

namespace weir {

/// Tables that read back as the same values, with defaults written out and empty lists left out.
toml::table to_toml(const Rule& rule);
toml::table to_toml(const Policy& policy);
toml::table to_toml(const Config& config);

} // namespace weir
