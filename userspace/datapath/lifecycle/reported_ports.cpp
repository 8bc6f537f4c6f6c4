#include "datapath/lifecycle/reported_ports.h"

#include <algorithm>
#include <cstdint>

#include "datapath/engine/control.h"
#include "datapath/engine/names.h"

namespace weir {
namespace {

constexpr std::uint32_t patience_s = 10;
constexpr unsigned enough_visits = 3;

using Ports = std::vector<std::uint16_t>;

struct Evidence {
    Ports without_reports;
    Ports without_packets;
    Ports ignored; ///< Visitors' requests are reported on these, and no rule counts them.
    Ports asked_by_gateway;
    bool has_module = false;
};

// Scanners and health checks connect without asking, so a port that has had reports gets slack.
bool lacks_reports(const weir_port_activity& seen, std::uint32_t now) {
    if (seen.reported_at == 0)
        return seen.connections > 0;
    return seen.connections >= WEIR_MANY_CONNECTIONS && seen.reported_at + patience_s < now;
}

bool counts_requests_on(const Rule& rule, std::uint16_t port) {
    return rule.count == Count::requests && rule.covers(Protocol::tcp, port);
}

Evidence gather(const Running& running) {
    const Policy& policy = running.manifest.config.policy;
    const std::uint32_t now =
        weir_coarse(static_cast<std::uint64_t>(kernel_time(running.engine).count()));
    Evidence found;
    std::uint16_t next = 0;
    running.engine[maps::port_activity].scan([&](const weir_port_activity& seen) {
        const std::uint16_t port = next++;
        if (port == 0)
            found.has_module = seen.reported_at != 0 && seen.reported_at + patience_s >= now;
        if (seen.connections == 0 && seen.reported_at == 0)
            return;
        if (std::ranges::none_of(
                policy.rules, [&](const Rule& rule) { return counts_requests_on(rule, port); })) {
            if (seen.visits > 0 && seen.reported_at + WEIR_LATELY_S > now)
                found.ignored.push_back(port);
        } else if (any_contains(policy.reported_ports, port)) {
            if (lacks_reports(seen, now))
                found.without_reports.push_back(port);
            if (seen.visits >= enough_visits && seen.has_packets == 0)
                found.without_packets.push_back(port);
            if (seen.own_lead >= WEIR_MANY_CONNECTIONS)
                found.asked_by_gateway.push_back(port);
        }
    });
    return found;
}

/// Whether one rule has both ports, as it should if one is forwarded to the other.
bool shares_rule(const Policy& policy, std::uint16_t port, std::uint16_t other) {
    return std::ranges::any_of(policy.rules, [&](const Rule& rule) {
        return counts_requests_on(rule, port) && counts_requests_on(rule, other);
    });
}

} // namespace

std::vector<Problem> reported_port_problems(const Running& running) {
    using enum Problem::Kind;
    const Policy& policy = running.manifest.config.policy;
    const Evidence found = gather(running);
    const auto pairs_with = [&](std::uint16_t port, const Ports& others) {
        return std::ranges::any_of(
            others, [&](std::uint16_t other) { return shares_rule(policy, port, other); });
    };
    std::vector<Problem> problems;
    for (const std::uint16_t port : found.without_reports) {
        if (pairs_with(port, found.without_packets))
            continue;
        if (!found.ignored.empty())
            problems.push_back({.kind = reported_as_other_port,
                                .port = port,
                                .other_port = found.ignored.front()});
        else
            problems.push_back(
                {.kind = found.has_module ? no_reports_from_module : no_reports, .port = port});
    }
    for (const std::uint16_t port : found.without_packets)
        if (!pairs_with(port, found.without_reports))
            problems.push_back({.kind = reports_without_packets, .port = port});
    for (const std::uint16_t port : found.asked_by_gateway)
        problems.push_back({.kind = own_clients, .port = port});
    return problems;
}

} // namespace weir
