#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "config/config.h"
#include "config/duration.h"
#include "config/network.h"
#include "datapath/compile/manifest.h"
#include "datapath/engine/engine.h"
#include "datapath/tables/counts.h"
#include "datapath/tables/ledger.h"
#include "datapath/tables/overrides.h"

namespace weir {

/// What decides for an address before any rule does.
enum class Listing { none, trusted_proxy, in_allow, gateway, exempted, banned, denied };

struct RuleView {
    Rule rule;
    bool covers_address = true;
    std::vector<std::optional<Denial>> denials{}; ///< For each of the address's keys.

    [[nodiscard]] std::optional<Denial> first_denial() const;
};

/// Every rule's view of one address, or of the keys in a network.
struct SourceView {
    Network address;
    Counts counts; ///< Each rule's `top` holds the address's keys.
    Listing listing = Listing::none;
    std::optional<OwnedOverride> override{}; ///< If it is exempted or banned.
    std::vector<OwnedOverride> inside{};     ///< The first of those in a network.

    std::vector<RuleView> rules{};
    Policy policy{}; ///< Only its rules.

    /// The first that refuses the address. Null if none does, or if its listing decides.
    [[nodiscard]] const RuleView* refusing_rule() const;
    [[nodiscard]] bool is_refused() const { return is_dropped() || refusing_rule() != nullptr; }
    [[nodiscard]] bool is_dropped() const {
        return listing == Listing::banned || listing == Listing::denied;
    }
};

SourceView view_source(const Engine& engine, const Manifest& manifest, const Network& address,
                       const std::filesystem::path& state_directory);

} // namespace weir
