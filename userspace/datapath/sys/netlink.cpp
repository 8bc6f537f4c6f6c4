#include "datapath/sys/netlink.h"

#include <cstring>
#include <map>
#include <memory>
#include <system_error>

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <libmnl/libmnl.h>
#include <linux/ethtool.h>
#include <linux/pkt_cls.h>
#include <linux/rtnetlink.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <sys/ioctl.h>

#include "config/text.h"
#include "datapath/sys/descriptor.h"

namespace weir {
namespace {

class Attributes {
  public:
    Attributes(const nlmsghdr* message, unsigned header_bytes) {
        mnl_attr_parse(message, header_bytes, collect, this);
    }

    [[nodiscard]] Attributes nested(std::uint16_t type) const {
        Attributes inner;
        if (by_type_.contains(type))
            mnl_attr_parse_nested(by_type_.at(type), collect, &inner);
        return inner;
    }
    [[nodiscard]] std::string text(std::uint16_t type) const {
        return by_type_.contains(type) ? mnl_attr_get_str(by_type_.at(type)) : "";
    }
    [[nodiscard]] std::uint32_t number(std::uint16_t type) const {
        return by_type_.contains(type) ? mnl_attr_get_u32(by_type_.at(type)) : 0;
    }

  private:
    Attributes() = default;
    static int collect(const nlattr* attribute, void* self) {
        static_cast<Attributes*>(self)->by_type_[mnl_attr_get_type(attribute)] = attribute;
        return MNL_CB_OK;
    }

    std::map<std::uint16_t, const nlattr*> by_type_;
};

template <typename Header, typename Visit>
void dump(std::uint16_t type, const Header& request, Visit visit) {
    const std::unique_ptr<mnl_socket, int (*)(mnl_socket*)> socket(
        mnl_socket_open2(NETLINK_ROUTE, SOCK_CLOEXEC), mnl_socket_close);
    checked(socket ? 0 : -1, "open a netlink socket");
    std::vector<char> buffer(65536);
    nlmsghdr* message = mnl_nlmsg_put_header(buffer.data());
    message->nlmsg_type = type;
    message->nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP;
    *static_cast<Header*>(mnl_nlmsg_put_extra_header(message, sizeof(Header))) = request;
    checked(mnl_socket_sendto(socket.get(), message, message->nlmsg_len),
            "ask the kernel about interfaces");

    // Not mnl_cb_run, which fails if any interface comes or goes meanwhile, as containers' do.
    for (;;) {
        auto left = static_cast<int>(
            checked(mnl_socket_recvfrom(socket.get(), buffer.data(), buffer.size()),
                    "read about interfaces"));
        for (const nlmsghdr* reply = message; mnl_nlmsg_ok(reply, left);
             reply = mnl_nlmsg_next(reply, &left)) {
            if (reply->nlmsg_type == NLMSG_DONE)
                return;
            if (reply->nlmsg_type == NLMSG_ERROR)
                throw std::system_error(
                    -static_cast<const nlmsgerr*>(mnl_nlmsg_get_payload(reply))->error,
                    std::generic_category(), "cannot list interfaces");
            visit(*static_cast<const Header*>(mnl_nlmsg_get_payload(reply)),
                  Attributes(reply, sizeof(Header)));
        }
    }
}

Descriptor any_socket() { return {socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0), "open a socket"}; }

/// Leaves `command` as it was if the driver does not answer.
void ask_driver(const Link& link, void* command) {
    ifreq request{};
    link.name.copy(request.ifr_name, IFNAMSIZ - 1);
    request.ifr_data = static_cast<char*>(command);
    ioctl(any_socket().get(), SIOCETHTOOL, &request);
}

bool has_offload(const Link& link, std::uint32_t flag) {
    ethtool_value flags{ETHTOOL_GFLAGS, 0};
    ask_driver(link, &flags);
    return (flags.data & flag) != 0;
}

} // namespace

std::vector<Link> list_links() {
    std::vector<Link> links;
    dump(RTM_GETLINK, ifinfomsg{}, [&](const ifinfomsg& header, const Attributes& attributes) {
        const Attributes xdp = attributes.nested(IFLA_XDP);
        const std::uint32_t generic = xdp.number(IFLA_XDP_SKB_PROG_ID);
        links.push_back({.name = attributes.text(IFLA_IFNAME),
                         .kind = attributes.nested(IFLA_LINKINFO).text(IFLA_INFO_KIND),
                         .ifindex = static_cast<std::uint32_t>(header.ifi_index),
                         .parent = attributes.number(IFLA_LINK),
                         .master = attributes.number(IFLA_MASTER),
                         .mtu = attributes.number(IFLA_MTU),
                         .xdp_program = generic != 0 ? generic : xdp.number(IFLA_XDP_DRV_PROG_ID),
                         .xdp_is_generic = generic != 0,
                         .hardware_type = header.ifi_type});
    });
    return links;
}

std::optional<Network> address_in(const sockaddr* address) {
    if (address == nullptr || (address->sa_family != AF_INET && address->sa_family != AF_INET6))
        return std::nullopt;
    const Family family = address->sa_family == AF_INET ? Family::ipv4 : Family::ipv6;
    Network result{family, {}, address_bits(family)};
    if (family == Family::ipv4)
        std::memcpy(result.bytes.data(), &reinterpret_cast<const sockaddr_in*>(address)->sin_addr,
                    sizeof(in_addr));
    else
        std::memcpy(result.bytes.data(), &reinterpret_cast<const sockaddr_in6*>(address)->sin6_addr,
                    sizeof(in6_addr));
    return result.unmapped();
}

std::vector<InterfaceAddress> list_addresses() {
    ifaddrs* first = nullptr;
    checked(getifaddrs(&first), "list this machine's addresses");
    const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner(first, freeifaddrs);
    std::vector<InterfaceAddress> found;
    for (const ifaddrs* each = first; each != nullptr; each = each->ifa_next) {
        std::string_view label = each->ifa_name; // Such as "eth0:1".
        if (const auto address = address_in(each->ifa_addr))
            found.push_back({std::string(take_until(label, ':')), *address});
    }
    return found;
}

std::string ingress_qdisc_kind(std::uint32_t ifindex) {
    std::string kind;
    dump(RTM_GETQDISC, tcmsg{}, [&](const tcmsg& header, const Attributes& attributes) {
        if (header.tcm_ifindex == static_cast<int>(ifindex) && header.tcm_parent == TC_H_INGRESS)
            kind = attributes.text(TCA_KIND);
    });
    return kind;
}

std::vector<Filter> list_filters(std::uint32_t ifindex, Direction direction) {
    tcmsg request{};
    request.tcm_ifindex = static_cast<int>(ifindex);
    request.tcm_parent = TC_H_MAKE(TC_H_CLSACT, direction == Direction::ingress ? TC_H_MIN_INGRESS
                                                                                : TC_H_MIN_EGRESS);
    std::vector<Filter> filters;
    dump(RTM_GETTFILTER, request, [&](const tcmsg& header, const Attributes& attributes) {
        const bool is_bpf = attributes.text(TCA_KIND) == "bpf";
        filters.push_back({header.tcm_handle, header.tcm_info >> 16,
                           ntohs(static_cast<std::uint16_t>(header.tcm_info)),
                           is_bpf ? attributes.nested(TCA_OPTIONS).number(TCA_BPF_ID) : 0});
    });
    return filters;
}

std::string driver_of(const Link& link) {
    ethtool_drvinfo info{};
    info.cmd = ETHTOOL_GDRVINFO;
    ask_driver(link, &info);
    return info.driver;
}

bool strips_vlan_tags(const Link& link) { return has_offload(link, ETH_FLAG_RXVLAN); }

bool has_lro(const Link& link) { return has_offload(link, ETH_FLAG_LRO); }

std::uint64_t network_namespace() {
    std::uint64_t cookie = 0;
    socklen_t bytes = sizeof(cookie);
    checked(getsockopt(any_socket().get(), SOL_SOCKET, SO_NETNS_COOKIE, &cookie, &bytes),
            "identify the network namespace");
    return cookie;
}

} // namespace weir
