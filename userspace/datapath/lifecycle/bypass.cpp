#include "datapath/lifecycle/bypass.h"

#include <algorithm>
#include <utility>

#include "datapath/engine/control.h"
#include "datapath/sys/netlink.h"
#include "datapath/tables/counts.h"
#include "weir/port_activity.h"

namespace weir {
namespace {

constexpr unsigned beyond_chance = 3;

void check_strays(const Running& running, std::vector<Problem>& problems) {
    const weir_strays strays = running.engine[maps::strays].find(only).value();
    if (strays.packets < beyond_chance)
        return;
    const std::vector<Link> links = list_links();
    if (const auto link = std::ranges::find(links, strays.ifindex, &Link::ifindex);
        link != links.end())
        problems.push_back({Problem::Kind::unknown_interface, link->name});
}

// Anybody can send junk, so it is a problem only while no rule gets anything to count.
void check_unreadable(const Running& running, std::vector<Problem>& problems) {
    const weir_counters totals = read_counters(running.engine);
    const auto since_apply = [&](weir_outcome outcome) {
        return totals.outcomes[outcome] - running.manifest.outcomes_at_start.at(outcome);
    };
    const std::uint64_t unreadable =
        since_apply(weir_outcome_truncated) + since_apply(weir_outcome_malformed);
    const bool counts_nothing =
        std::ranges::all_of(running.manifest.places, [&](const RulePlace& place) {
            return totals.rules[place.counter_index].passed == place.baseline.passed;
        });
    if (counts_nothing && unreadable >= WEIR_MANY_CONNECTIONS &&
        unreadable > since_apply(weir_outcome_unmatched) + since_apply(weir_outcome_allowed))
        problems.push_back({.kind = Problem::Kind::mostly_unreadable, .events = unreadable});
}

void check_departures(const Running& running, std::vector<Problem>& problems) {
    const std::uint32_t now =
        weir_coarse(static_cast<std::uint64_t>(kernel_time(running.engine).count()));
    const std::vector<Rule>& rules = running.manifest.config.policy.rules;
    std::uint16_t next = 0;
    running.engine[maps::port_activity].scan([&](const weir_port_activity& seen) {
        const std::uint16_t port = next++;
        if (seen.bypassed_at == 0 || seen.bypassed_at + WEIR_LATELY_S <= now ||
            std::ranges::none_of(
                rules, [&](const Rule& rule) { return rule.covers(Protocol::tcp, port); }))
            return;
        if (seen.unseen_syns >= beyond_chance)
            problems.push_back({.kind = seen.is_tunnelled != 0 ? Problem::Kind::tunnelled
                                                               : Problem::Kind::syns_unseen,
                                .port = port});
        if (seen.has_accepted == 0 && seen.reported_at == 0 &&
            seen.leaving >= WEIR_MANY_CONNECTIONS)
            problems.push_back({.kind = Problem::Kind::wrong_way, .port = port});
    });
}

} // namespace

std::vector<Problem> bypass_problems(const Running& running) {
    std::vector<Problem> problems;
    check_strays(running, problems);
    check_unreadable(running, problems);
    check_departures(running, problems);
    return problems;
}

void forget_bypass(const Engine& engine) {
    engine[maps::strays].store(only, {});
    std::uint32_t port = 0;
    engine[maps::port_activity].scan([&](weir_port_activity seen) {
        if (seen.bypassed_at != 0 || seen.visits != 0 || seen.own_lead != 0) {
            seen.bypassed_at = seen.visits = seen.own_lead = 0;
            engine[maps::port_activity].store(port, seen);
        }
        port++;
    });
}

} // namespace weir
