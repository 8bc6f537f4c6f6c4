#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "config/network.h"

struct sockaddr;

namespace weir {

struct Link {
    std::string name;
    std::string kind; ///< "veth", "vlan", "tun" and so on; empty for a NIC.
    std::uint32_t ifindex = 0;
    std::uint32_t parent = 0;
    std::uint32_t master = 0;
    std::uint32_t mtu = 0;
    std::uint32_t xdp_program = 0; ///< Its id, or zero.
    bool xdp_is_generic = false;
    std::uint16_t hardware_type = 0;
};

struct Filter {
    std::uint32_t handle = 0;
    std::uint32_t priority = 0;
    std::uint16_t protocol = 0; ///< An ETH_P_ value.
    std::uint32_t program = 0;  ///< The id of a BPF filter's program.
};

struct InterfaceAddress {
    std::string interface;
    Network address;
};

enum class Direction { ingress, egress };

std::vector<Link> list_links();
std::vector<InterfaceAddress> list_addresses();
/// Nothing unless it is IPv4 or IPv6.
std::optional<Network> address_in(const sockaddr* address);

/// "clsact", "ingress", or empty.
std::string ingress_qdisc_kind(std::uint32_t ifindex);

std::vector<Filter> list_filters(std::uint32_t ifindex, Direction direction);

/// Empty if the driver does not say.
std::string driver_of(const Link& link);
bool strips_vlan_tags(const Link& link);
bool has_lro(const Link& link);

/// Tells this network namespace from every other since boot.
std::uint64_t network_namespace();

} // namespace weir
