#include "report/source_states.h"

#include <algorithm>

#include <fmt/format.h>

#include "config/config.h"
#include "config/duration.h"
#include "config/network.h"
#include "report/phrases.h"

namespace weir {

namespace {

bool is_blind(const RuleView& view) {
    return view.rule.has_request_key() && !view.rule.has_in_key(KeyPart::Kind::ip);
}

} // namespace

std::string reason_for(const Denial& denial, const Rule& rule) {
    const std::string left = format_roughly(denial.left);
    if (denial.is_penalty)
        return "under a penalty for another " + left;
    return fmt::format("at its limit of {}{}", describe_limit(rule),
                       rule.count == Count::open_connections ? "" : " for another " + left);
}

std::string summary_of(const SourceView& view) {
    if (view.listing == Listing::trusted_proxy)
        return "a trusted proxy, so it is never limited as itself";
    if (view.listing == Listing::in_allow)
        return "in `allow`, so it is never counted";
    if (view.listing == Listing::gateway)
        return "the gateway's own address, so its requests are never counted";
    if (view.listing == Listing::denied)
        return "in `deny`, so it is always dropped";
    if (view.override) {
        const std::string owners = describe_owners(*view.override, view.policy);
        const std::size_t verb = std::min(owners.find(' '), owners.size());
        return fmt::format("{} as {}{} {}", owners.substr(0, verb),
                           to_string(view.override->network), owners.substr(verb),
                           for_another(view.override->left));
    }
    if (const RuleView* refusing = view.refusing_rule())
        return fmt::format("{}refused by rule {}: {}", view.address.is_address() ? "" : "partly ",
                           refusing->rule.name,
                           reason_for(refusing->first_denial().value(), refusing->rule));
    if (std::ranges::any_of(view.rules, is_blind))
        return "not refused for its address";
    return view.inside.empty() ? "not refused" : "not refused by a rule";
}

std::vector<std::string> rule_states(const SourceView& view) {
    std::vector<std::string> states;
    states.reserve(view.rules.size());
    for (const RuleView& each : view.rules)
        states.push_back(each.covers_address ? key_state(view, each, each.first_denial())
                                             : "the rule does not cover it");
    return states;
}

std::string key_state(const SourceView& view, const RuleView& rule,
                      const std::optional<Denial>& denial) {
    const std::string reason = denial ? reason_for(*denial, rule.rule) : "";
    if (view.listing != Listing::none)
        return (view.listing == Listing::denied ? "denied"
                : view.is_dropped()             ? "banned"
                                                : "exempt") +
               (denial ? "; otherwise " + reason : "");
    if (denial)
        return (rule.rule.action == Action::observe ? "would be refused: " : "refused: ") + reason;
    return is_blind(rule) ? "not counted by address; see `weir stats`" : "ok";
}

} // namespace weir
