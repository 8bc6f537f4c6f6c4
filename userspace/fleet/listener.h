#pragma once

#include "fleet/complaint.h"
#include "fleet/heard_overrides.h"
#include "fleet/news.h"
#include "fleet/shared_counts.h"

namespace weir {

/// Carries out on this gateway what the others announce: counts, bans, passes and resets.
class Listener {
  public:
    Listener(std::filesystem::path pins, SharedCounts& counts, const RedisClock& clock,
             Complaint& complaint);

    /// Connects, and takes in all that was missed. The epoch tells one life of Redis's data from
    /// the next. Returns as `take_news` does.
    bool catch_up(const RedisAddress& address, Redis& redis, const FleetView& view,
                  const std::string& epoch, bool can_write);
    [[nodiscard]] bool is_listening_in(const std::string& epoch) const {
        return news_ && epoch_ == epoch && !has_restored_news_;
    }
    void hang_up() { news_.reset(); }

    /// Readable when `take_news` will not wait. Negative when there is no connection.
    [[nodiscard]] int descriptor() const { return news_ ? news_->descriptor() : -1; }
    /// Returns whether a beat is due: the fleet's release or its stored bans may have changed.
    bool take_news(const FleetView& view);

    /// For every beat. Throws if the connection has gone silent.
    void tend(Redis& redis);

  private:
    void take_item(const FleetView& view, const NewsItem& item,
                   std::vector<std::string>& overrides);
    void take_overrides(const FleetView& view, const std::vector<std::string>& texts);

    std::filesystem::path pins_;
    SharedCounts& counts_;
    const RedisClock& clock_;
    Complaint& complaint_;

    NewsCursors cursors_{"0", "0"};
    std::optional<News> news_;
    std::string epoch_;
    bool has_restored_news_ = false;
    std::uint64_t resets_from_ms_ = 0;
    std::uint64_t caught_up_ms_ = 0;
    std::uint64_t last_reset_ms_ = 0;
    HeardOverrides heard_;
};

} // namespace weir
