#include "datapath/compile/compile.h"

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <functional>
#include <span>

#include "config/duration.h"
#include "datapath/compile/addresses.h"
#include "datapath/compile/compile_head.h"
#include "datapath/compile/compile_interfaces.h"
#include "datapath/compile/compile_networks.h"
#include "datapath/compile/compile_ports.h"
#include "datapath/compile/rule_set.h"
#include "weir/budget.h"
#include "weir/layout.h"
#include "weir/limit.h"
#include "weir/report.h"
#include "weir/small_counts.h"

namespace weir {
namespace {

static_assert(limits::rules == WEIR_MAX_RULES && limits::name_bytes < WEIR_RULE_NAME_ROOM &&
              2 * limits::port_ranges + 2 < WEIR_PORT_CLASSES);
static_assert(static_cast<int>(Count::open_connections) == WEIR_OPEN_CONNECTIONS &&
              limits::open_rules == WEIR_MAX_OPEN_RULES &&
              limits::response_rules == WEIR_MAX_RESPONSE_RULES &&
              static_cast<int>(Action::observe) == WEIR_OBSERVE &&
              static_cast<int>(Protocol::icmp) == WEIR_ICMP);

weir_address prefix_mask(unsigned length) {
    Network ones{Family::ipv6, {}, 128};
    ones.bytes.fill(0xff);
    return to_kernel(ones.widened_to(length));
}

std::uint64_t emission_interval_of(const Rule& rule) {
    const auto window_ns = static_cast<std::uint64_t>(rule.window.count());
    // Whole nanoseconds make a burst of single events come out exactly.
    if (rule.count != Count::bytes)
        return std::max<std::uint64_t>(window_ns / rule.limit, 1) << WEIR_INTERVAL_SHIFT;
    return std::max<std::uint64_t>((window_ns << WEIR_INTERVAL_SHIFT) / rule.limit, 1);
}

// A tick is at most 10 ms, which is 1% of a second. Open connections have no window, and their
// slots are told apart by when they began.
bool needs_exact_time(const Rule& rule) {
    return rule.count == Count::requests || rule.algorithm == Algorithm::bucket ||
           rule.window < std::chrono::seconds(1);
}

bool pools_clients(const Rule& rule) {
    const Rule usual;
    return rule.key.empty() || rule.ipv4_prefix < usual.ipv4_prefix ||
           rule.ipv6_prefix < usual.ipv6_prefix;
}

weir_syn_meter meter_for(weir_limit limit) {
    limit.penalty_ns = 0;
    limit.flags = (limit.flags & (WEIR_LIMIT_EXACT_TIME | WEIR_LIMIT_SMALL)) | WEIR_LIMIT_QUIET;
    weir_limit half = limit;
    half.units = std::max<std::uint64_t>(limit.units / 2, 1);
    // As far as the arithmetic of a bucket has room for.
    half.emission_interval *= limit.emission_interval < (1ULL << 62) / limit.units ? 2 : 1;
    return {limit, half};
}

void compile_masks(const Policy& policy, weir_ruleset& ruleset) {
    for (const Count count : {Count::requests, Count::connections, Count::packets, Count::bytes,
                              Count::open_connections})
        ruleset.by_count[static_cast<int>(count)] = to_mask(rules_counting(policy, count));
    const RuleSet packet_rules =
        rules_counting(policy, Count::packets) | rules_counting(policy, Count::bytes);
    const RuleSet rejecting = rules_where(policy, rejects_by_address);
    ruleset.packet_rules = to_mask(packet_rules);
    ruleset.syn_rules = to_mask(packet_rules | rules_counting(policy, Count::connections));
    ruleset.refused_connection_rules = to_mask(packet_rules & ~rejecting);
    ruleset.rejecting_by_address = to_mask(rejecting);
    const RuleSet enforcing = rules_where(policy, enforces);
    const RuleSet connections = rules_counting(policy, Count::connections);
    const RuleSet pooling = rules_where(policy, pools_clients);
    const RuleSet new_or_open = connections | rules_counting(policy, Count::open_connections);
    ruleset.connection_rules = to_mask(new_or_open);
    ruleset.limiting_connections = to_mask(new_or_open & enforcing);
    ruleset.backstop_connections =
        to_mask(new_or_open & (~rejecting | rules_where(policy, [](const Rule& rule) {
                    return rule.penalty || rule.ban;
                })));
    ruleset.metered = to_mask(connections & enforcing);
    ruleset.metered_by_client = to_mask(connections & enforcing & ~pooling);
    ruleset.metered_by_pool = to_mask(connections & enforcing & pooling);
    ruleset.enforcing = to_mask(enforcing);
    ruleset.enforcing_requests = to_mask(enforcing & rules_counting(policy, Count::requests));
    ruleset.limiting_requests_by_address = to_mask(rules_where(policy, [](const Rule& rule) {
        return rule.count == Count::requests && rule.action != Action::observe &&
               !rule.reads_head();
    }));
}

// A rule ahead that observes or rejects must see each packet, and one that bans each refusal.
bool drops_by_source(const Policy& policy, std::size_t index) {
    const Rule& rule = policy.rules[index];
    const auto has_its_say = [&](const Rule& other) {
        return other.action != Action::drop && other.count != Count::requests &&
               other.protocol == rule.protocol;
    };
    return rule.action == Action::drop && rule.count != Count::requests &&
           rule.count != Count::open_connections && !rule.ban && rule.interfaces.empty() &&
           rule.destinations.empty() &&
           std::ranges::none_of(std::span(policy.rules).first(index), has_its_say);
}

void compile_drop_causes(const Rule& rule, weir_rule& compiled) {
    const auto counter = static_cast<std::uint16_t>(
        (offsetof(weir_counters, rules) + compiled.counter_index * sizeof(weir_rule_counters) +
         offsetof(weir_rule_counters, limited)) /
        sizeof(std::uint64_t));
    for (const auto& [family, bits] :
         {std::pair(WEIR_IPV4, rule.ipv4_prefix), std::pair(WEIR_IPV6, rule.ipv6_prefix)})
        compiled.drop_causes[family] = {compiled.scopes[family], counter,
                                        static_cast<std::uint8_t>(rule.key.empty() ? 0 : bits),
                                        static_cast<std::uint8_t>(rule.count == Count::bytes)};
}

weir_client_rule compile_client_rule(const Rule& rule) {
    weir_client_rule compiled{};
    compiled.prefix_bits[WEIR_IPV4] = rule.ipv4_prefix;
    compiled.prefix_bits[WEIR_IPV6] = rule.ipv6_prefix;
    compiled.prefix_bits[WEIR_MAPPED] = mapped_prefix_bits + rule.ipv4_prefix;
    std::ranges::transform(compiled.prefix_bits, compiled.prefix, prefix_mask);
    rule.name.copy(compiled.name, sizeof(compiled.name) - 1);
    if (rule.ban) {
        compiled.owner = owner_tag(rule);
        compiled.ban_after = rule.ban->after;
        if (!rule.has_in_key(KeyPart::Kind::ip))
            compiled.ban_after_events = std::max(rule.limit, rule.allowance()) + rule.ban->after;
        compiled.ban_ns = static_cast<std::uint64_t>(rule.ban->lasts.count());
    }
    return compiled;
}

weir_statuses statuses_of(const Rule& rule) {
    weir_statuses statuses{};
    const auto add = [&](unsigned status) {
        statuses.words[status / 64 % std::size(statuses.words)] |= 1ULL << status % 64;
    };
    for (const StatusRange range : rule.responses)
        for (unsigned status = range.first; status <= range.last; status++)
            add(status);
    // Not as part of a range, since a server that crashes hangs up too.
    if (std::ranges::count(rule.responses, StatusRange{444, 444}) != 0)
        add(WEIR_NO_RESPONSE);
    return statuses;
}

} // namespace

std::uint32_t address_scope(const Rule& rule, const RulePlace& place, Family family) {
    return weir_scope(place.counts_id,
                      rule.key.empty() ? WEIR_KEY_EVERYBODY : static_cast<weir_key_kind>(family));
}

weir_rule compile(const Rule& rule, const RulePlace& place) {
    weir_rule compiled{};
    if (!rule.key.empty()) {
        compiled.prefix[WEIR_IPV4] = prefix_mask(rule.ipv4_prefix);
        compiled.prefix[WEIR_IPV6] = prefix_mask(rule.ipv6_prefix);
        compiled.mapped_prefix = prefix_mask(mapped_prefix_bits + rule.ipv4_prefix);
    }
    for (const Family family : {Family::ipv4, Family::ipv6})
        compiled.scopes[static_cast<int>(family)] = address_scope(rule, place, family);
    compiled.limit.units = rule.allowance();
    compiled.limit.window_ns = rule.count == Count::open_connections
                                   ? WEIR_GAUGE_LIFE_NS
                                   : static_cast<std::uint64_t>(rule.window.count());
    compiled.limit.penalty_ns =
        static_cast<std::uint64_t>(rule.penalty.value_or(Duration::zero()).count());
    compiled.limit.emission_interval =
        rule.algorithm == Algorithm::bucket ? emission_interval_of(rule) : 0;
    compiled.counter_index = place.counter_index;
    compiled.status = static_cast<std::uint16_t>(rule.status);
    compiled.count = static_cast<std::uint8_t>(rule.count);
    compiled.action = static_cast<std::uint8_t>(rule.action);
    compiled.flags =
        static_cast<std::uint8_t>(flag_if(rule.ban.has_value(), WEIR_RULE_BANS) |
                                  flag_if(!rule.responses.empty(), WEIR_RULE_RESPONSES));
    for (const StatusRange range : rule.responses)
        for (unsigned hundreds = range.first / 100U; hundreds <= range.last / 100U; hundreds++)
            compiled.status_classes |= static_cast<std::uint8_t>(1U << hundreds);
    compiled.limit.flags =
        flag_if(needs_exact_time(rule), WEIR_LIMIT_EXACT_TIME) |
        flag_if(rule.count == Count::requests || rule.count == Count::open_connections,
                WEIR_LIMIT_PROVED) |
        flag_if(rule.count == Count::open_connections, WEIR_LIMIT_GAUGE) |
        flag_if(rule.count == Count::bytes, WEIR_LIMIT_WEIGHTED) |
        flag_if(rule.shared, WEIR_LIMIT_SHARED) | flag_if(has_small_keys(rule), WEIR_LIMIT_SMALL);
    return compiled;
}

CompiledRules compile(const Manifest& manifest) {
    const Policy& policy = manifest.config.policy;
    CompiledRules compiled{std::make_unique<weir_ruleset>(), {}};
    weir_ruleset& ruleset = *compiled.ruleset;
    ruleset.generation = manifest.generation;
    for (std::size_t index = 0; index < policy.rules.size(); index++) {
        ruleset.rules[index] = compile(policy.rules[index], manifest.places.at(index));
        if (drops_by_source(policy, index))
            compile_drop_causes(policy.rules[index], ruleset.rules[index]);
        ruleset.responses[index] = statuses_of(policy.rules[index]);
        ruleset.meters[index] = meter_for(ruleset.rules[index].limit);
        ruleset.client_rules[index] = compile_client_rule(policy.rules[index]);
    }
    compile_masks(policy, ruleset);
    ruleset.flags = flag_if(rules_counting(policy, Count::bytes).any(), WEIR_HAS_BYTE_RULES) |
                    flag_if(std::ranges::any_of(policy.rules, enforces), WEIR_HAS_ENFORCING) |
                    flag_if(has_ban_rules(policy), WEIR_HAS_BAN_RULES) |
                    flag_if(manifest.config.responder.is_wanted(), WEIR_HAS_RESPONDER);
    compile_ports(policy, ruleset);
    compile_interfaces(manifest, ruleset);
    compile_networks(policy, compiled);
    compile_own_addresses(manifest.own_addresses, compiled);
    compile_heads(policy, manifest.digest_key, compiled);
    return compiled;
}

bool needs_tc(const Policy& policy) {
    return std::ranges::any_of(policy.rules, [&](const Rule& rule) {
        return (rule.count == Count::requests || rule.counts_connections() ||
                rule.action == Action::reject) &&
               policy.counts_packets(rule);
    });
}

// A cell's time is in milliseconds, which is too coarse for a bucket or a short window. Many
// clients would outgrow its count of bytes.
bool has_small_keys(const Rule& rule) {
    return rule.algorithm == Algorithm::fixed && rule.window >= std::chrono::seconds(1) &&
           !rule.shared && !rule.has_request_key() && rule.ipv6_prefix <= 64 &&
           (rule.count != Count::bytes || rule.limit <= WEIR_CELL_COUNT);
}

bool has_ban_rules(const Policy& policy) {
    return std::ranges::any_of(policy.rules, [](const Rule& rule) { return rule.ban.has_value(); });
}

std::uint32_t owner_tag(const Rule& rule) {
    return static_cast<std::uint32_t>(public_digest(rule.name) % (UINT32_MAX >> WEIR_OWNER_SHIFT)) +
           1;
}

} // namespace weir
