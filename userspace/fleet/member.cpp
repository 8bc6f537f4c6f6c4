#include "fleet/member.h"

#include <algorithm>

#include <poll.h>
#include <spdlog/spdlog.h>

#include "config/text.h"
#include "datapath/changed_keys.h"
#include "datapath/health.h"
#include "fleet/follower.h"
#include "fleet/news.h"
#include "fleet/orders.h"

namespace weir {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr auto redis_timeout = 1s;
constexpr auto beat_interval = 1s;
constexpr auto watch_interval = 250ms;
constexpr auto complaint_life = 1min;
// Busy gateways gather this long between rounds, which bounds their calls to Redis.
constexpr auto round_interval = 4ms;
constexpr std::size_t urgent_per_round = 256;
constexpr std::size_t routine_per_round = 20;

class Sync {
  public:
    Sync(const Directories& directories, const FleetConfig& config)
        : directories_(directories), address_(parse_redis_url(config.redis)),
          follower_(directories, config.node) {}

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
        if (Clock::now() >= next_watch_)
            read_rules();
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
        if (!redis_ && Clock::now() < next_beat_)
            return;
        if (!redis_)
            connect();
        if (news_is_in_)
            take_news();
        if (Clock::now() >= next_beat_)
            beat();
        if (view_ && write_error_.empty())
            tolerating_bad_data([&] { counts_.publish(*redis_, clock_, *view_); });
    }

    void wait_for_work() {
        std::array<pollfd, 3> sources{{{news_ ? news_->descriptor() : -1, POLLIN, 0},
                                       {view_ ? urgent_->descriptor() : -1, POLLIN, 0},
                                       {view_ ? routine_->descriptor() : -1, POLLIN, 0}}};
        const bool has_more = redis_ && write_error_.empty() && counts_.has_unpublished();
        poll(sources.data(), sources.size(),
             has_more ? 0 : static_cast<int>(watch_interval.count()));
        news_is_in_ = sources[0].revents != 0;
    }

    void read_rules() {
        next_watch_ = Clock::now() + watch_interval;
        const Pins pins(directories_.pins, Pins::Access::read);
        if (pins.revision() == revision_)
            return;
        revision_ = pins.revision();
        view_.reset();
        if (auto running = pins.find_running()) {
            urgent_.emplace(running->engine.map("urgent_keys"));
            routine_.emplace(running->engine.map("routine_keys"));
            view_.emplace(std::move(*running));
            write_fleet_health(view_->running.engine, health_);
        }
    }

    void connect() {
        redis_.emplace(address_, redis_timeout);
        epoch_.reset();
        next_beat_ = {};
    }

    void beat() {
        next_beat_ = Clock::now() + beat_interval;
        const Follower::Beat beat = follower_.beat(*redis_, clock_, view_->running);
        const bool can_write_again =
            !std::exchange(write_error_, beat.write_error).empty() && write_error_.empty();
        if (beat.changed_rules)
            read_rules();
        if (view_ && (epoch_ != beat.epoch || can_write_again))
            catch_up(beat.epoch);
        if (news_)
            news_->require_alive();

        std::string problem = Clock::now() < complaint_ends_ ? complaint_ : "";
        if (!follower_.error().empty())
            problem = follower_.error();
        if (!write_error_.empty())
            problem = fmt::format("Redis refuses writes ({}), so this gateway counts alone",
                                  quote(write_error_));
        set_health({write_error_.empty(), problem});
    }

    void catch_up(const std::string& epoch) {
        if (!last_epoch_.empty() && last_epoch_ != epoch)
            cursors_ = {"0", "0"};
        epoch_ = last_epoch_ = epoch;
        caught_up_ms_ = now_in_redis_ms();
        if (joined_ms_ == 0)
            joined_ms_ = caught_up_ms_;
        news_.emplace(address_, redis_timeout, cursors_);
        // First, or totals that were reset meanwhile would be published again.
        news_is_in_ = false;
        take_news();
        counts_.publish_all_again();
        const std::vector<std::string> stored = stored_overrides(*redis_);
        take_overrides(stored);
        last_overrides_.clear();
        for (const std::string& text : stored)
            is_new_override(text);
    }

    void take_news() {
        std::vector<std::string> overrides;
        for (const NewsItem& item : news_->take()) {
            const bool is_own =
                item.sender == counts_.sender() ||
                (item.kind != "counts" && item.sender == gateway_identity(view_->running.engine));
            if (!is_own)
                tolerating_bad_data([&] { take_item(item, overrides); });
            else if (item.kind == "override")
                is_new_override(item.text);
            if (item.kind == "reset")
                last_reset_ms_ = item.at_ms;
        }
        take_overrides(std::move(overrides));
    }

    // Of old news, catching up has read the present state, except for the resets that were missed.
    void take_item(const NewsItem& item, std::vector<std::string>& overrides) {
        const bool is_old = item.at_ms + 1 < caught_up_ms_;
        if (item.kind == "counts" && (is_old || item.at_ms <= last_reset_ms_)) {
            counts_.ask_about(*view_, item.text);
        } else if (item.kind == "counts") {
            SharedCounts::take_totals(clock_, *view_, item.text);
        } else if (item.kind == "target") {
            next_beat_ = {};
        } else if (item.kind == "override") {
            if (!is_old)
                overrides.push_back(item.text);
        } else if (item.kind != "reset") {
            throw MalformedData("news of the kind " + quote(item.kind));
        } else if (item.at_ms >= joined_ms_) {
            const Pins lock(directories_.pins, Pins::Access::change);
            take_reset(*view_, item.text);
        }
    }

    // One that was seen before must not undo what the operator did here while Redis was away.
    bool is_new_override(const std::string& text) {
        const auto words = split(text, ' ');
        return words.size() != 3 || std::exchange(last_overrides_[words[1]], text) != text;
    }

    void take_overrides(std::vector<std::string> texts) {
        std::erase_if(texts, [&](const std::string& text) { return !is_new_override(text); });
        if (texts.empty())
            return;
        const Pins lock(directories_.pins, Pins::Access::change);
        const Duration now = kernel_time(view_->running.engine);
        std::vector<Override> changes;
        for (const std::string& text : texts)
            tolerating_bad_data([&] { changes.push_back(parse_override(text, clock_, now)); });
        write_overrides(view_->running.engine, changes);
    }

    template <typename Step> void tolerating_bad_data(Step step) {
        try {
            step();
        } catch (const MalformedData& error) {
            if (Clock::now() < complaint_ends_)
                return;
            complaint_ = error.what();
            complaint_ends_ = Clock::now() + complaint_life;
        }
    }

    void hang_up(const std::string& reason) {
        news_.reset();
        redis_.reset();
        news_is_in_ = false;
        next_beat_ = Clock::now() + beat_interval / 2;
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

    [[nodiscard]] std::uint64_t now_in_redis_ms() const {
        return clock_.to_redis_ms(
            static_cast<std::uint64_t>(kernel_time(view_->running.engine).count()));
    }

    Directories directories_;
    RedisAddress address_;
    Follower follower_;
    SharedCounts counts_;
    RedisClock clock_;

    std::optional<std::uint64_t> revision_;
    std::optional<FleetView> view_;
    std::optional<ChangedKeys> urgent_;
    std::optional<ChangedKeys> routine_;

    std::optional<Redis> redis_;
    NewsCursors cursors_{"0", "0"};
    std::optional<News> news_;
    bool news_is_in_ = false;
    std::optional<std::string> epoch_; ///< That this connection has caught up with.
    std::string last_epoch_;
    std::uint64_t joined_ms_ = 0;
    std::uint64_t caught_up_ms_ = 0;
    std::uint64_t last_reset_ms_ = 0;
    std::map<std::string, std::string> last_overrides_; ///< By network.

    Clock::time_point next_watch_;
    Clock::time_point next_beat_;
    FleetHealth health_;
    std::string write_error_;
    std::string complaint_;
    Clock::time_point complaint_ends_;
};

} // namespace

FleetMember::FleetMember(const Directories& directories, FleetConfig config)
    : config_(std::move(config)), thread_([this, directories](const std::stop_token& stop) {
          Sync(directories, config_).run(stop);
      }) {}

} // namespace weir
