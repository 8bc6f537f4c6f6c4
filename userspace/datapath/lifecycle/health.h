#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/config.h"
#include "datapath/compile/manifest.h"
#include "datapath/engine/engine.h"
#include "datapath/lifecycle/pins.h"
#include "datapath/lifecycle/running.h"

namespace weir {

/// Something that keeps a rule from working.
struct Problem {
    enum class Kind {
        interface_deleted,
        filters_removed,
        filter_ahead,
        vlan_added,
        unknown_interface,
        mostly_unreadable,
        syns_unseen,
        tunnelled,
        wrong_way,
        replies_unseen,
        syns_unprovable,
        some_replies_unseen,
        ends_unseen,
        not_http,
        proxy_protocol,
        proxy_names_nobody,
        client_unreadable,
        dominant_client,
        table_full,
        buffers_full,
        over_share,
        lock_held,
        fleet,
        service_needed,
        reload_failed,
        store_failed,
        no_reports,
        no_reports_from_module,
        reported_as_other_port,
        reports_without_packets,
        own_clients,
        rule_needs_report,
        rule_names_interfaces,
        rule_names_destinations,
        rule_needs_status,
    };

    static constexpr std::size_t kinds = static_cast<std::size_t>(Kind::rule_needs_status) + 1;

    Kind kind;
    std::string interface {};
    std::uint64_t events = 0;               ///< Such as those that found the table full.
    std::string error{};                    ///< As it was logged.
    std::vector<std::string_view> tables{}; ///< Those of the configuration that need the service.
    std::uint16_t port = 0;
    std::uint16_t other_port = 0;
    std::string rule{};
    std::string header{}; ///< That names clients.
    Network address{};
};

/// What is wrong with weir's hold on each interface.
std::vector<Problem> hook_problems(const Pins& pins, const Manifest& manifest);

/// The rules that can have no effect on a reported port that they cover.
std::vector<Problem> rule_problems(const Config& config);

/// A problem if the configuration has tables that need `weir run`, and that is not running.
std::optional<Problem> idle_tables(const Pins& pins, const Config& config);

/// Empty for one that succeeded.
void write_reload_error(const Engine& engine, const std::string& error);

struct FleetHealth {
    bool is_connected = false;
    std::string problem;

    bool operator==(const FleetHealth&) const = default;
};

void write_fleet_health(const Engine& engine, const FleetHealth& health);

/// Nothing if the gateway is in no fleet.
std::optional<FleetHealth> read_fleet_health(const Pins& pins, const Running& running);

std::vector<Problem> find_problems(const Pins& pins, const Running& running);

} // namespace weir
