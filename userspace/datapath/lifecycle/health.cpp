#include "datapath/lifecycle/health.h"

#include <algorithm>
#include <iterator>

#include "datapath/compile/compile.h"
#include "datapath/engine/control.h"
#include "datapath/engine/names.h"
#include "datapath/lifecycle/bypass.h"
#include "datapath/lifecycle/preflight.h"
#include "datapath/lifecycle/reported_ports.h"
#include "datapath/sys/map.h"
#include "datapath/tables/buffers.h"
#include "datapath/tables/counts.h"
#include "datapath/tables/forwarded_votes.h"
#include "weir/counters.h"
#include "weir/fleet.h"
#include "weir/layout.h"
#include "weir/port_activity.h"

namespace weir {
namespace {

void check_counters(const Running& running, bool are_hooks_sound, std::vector<Problem>& problems) {
    const weir_counters totals = read_counters(running.engine);
    const std::string& header = running.manifest.config.policy.client_header;
    const auto since_apply = [&](weir_outcome outcome) {
        return totals.outcomes[outcome] - running.manifest.outcomes_at_start.at(outcome);
    };
    if (are_hooks_sound && since_apply(weir_outcome_unproved) > 0 &&
        since_apply(weir_outcome_syn_ack_seen) * 2 < since_apply(weir_outcome_syn_seen))
        problems.push_back({Problem::Kind::replies_unseen});
    if (since_apply(weir_outcome_proxy_protocol) > 0)
        problems.push_back({Problem::Kind::proxy_protocol});
    else if (since_apply(weir_outcome_proxy_itself) > 0 && since_apply(weir_outcome_proxied) == 0)
        problems.push_back({.kind = Problem::Kind::proxy_names_nobody, .header = header});
    if (const std::uint64_t events = since_apply(weir_outcome_client_unreadable); events > 0)
        problems.push_back(
            {.kind = Problem::Kind::client_unreadable, .events = events, .header = header});
    if (const auto address = dominant_forwarded_address(running.engine, running.manifest))
        problems.push_back(
            {.kind = Problem::Kind::dominant_client, .header = header, .address = *address});
    if (const std::uint64_t events = since_apply(weir_outcome_table_full); events > 0)
        problems.push_back({.kind = Problem::Kind::table_full, .events = events});
    if (const std::uint64_t events = since_apply(weir_outcome_buffers_full); events > 0)
        problems.push_back({.kind = Problem::Kind::buffers_full, .events = events});
    if (const std::size_t sources = read_buffer_use(running.engine).sources_at_share; sources > 0)
        problems.push_back({.kind = Problem::Kind::over_share, .events = sources});
}

void check_ports(const Running& running, std::vector<Problem>& problems) {
    constexpr std::uint64_t enough_connections = 3;

    const Policy& policy = running.manifest.config.policy;
    const std::uint32_t now =
        weir_coarse(static_cast<std::uint64_t>(kernel_time(running.engine).count()));
    std::uint16_t port = 0;
    const auto counts = [&](Count count) {
        return std::ranges::any_of(policy.rules, [&](const Rule& rule) {
            return rule.count == count && rule.covers(Protocol::tcp, port);
        });
    };
    running.engine[maps::port_activity].scan([&](const weir_port_activity& seen) {
        const auto report = [&](Problem::Kind kind) {
            problems.push_back({.kind = kind, .port = port});
        };
        const bool lacks_all = seen.unanswered_syns >= enough_connections;
        const bool lacks_some =
            seen.unseen_replies >= enough_connections && seen.unseen_reply_at + WEIR_LATELY_S > now;
        if ((lacks_all || lacks_some) && counts(Count::connections))
            report(lacks_all ? Problem::Kind::syns_unprovable : Problem::Kind::some_replies_unseen);
        if ((lacks_all || lacks_some) && counts(Count::open_connections))
            report(Problem::Kind::ends_unseen);
        if (seen.not_http >= enough_connections && seen.speaks_http == 0 && counts(Count::requests))
            report(Problem::Kind::not_http);
        port++;
    });
}

} // namespace

std::vector<Problem> rule_problems(const Config& config) {
    std::vector<Problem> problems;
    for (const Rule& rule : config.policy.rules) {
        if (!rule.interfaces.empty() && config.policy.counts_reports(rule))
            problems.push_back({.kind = Problem::Kind::rule_names_interfaces, .rule = rule.name});
        if (!rule.destinations.empty() && config.forward_auth && config.policy.counts_reports(rule))
            problems.push_back({.kind = Problem::Kind::rule_names_destinations, .rule = rule.name});
        if (!rule.responses.empty() && config.forward_auth && config.policy.counts_reports(rule))
            problems.push_back({.kind = Problem::Kind::rule_needs_status, .rule = rule.name});
        if (std::ranges::count(rule.responses, StatusRange{499, 499}) != 0 &&
            config.policy.counts_packets(rule))
            problems.push_back({.kind = Problem::Kind::rule_needs_report, .rule = rule.name});
    }
    return problems;
}

std::vector<Problem> hook_problems(const Pins& pins, const Manifest& manifest) {
    std::vector<Problem> problems;
    for (const std::string& name : manifest.config.interfaces) {
        const auto attachment =
            std::ranges::find(manifest.attachments, name, &Attachment::interface);
        if (attachment == manifest.attachments.end() || !pins.hooks(attachment->ifindex).has_xdp())
            problems.push_back({Problem::Kind::interface_deleted, name});
        else if (needs_tc(manifest.config.policy) && !pins.hooks(attachment->ifindex).has_tc())
            problems.push_back({Problem::Kind::filters_removed, name});
        else if (pins.hooks(attachment->ifindex).is_tc_behind())
            problems.push_back({Problem::Kind::filter_ahead, name});
        else if (needs_tc(manifest.config.policy) && !attachment->replies_at_tc &&
                 would_lose_tags(*attachment, list_links()))
            problems.push_back({Problem::Kind::vlan_added, name});
    }
    return problems;
}

std::optional<Problem> idle_tables(const Pins& pins, const Config& config) {
    const auto tables = tables_needing_service(config);
    if (tables.empty() || pins.service_is_running())
        return std::nullopt;
    return Problem{.kind = Problem::Kind::service_needed, .tables = tables};
}

void write_reload_error(const Engine& engine, const std::string& error) {
    weir_note note{};
    error.copy(note.text, sizeof(note.text) - 1);
    engine[maps::reload_error].store(only, note);
}

void write_fleet_health(const Engine& engine, const FleetHealth& health) {
    if (!engine.understands(maps::fleet_report.name))
        return;
    weir_fleet_report report{health.is_connected ? 1U : 0U, {}};
    health.problem.copy(report.problem, sizeof(report.problem) - 1);
    engine[maps::fleet_report].store(only, report);
}

std::optional<FleetHealth> read_fleet_health(const Pins& pins, const Running& running) {
    if (!running.manifest.config.fleet)
        return std::nullopt;
    if (!pins.service_is_running())
        return FleetHealth();
    const auto report = running.engine[maps::fleet_report].find(only).value();
    return FleetHealth{report.is_connected != 0, report.problem};
}

std::vector<Problem> find_problems(const Pins& pins, const Running& running) {
    std::vector<Problem> problems = hook_problems(pins, running.manifest);
    check_counters(running, problems.empty(), problems);
    check_ports(running, problems);
    std::ranges::move(reported_port_problems(running), std::back_inserter(problems));
    if (!pins.is_locked())
        problems.push_back({Problem::Kind::lock_held});
    std::ranges::move(bypass_problems(running), std::back_inserter(problems));
    std::ranges::move(rule_problems(running.manifest.config), std::back_inserter(problems));
    if (const auto fleet = read_fleet_health(pins, running); fleet && !fleet->problem.empty())
        problems.push_back({.kind = Problem::Kind::fleet, .error = fleet->problem});
    if (const weir_note note = running.engine[maps::reload_error].find(only).value();
        note.text[0] != 0)
        problems.push_back({.kind = Problem::Kind::reload_failed, .error = note.text});
    if (const auto idle = idle_tables(pins, running.manifest.config))
        problems.push_back(*idle);
    return problems;
}

} // namespace weir
