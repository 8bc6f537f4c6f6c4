#include "datapath/keys.h"

#include <algorithm>

#include "datapath/addresses.h"
#include "weir/window.h"

namespace weir {

weir_record record_for(const Network& address, const Rule& rule, const RulePlace& place) {
    weir_record record{};
    record.slot.id = to_kernel(address.widened_to(rule.prefix_for(address)));
    record.slot.scope = place.counts_id << WEIR_KIND_BITS | static_cast<unsigned>(address.family);
    return record;
}

std::optional<std::size_t> rule_of_scope(const Manifest& manifest, std::uint32_t scope) {
    const auto place =
        std::ranges::find(manifest.places, scope >> WEIR_KIND_BITS, &RulePlace::counts_id);
    return place == manifest.places.end()
               ? std::nullopt
               : std::optional<std::size_t>(place - manifest.places.begin());
}

Network network_of(const weir_slot& slot, const Rule& rule) {
    const Network address = from_kernel(slot.id, slot.scope & 1);
    return address.widened_to(rule.prefix_for(address));
}

std::string key_text(const weir_slot& slot, const Rule& rule) {
    return to_string(network_of(slot, rule));
}

bool is_over(const weir_record& record, const weir_rule& rule, std::uint64_t now_ns) {
    return (record.rank & WEIR_RANK_OVER) != 0 &&
           refused_until(&record.slot, &rule, 1, now_ns) != 0;
}

KeyCount describe_key(const weir_record& record, const Rule& rule, const weir_rule& compiled,
                      std::uint64_t now_ns) {
    const weir_slot& slot = record.slot;
    const auto time_until = [&](std::uint64_t ns) { return Duration(ns - smaller(ns, now_ns)); };
    KeyCount key{.key = key_text(slot, rule),
                 .resets_in = time_until(slot_expiry(&slot, &compiled))};
    if (key.resets_in > Duration::zero()) {
        key.count = slot.offered;
        key.over = is_over(record, compiled, now_ns);
    }
    if (rule.penalty)
        key.penalty_left = time_until(slot.penalty_ends_ns);
    if (slot.refused_at != 0)
        key.refused_ago = Duration((larger(weir_coarse(now_ns), slot.refused_at) - slot.refused_at)
                                   << WEIR_COARSE_SHIFT);
    return key;
}

} // namespace weir
