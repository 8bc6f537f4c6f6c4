#pragma once

#include "datapath/counts.h"
#include "datapath/health.h"
#include "datapath/overrides.h"
#include "datapath/pins.h"

namespace weir {

struct Status {
    Manifest manifest;
    Counts counts;
    std::vector<Override> overrides;
    std::vector<std::string> problems;
    std::uint64_t kernel_bytes = 0;
    bool service_is_running = false;
    std::optional<FleetHealth> fleet;
};

Status read_status(const Pins& pins);

} // namespace weir
