#include "datapath/tables/source_view.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>

#include "datapath/compile/addresses.h"
#include "datapath/compile/compile.h"
#include "datapath/engine/control.h"
#include "datapath/tables/cached_refusals.h"
#include "datapath/tables/keys.h"
#include "datapath/tables/overrides.h"
#include "weir/budget.h"
#include "weir/control.h"
#include "weir/ruleset.h"
#include "weir/window.h"

namespace weir {
namespace {

constexpr std::size_t most_per_rule = 20;

void find_listing(const Engine& engine, Ledger& ledger, const Manifest& manifest,
                  const Network& address, SourceView& view) {
    const Policy& policy = manifest.config.policy;
    if (address == view.address && any_contains(policy.trusted_proxies, address)) {
        view.listing = Listing::trusted_proxy;
    } else if (any_contains(policy.allow, address)) {
        view.listing = Listing::in_allow;
    } else if (any_contains(manifest.own_addresses, address)) {
        view.listing = Listing::gateway;
    } else if (const auto found = deciding_override(engine, address)) {
        view.listing = found->is_ban ? Listing::banned : Listing::exempted;
        view.override = ledger.with_owners(*found);
    } else if (any_contains(policy.deny, address)) {
        view.listing = Listing::denied;
    }
}

/// By rule: the address's own key, even if its window has ended, and the busiest that add a part to
/// it.
std::vector<std::vector<weir_record>> records_of(const Engine& engine, const Manifest& manifest,
                                                 const Network& address) {

    const std::vector<Rule>& rules = manifest.config.policy.rules;
    std::vector<std::vector<weir_record>> records(rules.size());
    for (std::size_t index = 0; index < rules.size() && address.is_address(); index++) {
        weir_record record = record_for(address, rules[index], manifest.places[index]);
        run_on_records(engine, WEIR_READ_KEYS, {&record, 1});
        if (record.eviction_word != 0)
            records[index].push_back(record);
    }
    for_each_record(engine, kernel_time(engine), [&](const weir_record& record) {
        const auto index = (weir_has_digest(record.slot.scope) || !address.is_address()) &&
                                   weir_has_address(record.slot.scope)
                               ? rule_of_scope(manifest, record.slot.scope)
                               : std::nullopt;
        if (!index || !has_address_in(record.slot, rules[*index], address))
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

std::optional<Denial> RuleView::first_denial() const {
    const auto first =
        std::ranges::find_if(denials, [](const auto& each) { return each.has_value(); });
    return first == denials.end() ? std::nullopt : *first;
}

const RuleView* SourceView::refusing_rule() const {
    const auto first = std::ranges::find_if(rules, [](const RuleView& each) {
        return each.rule.action != Action::observe && each.first_denial();
    });
    return listing != Listing::none || first == rules.end() ? nullptr : &*first;
}

SourceView view_source(const Engine& engine, const Manifest& manifest, const Network& address,
                       const std::filesystem::path& state_directory) {
    const std::vector<Rule>& rules = manifest.config.policy.rules;
    SourceView view{address, read_counts(engine, manifest, 0)};
    view.policy.rules = rules;
    const Network client = client_at(address);
    Ledger ledger(engine, manifest.config.policy, state_directory);
    for (const Network& each : {address, client})
        if (view.listing == Listing::none)
            find_listing(engine, ledger, manifest, each, view);
    if (!address.is_address())
        view.inside = ledger.read_first(most_per_rule, address).listed;
    const CachedRefusals refusals(engine);
    auto records = records_of(engine, manifest, client);
    const auto now_ns = static_cast<std::uint64_t>(kernel_time(engine).count());
    for (std::size_t index = 0; index < rules.size(); index++) {
        const Rule& rule = rules[index];
        // A ban holds on the rule's ports whatever its `sources` are.
        view.rules.push_back({rule, rule.covers_source(address) || rule.covers_source(client) ||
                                        view.is_dropped() ||
                                        (!address.is_address() && !records[index].empty())});
        if (!view.rules.back().covers_address)
            continue;
        const weir_rule compiled = compile(rule, manifest.places[index]);
        for (weir_record& record : records[index]) {
            refusals.add_to(record.slot);
            view.counts.rules[index].top.push_back(
                describe_key(engine, record, rule, compiled, now_ns));
            view.rules.back().denials.push_back(view.counts.rules[index].top.back().denial);
        }
    }
    return view;
}

} // namespace weir
