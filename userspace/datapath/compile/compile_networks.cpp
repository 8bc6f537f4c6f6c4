#include "datapath/compile/compile_networks.h"

#include <algorithm>
#include <cstdint>
#include <map>

#include <arpa/inet.h>

#include "datapath/compile/addresses.h"
#include "datapath/compile/rule_set.h"

namespace weir {
namespace {

struct Listing {
    RuleSet included;
    RuleSet excluded;
    std::uint64_t flags = 0;
};

// In sorted order a network follows those that enclose it, so a stack holds what it inherits.
void compile_side(std::map<Network, Listing>& listings, const RuleSet& unconditional,
                  weir_side side, CompiledRules& compiled) {
    std::vector<std::pair<const Network*, const Listing*>> enclosing;
    for (auto& [network, listing] : listings) {
        while (!enclosing.empty() && !enclosing.back().first->contains(network))
            enclosing.pop_back();
        if (!enclosing.empty()) {
            const Listing& outer = *enclosing.back().second;
            listing = {listing.included | outer.included, listing.excluded | outer.excluded,
                       listing.flags | outer.flags};
        }
        enclosing.emplace_back(&network, &listing);
        compiled.networks.emplace_back(
            trie_key(network, side),
            weir_network{to_mask((unconditional | listing.included) & ~listing.excluded),
                         listing.flags});
    }
}

void mark_regions(const Network& network, decltype(weir_ruleset::listed_regions)& regions) {
    const auto family = static_cast<std::uint32_t>(network.family);
    const unsigned region_bits = network.family == Family::ipv4 ? 16 : 32;
    const unsigned free_bits =
        std::min(region_bits - std::min<unsigned>(network.length, region_bits), 16U);
    const std::uint32_t first = ntohl(static_cast<std::uint32_t>(to_kernel(network).words[0]));
    for (std::uint32_t step = 0; step < 1U << free_bits; step++) {
        const weir_address inside{{htonl(first + (step << (32 - region_bits))), 0}};
        const std::uint32_t region = weir_region_of(&inside, family);
        regions[family][region / 64] |= 1ULL << region % 64;
    }
}

} // namespace

void compile_networks(const Policy& policy, CompiledRules& compiled) {
    std::map<Network, Listing> sources;
    std::map<Network, Listing> destinations;
    for (const Network& network : policy.allow)
        sources[network].flags |= WEIR_ALLOWED;
    for (const Network& network : policy.deny)
        sources[network].flags |= WEIR_BANNED | WEIR_DENIED;
    for (const Network& network : policy.trusted_proxies)
        sources[network].flags |= WEIR_TRUSTED;
    for (std::size_t index = 0; index < policy.rules.size(); index++) {
        const Rule& rule = policy.rules[index];
        for (const Network& network : rule.sources)
            sources[network].included.set(index);
        for (const Network& network : rule.except_sources)
            sources[network].excluded.set(index);
        for (const Network& network : rule.destinations)
            destinations[network].included.set(index);
    }
    const RuleSet any_source =
        rules_where(policy, [](const Rule& rule) { return rule.sources.empty(); });
    const RuleSet any_destination =
        rules_where(policy, [](const Rule& rule) { return rule.destinations.empty(); });
    compile_side(sources, any_source, WEIR_SOURCE, compiled);
    compile_side(destinations, any_destination, WEIR_DESTINATION, compiled);

    weir_ruleset& ruleset = *compiled.ruleset;
    const Network* last_marked = nullptr;
    for (const auto& [network, listing] : sources) {
        if (last_marked != nullptr && last_marked->contains(network))
            continue;
        mark_regions(network, ruleset.listed_regions);
        last_marked = &network;
    }
    ruleset.any_source = to_mask(any_source);
    ruleset.any_destination = to_mask(any_destination);
    ruleset.flags |= flag_if(!sources.empty(), WEIR_HAS_SOURCES) |
                     flag_if(!destinations.empty(), WEIR_HAS_DESTINATIONS);
}

void compile_own_addresses(const std::vector<Network>& addresses, CompiledRules& compiled) {
    for (const Network& network : addresses) {
        mark_regions(network, compiled.ruleset->own_regions);
        compiled.networks.emplace_back(trie_key(network, WEIR_OWN), weir_network{});
    }
}

} // namespace weir
