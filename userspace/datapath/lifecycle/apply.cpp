#include "datapath/lifecycle/apply.h"

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <stdexcept>
#include <system_error>
#include <utility>

#include <fmt/format.h>

#include "config/errors.h"
#include "config/text.h"
#include "config/write.h"
#include "datapath/compile/compile.h"
#include "datapath/engine/engine.h"
#include "datapath/engine/load.h"
#include "datapath/engine/names.h"
#include "datapath/lifecycle/bypass.h"
#include "datapath/lifecycle/hooks.h"
#include "datapath/lifecycle/install.h"
#include "datapath/lifecycle/own_addresses.h"
#include "datapath/lifecycle/preflight.h"
#include "datapath/lifecycle/running.h"
#include "datapath/sys/netlink.h"
#include "datapath/tables/ledger.h"
#include "datapath/tables/overrides.h"

namespace weir {
namespace {

struct Target {
    Link link;
    Attachment attachment;
    bool needs_attaching = true;
};

struct Plan {
    std::optional<Running> running;
    std::vector<Target> targets;
    std::vector<Network> own_addresses;
    std::vector<std::string> differences;
    std::vector<std::string> skipped;
    bool must_load = true;
    std::optional<std::string> store_error;

    [[nodiscard]] Change change() const {
        Change result{differences, {}, skipped, store_error};
        for (const Target& target : targets) {
            result.attachments.push_back(target.attachment);
            result.attachments.back().replies_at_tc |= target.attachment.mode == XdpMode::generic;
        }
        return result;
    }
};

// An attached link stays as it is unless the configuration changes its mode: attaching resets a
// NIC.
void keep_attachment(Target& target, const Plan& plan, XdpMode wanted) {
    const XdpMode actual = target.link.xdp_is_generic ? XdpMode::generic : XdpMode::native;
    const bool same_wish = !plan.running || plan.running->manifest.config.xdp_mode == wanted;
    target.needs_attaching =
        actual != target.attachment.mode && !(wanted == XdpMode::automatic && same_wish);
    if (target.needs_attaching)
        return;
    target.attachment.mode = actual;
    if (plan.running && same_wish)
        for (const Attachment& old : plan.running->manifest.attachments)
            if (old.ifindex == target.link.ifindex)
                target.attachment.reason = old.reason;
}

// A command that names no interfaces must not let go of one that was only renamed.
const Link* find_renamed(const Plan& plan, const Pins* pins, const Config& config,
                         const std::string& name, const std::vector<Link>& links) {
    if (!plan.running)
        return nullptr;
    const auto& attachments = plan.running->manifest.attachments;
    const auto old = std::ranges::find(attachments, name, &Attachment::interface);
    if (old == attachments.end() || !pins->hooks(old->ifindex).has_xdp())
        return nullptr;
    const auto link = std::ranges::find(links, old->ifindex, &Link::ifindex);
    return link == links.end() || std::ranges::count(config.interfaces, link->name) != 0 ? nullptr
                                                                                         : &*link;
}

void plan_target(Plan& plan, const Pins* pins, const Config& config, const std::string& name,
                 const Link& link, const std::vector<Link>& links) {
    Target target{link, plan_attachment(link, links, config.xdp_mode)};
    target.attachment.interface = name;
    if (pins != nullptr && pins->hooks(link.ifindex).has_xdp())
        keep_attachment(target, plan, config.xdp_mode);
    else if (link.xdp_program != 0)
        refuse_foreign_program(link);

    if (needs_tc(config.policy))
        require_room_for_tc(link);
    if (target.needs_attaching)
        plan.differences.push_back("+ attach to " + name);
    else if (needs_tc(config.policy) && pins->hooks(link.ifindex).needs_tc_attaching())
        plan.differences.push_back("+ tc filters on " + name);
    plan.targets.push_back(std::move(target));
}

void plan_targets(Plan& plan, const Pins* pins, const Config& config, const ApplyOptions& options) {
    const std::vector<Link> links = list_links();
    refuse_counting_twice(config, links);
    for (const std::string& name : config.interfaces) {
        const auto named = std::ranges::find(links, name, &Link::name);
        // One that is listed already has gone away, and is no slip of the pen.
        const bool was_listed =
            plan.running && std::ranges::count(plan.running->manifest.config.interfaces, name) != 0;
        if (named == links.end() && !was_listed && !options.skip_missing_interfaces)
            refuse_missing_interface(name, links);
        const Link* link =
            named != links.end() ? &*named : find_renamed(plan, pins, config, name, links);
        if (link == nullptr)
            continue;
        try {
            plan_target(plan, pins, config, name, *link, links);
        } catch (const std::runtime_error& error) {
            if (!options.skip_missing_interfaces || pins->hooks(link->ifindex).has_xdp())
                throw;
            plan.skipped.emplace_back(error.what());
        }
    }
}

Plan make_plan(const Pins* pins, const Config& config, const Origin& origin,
               const ApplyOptions& options) {
    Plan plan;
    if (pins != nullptr)
        plan.running = pins->find_running();
    Config before;
    before.interfaces = config.interfaces;

    if (plan.running) {
        const Origin& owner = plan.running->manifest.origin;
        if (origin.kind == Origin::Kind::flags && owner.kind != Origin::Kind::flags &&
            !options.replace)
            throw UsageError(fmt::format("the running rules came from {}, and flags would replace "
                                         "them all; add --replace to do "
                                         "so, or change one threshold with `weir set`",
                                         (owner.kind == Origin::Kind::release ? "release " : "") +
                                             escaped(owner.name)));
        before = plan.running->manifest.config;
        plan.must_load = needs_loading(plan.running->engine, config);
        if (!plan.running->engine.is_own_build())
            plan.differences.emplace_back("~ the programs are replaced by this version's");
    }
    if (options.protect) {
        const bool keeps_bans =
            plan.running && plan.running->engine.understands(maps::overrides.name);
        refuse_lock_out(*options.protect, before.policy, config.policy,
                        keeps_bans
                            ? deciding_override(plan.running->engine, options.protect->client)
                            : std::nullopt);
    }
    std::ranges::move(differences(before, config), std::back_inserter(plan.differences));
    plan_targets(plan, pins, config, options);
    plan.own_addresses = own_addresses(config);
    return plan;
}

void attach_target(const Hooks& hooks, const Engine& engine, Target& target, XdpMode wanted) {
    Attachment& attachment = target.attachment;
    const bool was_attached = hooks.has_xdp();
    int error = hooks.attach_xdp(engine, attachment.mode);
    if (error == 0)
        return;
    std::string reason = std::generic_category().message(error);
    if (attachment.mode == XdpMode::native)
        reason = explain_native_failure(target.link, driver_of(target.link), error,
                                        find_lro(target.link, list_links()));
    if (attachment.mode == XdpMode::native && wanted == XdpMode::automatic) {
        attachment.mode = XdpMode::generic;
        attachment.reason = {ModeReason::Kind::native_failed, reason};
        if (hooks.attach_xdp(engine, XdpMode::generic) == 0)
            return;
    }
    if (was_attached && hooks.attach_xdp(engine, target.link.xdp_is_generic ? XdpMode::generic
                                                                            : XdpMode::native) != 0)
        reason += "; the earlier mode could not be restored either";
    throw std::runtime_error(
        fmt::format("cannot attach to {}: {}{}", target.link.name, reason,
                    wanted == XdpMode::native ? "; or set xdp_mode to \"auto\"" : ""));
}

class Interfaces : public Host {
  public:
    Interfaces(Plan& plan, const Pins& pins, const Origin& origin, const ApplyOptions& options)
        : plan_(plan), pins_(pins), origin_(origin), options_(options) {}

    void attach(const Engine& in_force, Manifest& manifest) override {
        for (Target& target : plan_.targets)
            if (target.needs_attaching)
                attach_target(pins_.hooks(target.link.ifindex), in_force, target,
                              manifest.config.xdp_mode);
        manifest.attachments = plan_.change().attachments;
        manifest.network_namespace = network_namespace();
        manifest.own_addresses = plan_.own_addresses;
        manifest.origin = origin_;
        manifest.digest_key = options_.digest_key.value_or(manifest.digest_key);
        // Before any commit: rules that count requests count none without the filters.
        if (needs_tc(manifest.config.policy))
            for (const Target& target : plan_.targets)
                pins_.hooks(target.link.ifindex).attach_tc(in_force);
    }

    void store(const Manifest& manifest, std::uint32_t ruleset_id) override {
        pins_.store_manifest(manifest, ruleset_id);
    }

    void switch_to(const Engine& engine) override {
        if (plan_.must_load)
            pins_.publish(engine);
        pins_.switch_hooks_to(engine);
    }

    void release_previous() override { pins_.drop_standby(); }

  private:
    Plan& plan_;
    const Pins& pins_;
    const Origin& origin_;
    const ApplyOptions& options_;
};

void restore_stored(Plan& plan, const Engine& engine, const Config& config,
                    const ApplyOptions& options) {
    if (!options.state_directory)
        return;
    Ledger ledger(engine, config.policy, *options.state_directory);
    ledger.restore();
    plan.store_error = ledger.error();
}

void carry_out(Plan& plan, const Pins& pins, const Config& config, const Origin& origin,
               const ApplyOptions& options) {
    const Running* previous = plan.running ? &*plan.running : nullptr;
    Interfaces host(plan, pins, origin, options);
    if (previous != nullptr && !plan.must_load) {
        install(host, previous, previous->engine, config);
        return;
    }
    const Engine loaded = load_engine(settings_for(config.capacity, keys_for(config.policy)),
                                      previous != nullptr ? &previous->engine : nullptr);
    restore_stored(plan, loaded, config, options);
    install(host, previous, loaded, config);
}

} // namespace

Change preview(const Pins* pins, const Config& config, const Origin& origin,
               const ApplyOptions& options) {
    return make_plan(pins, config, origin, options).change();
}

Change apply(const Pins& pins, const Config& config, const Origin& origin,
             const ApplyOptions& options) {
    Plan plan = make_plan(&pins, config, origin, options);
    if (!plan.must_load)
        restore_stored(plan, plan.running->engine, config, options);
    if (plan.differences.empty() && !plan.must_load && !options.digest_key &&
        plan.running->manifest.origin == origin &&
        plan.running->manifest.own_addresses == plan.own_addresses &&
        plan.running->manifest.attachments == plan.change().attachments)
        return plan.change();
    pins.begin_change();
    try {
        carry_out(plan, pins, config, origin, options);
    } catch (...) {
        pins.end_change();
        throw;
    }
    pins.end_change();
    forget_bypass(pins.running().engine);
    return plan.change();
}

} // namespace weir
