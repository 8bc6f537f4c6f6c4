#include "datapath/lifecycle/own_addresses.h"

#include <algorithm>
#include <set>

#include "datapath/sys/netlink.h"

namespace weir {

std::vector<Network> own_addresses(const Config& config) {
    if (std::ranges::count(config.interfaces, "lo") != 0)
        return {};
    const Network loopback = parse_network("127.0.0.0/8");
    // Every container's veth brings one, and no web client has any.
    const Network link_local = parse_network("fe80::/10");
    std::set<Network> found{loopback, parse_network("::1")};
    for (const auto& [interface, address] : list_addresses())
        if (!loopback.contains(address) && !link_local.contains(address))
            found.insert(address);
    return {found.begin(), found.end()};
}

std::vector<Network> own_addresses_in(const Config& config, const std::vector<Network>& networks) {
    std::vector<Network> found;
    for (const auto& [interface, address] : list_addresses())
        if (std::ranges::count(config.interfaces, interface) != 0 &&
            any_contains(networks, address) && !config.policy.exempts(address))
            found.push_back(address);
    return found;
}

} // namespace weir
