#include "fleet/follower.h"

#include <chrono>
#include <cstdint>
#include <exception>
#include <optional>
#include <string>
#include <utility>

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include "config/config.h"
#include "config/text.h"
#include "datapath/compile/manifest.h"
#include "datapath/lifecycle/apply.h"
#include "datapath/lifecycle/pins.h"
#include "fleet/duplicate_node.h"
#include "fleet/redis.h"
#include "fleet/redis_clock.h"
#include "fleet/releases.h"
#include "fleet/scripts.h"
#include "fleet/stored_release.h"

namespace weir {
namespace {

constexpr std::chrono::seconds retry_interval{5};

std::string text_of(const DigestKey& key) { return fmt::format("{} {}", key[0], key[1]); }

DigestKey parse_secret(const std::string& text) {
    const auto words = split(text, ' ');
    const auto first = words.size() == 2 ? parse_unsigned(words[0]) : std::nullopt;
    const auto second = first ? parse_unsigned(words[1]) : std::nullopt;
    if (!first || !second)
        throw MalformedData("the secret in weir:meta; delete that field");
    return {*first, *second};
}

std::uint64_t release_of(const Origin& origin) {
    return origin.kind == Origin::Kind::release ? parse_unsigned(origin.name).value_or(0) : 0;
}

} // namespace

Follower::Follower(Directories directories, std::string node)
    : directories_(std::move(directories)), node_(std::move(node)),
      mark_(stored_mark(directories_.state)) {}

Reply Follower::report(Redis& redis, const Manifest& manifest) {
    static const std::string text = script({lua::heartbeat});
    NodeReport told = report_;
    told.error = error();
    const std::string own = std::exchange(stored_report_, {});
    Reply reply =
        redis.run(text, {},
                  {node_, serialise(told), text_of(manifest.digest_key),
                   std::to_string(told.release), mark_.epoch, std::to_string(mark_.revision)});
    if (const std::string& found = reply[4].text; !own.empty() && !found.empty() && found != own)
        duplicate_node_.note_overwrite(DuplicateNode::Clock::now());
    stored_report_ = reply[5].text;
    if (reply[6].number() != 0)
        spdlog::warn("fleet: Redis has gone back to an earlier state; every gateway keeps its "
                     "rules until the next `weir fleet release`");
    return reply;
}

std::string Follower::error() const {
    if (!report_.error.empty() || !duplicate_node_.is_there(DuplicateNode::Clock::now()))
        return report_.error;
    return fmt::format("more than one gateway is named {}, so one would confirm a release for "
                       "all; give each its own `node` in [fleet]",
                       node_);
}

// A threshold from `weir set` stays until the target changes.
bool Follower::is_behind(const Target& target, const Manifest& manifest) const {
    if (target.revision != report_.revision)
        return true;
    const bool is_short =
        target.release_for(node_) != release_of(manifest.origin) || !report_.error.empty();
    return is_short && (report_.error.empty() || std::chrono::steady_clock::now() >= next_attempt_);
}

void Follower::take_release(Redis& redis, std::uint64_t number) {
    const Release release = read_release(redis, number);
    const Policy policy = release.policy();
    const Pins pins(directories_.pins, Pins::Access::change, patience::service);
    const Manifest manifest = pins.running().manifest;
    if (!follows_releases(manifest))
        return;
    const Config config = with_policy(manifest.config, policy);
    // Written first, so that what is in force is what a reboot would bring back.
    const ReleaseDraft draft(directories_.state, release, mark_);
    for (const std::string& line :
         apply(pins, config, origin_of(release), {.skip_missing_interfaces = true}).differences)
        spdlog::info("release {}: {}", number, line);
    draft.commit();
    report_.release = number;
}

Follower::Heartbeat Follower::heartbeat(Redis& redis, RedisClock& clock, const Running& running) {
    const Manifest& manifest = running.manifest;
    report_.release = release_of(manifest.origin);
    report_.is_local = !follows_releases(manifest);
    const auto asked = RedisClock::begin(running.engine);
    const Reply reply = report(redis, manifest);
    clock.finish(running.engine, asked, reply[0].number());
    Heartbeat result{reply[2][1].text, reply[1].text};

    if (const std::string& secret = reply[2][0].text;
        !secret.empty() && parse_secret(secret) != manifest.digest_key) {
        const Pins pins(directories_.pins, Pins::Access::change, patience::service);
        const Manifest current = pins.running().manifest;
        apply(pins, current.config, current.origin,
              {.skip_missing_interfaces = true, .digest_key = parse_secret(secret)});
        result.changed_rules = true;
    }

    const Target target = parse_target(reply[3]);
    // An empty Redis names no release, and the rules stay.
    const std::uint64_t wanted = report_.is_local ? 0 : target.release_for(node_);
    if (wanted == 0 ? target.revision == report_.revision && report_.error.empty()
                    : !is_behind(target, manifest))
        return result;
    mark_ = {result.epoch, target.revision};
    try {
        if (wanted != 0)
            take_release(redis, wanted);
        report_.error.clear();
    } catch (const RedisUnreachable&) {
        throw;
    } catch (const std::exception& error) {
        report_.error = fmt::format("cannot apply release {}: {}", wanted, error.what());
        next_attempt_ = std::chrono::steady_clock::now() + retry_interval;
    }
    report_.revision = target.revision;
    report(redis, manifest);
    result.changed_rules = true;
    return result;
}

void Follower::leave(Redis& redis, const Running& running) {
    report_.has_left = true;
    report(redis, running.manifest);
}

} // namespace weir
