#pragma once

#include "config/config.h"
#include "config/network_list.h"
#include "config/table_reader.h"

namespace weir {

/// Reads the next [[rule]] of a configuration. No `interfaces` there means that they are not known.
Rule read_rule(const toml::table& table, const Config& so_far, NetworkLists& lists);

/// A port, or a range of them.
PortRange as_ports(const toml::node& node);

} // namespace weir
