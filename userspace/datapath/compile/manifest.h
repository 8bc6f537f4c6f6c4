#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "config/config.h"
#include "weir/counters.h"

namespace weir {

/// Where the rules in force came from.
struct Origin {
    enum class Kind { flags, file, release };

    Kind kind = Kind::flags;
    std::string name; ///< The file's path, or the release's number.

    bool operator==(const Origin&) const = default;
};

/// Why an interface is in its XDP mode.
struct ModeReason {
    /// Pinned as numbers: add at the end.
    enum class Kind { configured, driver_supports, veth, no_native, native_failed };

    Kind kind = Kind::configured;
    std::string error{}; ///< With which native mode failed.

    bool operator==(const ModeReason&) const = default;
};

struct Attachment {
    std::string interface;
    std::uint32_t ifindex = 0;
    XdpMode mode = XdpMode::generic;
    ModeReason reason{};
    bool raw_ip = false;
    bool replies_at_tc = false;
    /// Of a bond or Azure's netvsc, whose native program runs on its members.
    bool is_aggregate = false;
    std::vector<std::uint32_t> members{};

    bool operator==(const Attachment&) const = default;
};

/// Where in the kernel's tables one rule lives.
struct RulePlace {
    std::uint32_t counts_id = 0;
    std::uint16_t counter_index = 0;
    /// What the counters held when the rule got them. They cannot be zeroed while CPUs write them.
    weir_rule_counters baseline{};
};

using DigestKey = std::array<std::uint64_t, 2>;

/// All that is known of the rules in force. It is pinned with the ruleset compiled from it.
struct Manifest {
    Config config;
    Origin origin;
    std::vector<Attachment> attachments;
    std::vector<Network> own_addresses{}; ///< The gateway's, which no request is counted under.
    std::vector<RulePlace> places;        ///< One for each rule.
    std::vector<std::uint64_t> outcomes_at_start;
    DigestKey digest_key{}; ///< Under which cookies, headers and arguments are digested.
    std::uint64_t network_namespace = 0;
    std::uint32_t counters_id = 0; ///< The map from which the baselines were read.
    std::uint32_t generation = 0;
    std::uint32_t last_counts_id = 0;
};

/// The manifest for `config` after `previous`. Rules that stay keep their counts and counters.
Manifest successor(const Manifest& previous, Config config, const weir_counters& totals);

/// Zeroes the baselines if they were read from another map, since a new one starts at zero.
void rebase_counters(Manifest& manifest, std::uint32_t counters_id);

} // namespace weir
