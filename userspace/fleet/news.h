#pragma once

#include "fleet/redis.h"

namespace weir {

struct NewsItem {
    std::string kind;
    std::string sender;
    std::string text;
    std::uint64_t at_ms = 0; ///< By Redis's clock.
};

/// Reads the stream on which the fleet announces every change. Unlike a channel, a stream can be
/// caught up on, belongs to one database, and needs no permission of its own.
class News {
  public:
    /// Goes on after `cursor`, which it keeps up to date.
    News(const RedisAddress& address, std::chrono::milliseconds timeout, std::string& cursor);

    /// Readable when `take` will not wait.
    [[nodiscard]] int descriptor() const { return redis_.descriptor(); }
    std::vector<NewsItem> take();

    /// Throws if Redis should have answered by now, if only with nothing.
    void require_alive() const;

  private:
    void ask();

    Redis redis_;
    std::string& cursor_;
    std::chrono::steady_clock::time_point asked_;
};

} // namespace weir
