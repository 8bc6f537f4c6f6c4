#include "datapath/overrides.h"

#include <algorithm>

#include <fmt/format.h>

#include "datapath/addresses.h"
#include "datapath/control.h"

namespace weir {
namespace {

/// With those that have ended, whose time left is not positive.
std::vector<Override> read_all(const Engine& engine) {
    const Map& map = engine.map("overrides");
    const Duration now = kernel_time(engine);
    std::vector<Override> all;
    for (const weir_network_key& key : map.keys<weir_network_key>())
        if (const auto value = map.find<weir_override>(key))
            all.push_back(
                {from_kernel(key.address, key.space).widened_to(key.bits - WEIR_SPACE_BITS),
                 value->standing == WEIR_BANNED, Duration(value->ends_ns) - now});
    return all;
}

bool has_ended(const Override& each) { return each.left <= Duration::zero(); }

} // namespace

std::vector<Override> read_overrides(const Engine& engine) {
    std::vector<Override> live = read_all(engine);
    std::erase_if(live, has_ended);
    std::ranges::sort(live, {}, &Override::network);
    return live;
}

std::optional<Override> deciding_override(const std::vector<Override>& overrides,
                                          const Network& network) {
    std::optional<Override> narrowest;
    for (const Override& each : overrides)
        if (each.network.contains(network) &&
            (!narrowest || each.network.length > narrowest->network.length))
            narrowest = each;
    return narrowest;
}

void write_overrides(const Engine& engine, const std::vector<Override>& changes) {
    const Map& map = engine.map("overrides");
    std::map<Network, Override> wanted;
    for (const Override& each : read_all(engine))
        wanted[each.network] = each;
    for (const Override& each : changes)
        wanted[each.network] = each;
    const auto live = static_cast<std::uint32_t>(
        std::ranges::count_if(wanted, [](const auto& each) { return !has_ended(each.second); }));
    if (live > map.info().max_entries)
        throw std::runtime_error(
            fmt::format("the limit is {} bans and passes; ban wider networks, or clear some",
                        map.info().max_entries));

    for (const auto& [network, each] : wanted)
        if (has_ended(each))
            map.erase(trie_key(network, WEIR_SOURCE));
    const Duration now = kernel_time(engine);
    for (const Override& change : changes) {
        const Override& each = wanted.at(change.network); // The last word on it.
        const weir_network_key key = trie_key(each.network, WEIR_SOURCE);
        if (!has_ended(each))
            map.store(key, weir_override{static_cast<std::uint64_t>((now + each.left).count()),
                                         key.bits, each.is_ban ? WEIR_BANNED : WEIR_ALLOWED});
    }
    engine.flip_switches([&](weir_switches& switches) { switches.overrides = live; });
}

} // namespace weir
