#include "datapath/reset.h"

#include <fmt/format.h>

#include "config/errors.h"
#include "datapath/compile_head.h"
#include "datapath/control.h"

namespace weir {
namespace {

bool overlaps(const std::optional<Network>& key, const Network& network) {
    return key && (key->contains(network) || network.contains(*key));
}

/// Nothing if the values do not fit the key's parts.
SlotTest keys_by_value(const Rule& rule, const RulePlace& place, const DigestKey& digest_key,
                       const std::vector<std::string>& values) {
    const bool has_ip = rule.has_in_key(KeyPart::Kind::ip);
    const bool skips_ip = has_ip && values.size() + 1 == rule.key.size();
    if (values.size() != rule.key.size() && !skips_ip)
        return nullptr;
    std::optional<Network> address;
    std::uint64_t digest = 0;
    auto value = values.begin();
    for (const KeyPart& part : rule.key) {
        if (part.kind != KeyPart::Kind::ip)
            digest += digest_of(part, *value++, digest_key);
        else if (!skips_ip)
            address = parse_network(*value++);
    }
    if (address)
        digest ^= record_for(*address, rule, place).slot.id.words[1];
    return [&rule, address, digest](const weir_slot& slot) {
        return (!address || overlaps(network_of(slot, rule), *address)) &&
               (!rule.has_request_key() ||
                (weir_kind_of(slot.scope) >= WEIR_KEY_DIGEST && slot.id.words[1] == digest));
    };
}

} // namespace

SlotTest keys_of(const Manifest& manifest, const Network& network) {
    return [&manifest, network](const weir_slot& slot) {
        const auto index = rule_of_scope(manifest, slot.scope);
        return index && overlaps(network_of(slot, manifest.config.policy.rules[*index]), network);
    };
}

SlotTest keys_of(const Engine& engine, const Manifest& manifest, std::size_t rule,
                 const std::vector<std::string>& values) {
    const Rule& chosen = manifest.config.policy.rules.at(rule);
    const RulePlace& place = manifest.places.at(rule);
    const SlotTest by_value = keys_by_value(chosen, place, manifest.digest_key, values);
    if (!by_value && values.size() != 1)
        throw UsageError(fmt::format("the key of rule {} has {} parts; give one --key for each, in "
                                     "order, or one as `weir stats` prints it",
                                     chosen.name, chosen.key.size()));
    return [&engine, &chosen, &place, by_value, values](const weir_slot& slot) {
        return slot.scope >> WEIR_KIND_BITS == place.counts_id &&
               (chosen.key.empty() || (by_value && by_value(slot)) ||
                (values.size() == 1 && key_text(engine, slot, chosen) == values.front()));
    };
}

std::size_t reset_keys(const Engine& engine, const SlotTest& is_chosen) {
    const std::size_t forgotten = forget_where(engine, is_chosen);
    engine.flip_switches();
    return forgotten;
}

} // namespace weir
