#include "report/prometheus.h"

#include <algorithm>
#include <string_view>

#include <fmt/format.h>

#include "config/text.h"
#include "datapath/compile/manifest.h"
#include "datapath/tables/counts.h"
#include "datapath/tables/overrides.h"

namespace weir {
namespace {

// A rule's name holds no control character, so these two are all that need escaping.
std::string label(std::string_view name, std::string_view value) {
    std::string text = fmt::format("{{{}=\"", name);
    for (const char c : for_terminal(value))
        text += c == '"' || c == '\\' ? std::string{'\\', c} : std::string{c};
    return text + "\"}";
}

std::string heading(std::string_view name, std::string_view help) {
    return fmt::format("# HELP weir_{0} {1}\n# TYPE weir_{0} {2}\n", name, help,
                       name.ends_with("_total") ? "counter" : "gauge");
}

template <typename Number>
std::string single(std::string_view name, std::string_view help, Number value) {
    return heading(name, help) + fmt::format("weir_{} {}\n", name, value);
}

template <typename Read>
std::string by_rule(const Counts& counts, std::string_view name, std::string_view help, Read read) {
    std::string text = heading(name, help);
    for (const RuleCounts& rule : counts.rules)
        text += fmt::format("weir_{}{} {}\n", name, label("rule", rule.name), read(rule));
    return text;
}

} // namespace

std::string to_prometheus(const Status& status) {
    const Counts& counts = status.counts;
    std::string text;
    text += by_rule(counts, "passed_total", "What the rule let through, in its unit.",
                    [](const RuleCounts& rule) { return rule.counters.passed; });
    text += by_rule(counts, "limited_total", "What the rule refused, in its unit.",
                    [](const RuleCounts& rule) { return rule.counters.limited; });
    text += by_rule(counts, "would_limit_total", "What an observing rule would have refused.",
                    [](const RuleCounts& rule) { return rule.counters.would_limit; });
    text += by_rule(counts, "opaque_total",
                    "Connections that were not HTTP/1.x, each counted as one request.",
                    [](const RuleCounts& rule) { return rule.counters.opaque; });
    text += by_rule(counts, "banned_total", "Bans that the rule has made.",
                    [](const RuleCounts& rule) { return rule.counters.banned; });
    text += by_rule(counts, "keys", "Keys with an open window.",
                    [](const RuleCounts& rule) { return rule.keys; });
    text += by_rule(counts, "keys_over", "Keys that are over their limit.",
                    [](const RuleCounts& rule) { return rule.keys_over; });
    const Policy& policy = status.manifest.config.policy;
    const auto rule_of = [&](const RuleCounts& rule) -> const Rule& {
        return policy.rules[static_cast<std::size_t>(&rule - counts.rules.data())];
    };
    text += by_rule(counts, "limit", "The rule's limit, in its unit.",
                    [&](const RuleCounts& rule) { return rule_of(rule).limit; });
    text += by_rule(counts, "window_seconds", "The rule's window, or 0 for open connections.",
                    [&](const RuleCounts& rule) {
                        return std::chrono::duration<double>(rule_of(rule).window).count();
                    });
    text += heading("outcomes_total", "Every other way that a packet can end.");
    for (const auto& [name, count] : counts.outcomes)
        text += fmt::format("weir_outcomes_total{} {}\n", label("outcome", name), count);
    text += single("syn_flood", "Whether SYNs are being challenged at a high rate.",
                   counts.flood && !counts.flood->ended_ago ? 1 : 0);
    text += single("capacity_keys", "Keys that can be tracked at once.", counts.capacity);
    text += single("bans", "Networks that are banned.", status.overrides.bans);
    text += single("passes", "Networks that are allowed for a time.", status.overrides.passes);
    if (status.fleet) {
        const Origin& origin = status.manifest.origin;
        text += single("fleet_connected", "Whether Redis takes this gateway's reads and writes.",
                       status.fleet->is_connected ? 1 : 0);
        text += single("fleet_release", "The release in force, or 0.",
                       origin.kind == Origin::Kind::release ? origin.name : "0");
    }
    text += single("denied_networks", "Networks in the deny list.", policy.deny.size());
    text +=
        single("reload_failed", "Whether the last reload failed.",
               std::ranges::count(status.problems, Problem::Kind::reload_failed, &Problem::kind));
    text += single("problems", "Problems that weir status reports.", status.problems.size());
    return text;
}

} // namespace weir
