#pragma once

#include <functional>

#include "fleet/releases.h"

namespace weir {

/// What became of a release, a promotion or a rollback.
struct Rollout {
    Decision decision;
    std::vector<std::string> differences;
    std::vector<std::string> confirmed;
    std::vector<std::string> failed; ///< "name: why"
    std::vector<std::string> silent;
};

/// Has `decide` change the target, then waits for the live gateways that follow releases, or for
/// those in `nodes`. Throws UsageError, before any change, if one of those is not known.
Rollout roll_out(Redis& redis, const std::vector<std::string>& nodes, Duration patience,
                 const std::function<Decision()>& decide);

/// The differences that releasing `policy` would report. Throws as roll_out does.
std::vector<std::string> preview_release(Redis& redis, const std::vector<std::string>& nodes,
                                         const Policy& policy);

struct FleetStatus {
    Target target;
    std::vector<Node> nodes;
    std::vector<Release> releases;
};

} // namespace weir
