#include "datapath/source_view.h"

#include <algorithm>

#include <fmt/format.h>

#include "datapath/compile.h"
#include "datapath/control.h"
#include "datapath/cpu_refusals.h"
#include "datapath/overrides.h"
#include "weir/window.h"

namespace weir {
namespace {

/// Why the rule would refuse the key's next event, if it would.
std::optional<std::string> reason_to_refuse(const weir_record& record, const Rule& rule,
                                            const weir_rule& compiled, std::uint64_t now_ns) {
    const std::uint64_t until_ns = refused_until(&record.slot, &compiled, 1, now_ns);
    if (until_ns == 0)
        return std::nullopt;
    const std::string left = format_roughly(Duration(until_ns - now_ns));
    if (rule.penalty && until_ns == record.slot.penalty_ends_ns)
        return "under a penalty for another " + left;
    return fmt::format("at its limit of {} per {} for another {}", rule.limit,
                       format_duration(rule.window), left);
}

std::optional<std::string> standing_of(const Engine& engine, const Policy& policy,
                                       SourceView& view) {
    if (any_contains(policy.trusted_proxies, view.address))
        return "a trusted proxy, so it is never limited as itself";
    if (any_contains(policy.allow, view.address))
        return "in `allow`, so it is never counted";
    const auto override = deciding_override(read_overrides(engine), view.address);
    if (!override)
        return std::nullopt;
    view.is_refused = override->is_ban;
    return fmt::format("{} as {} for another {}", override->is_ban ? "banned" : "allowed",
                       to_string(override->network), format_roughly(override->left));
}

/// By rule: the address's own key, even if its window has ended, and the busiest that add a part to
/// it.
std::vector<std::vector<weir_record>> records_of(const Engine& engine, const Manifest& manifest,
                                                 const Network& address) {
    constexpr std::size_t most_per_rule = 20;
    const std::vector<Rule>& rules = manifest.config.policy.rules;
    std::vector<std::vector<weir_record>> records(rules.size());
    for (std::size_t index = 0; index < rules.size(); index++) {
        weir_record record = record_for(address, rules[index], manifest.places[index]);
        run_on_records(engine, WEIR_READ_KEYS, {&record, 1});
        if (record.rank != 0)
            records[index].push_back(record);
    }
    for_each_record(engine, kernel_time(engine), [&](const weir_record& record) {
        const auto index = weir_kind_of(record.slot.scope) > WEIR_KEY_DIGEST
                               ? rule_of_scope(manifest, record.slot.scope)
                               : std::nullopt;
        if (!index || !network_of(record.slot, rules[*index]).value().contains(address))
            return;
        std::vector<weir_record>& found = records[*index];
        found.push_back(record);
        std::ranges::sort(found, std::greater(),
                          [](const weir_record& each) { return each.slot.offered; });
        found.resize(std::min(found.size(), most_per_rule));
    });
    return records;
}

} // namespace

SourceView view_source(const Engine& engine, const Manifest& manifest, const Network& address) {
    const std::vector<Rule>& rules = manifest.config.policy.rules;
    SourceView view{address, read_counts(engine, manifest, 0), {}, "not refused", false};
    const CpuRefusals refusals(engine);
    auto records = records_of(engine, manifest, address);
    const auto now_ns = static_cast<std::uint64_t>(kernel_time(engine).count());
    for (std::size_t index = 0; index < rules.size(); index++) {
        const Rule& rule = rules[index];
        if (!rule.covers_source(address)) {
            view.states.emplace_back("the rule does not cover it");
            continue;
        }
        const weir_rule compiled = compile(rule, manifest.places[index]);
        std::optional<std::string> reason;
        for (weir_record& record : records[index]) {
            refusals.add_to(record.slot);
            view.counts.rules[index].top.push_back(
                describe_key(engine, record, rule, compiled, now_ns));
            reason = reason ? reason : reason_to_refuse(record, rule, compiled, now_ns);
        }
        const bool observes = rule.action == Action::observe;
        const bool is_blind = rule.has_request_key() && !rule.has_in_key(KeyPart::Kind::ip);
        const char* otherwise = is_blind ? "its key has no address; see `weir stats`" : "ok";
        view.states.push_back(reason ? (observes ? "would be refused: " : "refused: ") + *reason
                                     : otherwise);
        if (reason && !observes && !view.is_refused) {
            view.is_refused = true;
            view.summary = fmt::format("refused by rule {}: {}", rule.name, *reason);
        }
    }
    const bool is_over_a_limit = std::exchange(view.is_refused, false);
    if (const auto standing = standing_of(engine, manifest.config.policy, view))
        view.summary = *standing;
    else
        view.is_refused = is_over_a_limit;
    return view;
}

} // namespace weir
