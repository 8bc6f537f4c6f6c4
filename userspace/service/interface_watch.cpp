#include "service/interface_watch.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include <net/if.h>
#include <spdlog/spdlog.h>

#include "datapath/compile/compile.h"
#include "datapath/lifecycle/own_addresses.h"
#include "datapath/lifecycle/pins.h"
#include "datapath/lifecycle/preflight.h"
#include "datapath/sys/netlink.h"
#include "report/phrases.h"

namespace weir {
namespace {

/// Whether an interface that weir lost is there again, or one has lost its place at tc.
bool lacks_hooks(const Pins& pins, const Manifest& manifest) {
    return std::ranges::any_of(manifest.config.interfaces, [&](const std::string& name) {
        const std::uint32_t ifindex = if_nametoindex(name.c_str());
        return ifindex != 0 &&
               (!pins.hooks(ifindex).has_xdp() ||
                (needs_tc(manifest.config.policy) && pins.hooks(ifindex).needs_tc_attaching()));
    });
}

bool has_new_surroundings(const Manifest& manifest) {
    const std::vector<Link> links = list_links();
    return own_addresses(manifest.config) != manifest.own_addresses ||
           std::ranges::any_of(manifest.attachments, [&](const Attachment& each) {
               return has_other_members(each, links) || would_lose_tags(each, links);
           });
}

} // namespace

void log_change(const Change& change) {
    for (const std::string& line : change.differences)
        spdlog::info("{}", line);
    for (const Attachment& each : change.attachments)
        spdlog::info("limiting on {} in {} mode: {}", each.interface, name_of(each.mode),
                     describe(each.reason));
}

void InterfaceWatch::watch(const std::filesystem::path& pin_directory, const Manifest& manifest,
                           bool surveys) {
    if (!lacks_hooks(Pins(pin_directory, Pins::Access::read, patience::none), manifest) &&
        !(surveys && has_new_surroundings(manifest)))
        return;
    const Pins pins(pin_directory, Pins::Access::change, patience::none);
    const Manifest current = pins.running().manifest;
    const Change change =
        apply(pins, current.config, current.origin, {.skip_missing_interfaces = true});
    if (!change.differences.empty())
        log_change(change);
    if (std::exchange(skipped_, change.skipped) != change.skipped)
        for (const std::string& reason : skipped_)
            spdlog::error("{}", reason);
}

} // namespace weir
