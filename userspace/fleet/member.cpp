#include "fleet/member.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <optional>
#include <stop_token>
#include <string>
#include <thread>
#include <utility>

#include <fmt/format.h>
#include <poll.h>
#include <spdlog/spdlog.h>

#include "config/config.h"
#include "config/redis_url.h"
#include "config/text.h"
#include "datapath/engine/engine.h"
#include "datapath/lifecycle/health.h"
#include "datapath/lifecycle/pins.h"
#include "datapath/tables/changed_keys.h"
#include "datapath/tables/overrides.h"
#include "fleet/commands.h"
#include "fleet/follower.h"
#include "fleet/last_error.h"
#include "fleet/listener.h"
#include "fleet/outbox.h"
#include "fleet/redis.h"
#include "fleet/redis_clock.h"
#include "fleet/shared_counts.h"
#include "weir/control.h"

namespace weir {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr auto heartbeat_interval = 1s;
constexpr auto watch_interval = 250ms;
// Busy gateways gather this long between rounds, which bounds their calls to Redis.
constexpr auto round_interval = 4ms;
constexpr std::size_t urgent_per_round = 256;
constexpr std::size_t routine_per_round = 20;
constexpr std::size_t bans_per_round = 256;

class Sync {
  public:
    Sync(const Directories& directories, const FleetConfig& config)
        : directories_(directories), config_(config),
          address_(parse_redis_url(config.redis, config.ca)), follower_(directories, config.node) {}

    void run(const std::stop_token& stop) {
        while (!stop.stop_requested()) {
            const Clock::time_point start = Clock::now();
            try {
                work();
            } catch (const std::exception& error) {
                hang_up(error.what());
            }
            std::this_thread::sleep_until(start + round_interval);
            wait_for_work();
        }
        try {
            if (redis_ && view_)
                follower_.leave(*redis_, view_->running);
        } catch (const std::exception& error) {
            spdlog::warn("fleet: {}", error.what());
        }
    }

  private:
    void work() {
        if (Clock::now() >= next_watch_) {
            read_rules();
            if (view_ && counts_.take_cut_refusal()) {
                const Pins lock(directories_.pins, Pins::Access::change, patience::service);
                view_->running.engine.flip_switches();
            }
        }
        if (!view_)
            return;
        const auto urgent = urgent_->take(urgent_per_round);
        const auto routine = routine_->take(routine_per_round);
        // The kernel may be ahead of the watch, and count under a rule that is new.
        const auto is_unknown = [&](const weir_record& key) {
            return view_->names.rule_of(key.slot) == nullptr;
        };
        if (std::ranges::any_of(urgent, is_unknown) || std::ranges::any_of(routine, is_unknown))
            read_rules();
        if (!view_)
            return;
        counts_.collect(*view_, urgent, true);
        counts_.collect(*view_, routine, false);
        if (!redis_ && Clock::now() < next_heartbeat_)
            return;
        if (!redis_)
            redis_.emplace(address_, gateway_timeout);
        const bool is_heartbeat_due = has_events_ && listener_.take_events(*view_);
        if (is_heartbeat_due || Clock::now() >= next_heartbeat_)
            heartbeat();
        if (clock_.take_step_back())
            counts_.publish_all_again();
        if (view_ && write_error_.empty())
            last_error_.tolerate([&] {
                counts_.publish(*redis_, clock_, *view_);
                share_bans();
            });
    }

    [[nodiscard]] Outbox outbox() const {
        return {directories_.state, config_, gateway_identity(view_->running.engine)};
    }

    // While Redis is away they wait in the kernel, and may be cleared in the meantime.
    void share_bans() {
        const Engine& engine = view_->running.engine;
        for (std::size_t taken = 0; taken < bans_per_round; taken++) {
            if (!unshared_ban_)
                unshared_ban_ = take_new_ban(engine, BanReader::fleet);
            if (!unshared_ban_)
                return;
            const Override& made = unshared_ban_->ban;
            if (const auto held = deciding_override(engine, made.network);
                held && held->network == made.network && held->owner == made.owner)
                outbox().send(*redis_, command_for(view_->running.manifest.config.policy, *held));
            unshared_ban_.reset();
        }
    }

    void wait_for_work() {
        std::array<pollfd, 3> sources{{{listener_.descriptor(), POLLIN, 0},
                                       {view_ ? urgent_->descriptor() : -1, POLLIN, 0},
                                       {view_ ? routine_->descriptor() : -1, POLLIN, 0}}};
        const bool has_more = redis_ && write_error_.empty() && counts_.has_unpublished();
        poll(sources.data(), sources.size(),
             has_more ? 0 : static_cast<int>(watch_interval.count()));
        has_events_ = sources[0].revents != 0;
    }

    // Keys that are taken under a stale view are lost, so this waits for a change, unless that is
    // stuck.
    void read_rules() {
        const Pins pins(directories_.pins, Pins::Access::read,
                        is_change_stuck_ ? patience::none : patience::reader);
        is_change_stuck_ = !pins.is_locked();
        next_watch_ = is_change_stuck_ ? Clock::now() : Clock::now() + watch_interval;
        if (is_change_stuck_ || pins.revision() == revision_)
            return;
        revision_.reset();
        view_.reset();
        if (auto running = pins.find_running()) {
            urgent_.emplace(running->engine, ChangedKeys::Queue::urgent);
            routine_.emplace(running->engine, ChangedKeys::Queue::routine);
            view_.emplace(std::move(*running));
            write_fleet_health(view_->running.engine, health_);
        }
        revision_ = pins.revision();
    }

    void heartbeat() {
        next_heartbeat_ = Clock::now() + heartbeat_interval;
        // After a failover the name leads elsewhere, and the old server keeps its connections.
        if (write_error_.find("READONLY") != std::string::npos)
            redis_.emplace(address_, gateway_timeout);
        const Follower::Heartbeat result = follower_.heartbeat(*redis_, clock_, view_->running);
        const bool can_write_again =
            !std::exchange(write_error_, result.write_error).empty() && write_error_.empty();
        if (result.changed_rules)
            read_rules();
        if (view_)
            keep_up(result.epoch, can_write_again);

        std::string problem = last_error_.text();
        if (!follower_.error().empty())
            problem = follower_.error();
        if (!write_error_.empty())
            problem = fmt::format("Redis refuses writes ({}), so this gateway counts alone",
                                  quote(write_error_));
        set_health({write_error_.empty(), problem});
    }

    void keep_up(const std::string& epoch, bool can_write_again) {
        const bool can_write = write_error_.empty();
        if ((!listener_.is_listening_in(epoch) || can_write_again) &&
            listener_.catch_up(*redis_, outbox(), *view_, epoch, can_write))
            next_heartbeat_ = {};
        listener_.tend(*redis_, *view_, can_write);
        if (can_write)
            last_error_.tolerate([&] { outbox().flush(*redis_); });
    }

    void hang_up(const std::string& reason) {
        listener_.hang_up();
        redis_.reset();
        has_events_ = false;
        next_heartbeat_ = Clock::now() + heartbeat_interval / 2;
        set_health({false, reason + "; this gateway keeps its rules and counts alone"});
    }

    void set_health(const FleetHealth& health) {
        if (health == health_)
            return;
        if (health.problem.empty())
            spdlog::info("fleet: in touch with Redis at {}", to_string(address_));
        else
            spdlog::error("fleet: {}", health.problem);
        health_ = health;
        if (view_)
            write_fleet_health(view_->running.engine, health_);
    }

    Directories directories_;
    FleetConfig config_;
    RedisAddress address_;
    Follower follower_;
    SharedCounts counts_;
    RedisClock clock_;

    std::optional<std::string> revision_;
    std::optional<FleetView> view_;
    std::optional<ChangedKeys> urgent_;
    std::optional<ChangedKeys> routine_;

    std::optional<NewBan> unshared_ban_;

    std::optional<Redis> redis_;
    LastError last_error_;
    Listener listener_{directories_, address_, counts_, clock_, last_error_};
    bool is_change_stuck_ = false;
    bool has_events_ = false;

    Clock::time_point next_watch_;
    Clock::time_point next_heartbeat_;
    FleetHealth health_;
    std::string write_error_;
};

} // namespace

FleetMember::FleetMember(const Directories& directories, FleetConfig config)
    : config_(std::move(config)), thread_([this, directories](const std::stop_token& stop) {
          Sync(directories, config_).run(stop);
      }) {}

} // namespace weir
