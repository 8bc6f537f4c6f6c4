#pragma once

#include <chrono>
#include <cstdint>

namespace weir {

/// Tells whether another gateway reports under this one's name, as clones of one image do.
class Namesake {
  public:
    using Clock = std::chrono::steady_clock;

    /// This gateway's last report was found overwritten.
    void note_sign(Clock::time_point now) {
        signs_ = now < forgotten_at_ ? signs_ + 1 : 1;
        forgotten_at_ = now + std::chrono::seconds(5);
    }

    /// One or two signs may be a fail-over, or a write that an outage held up.
    [[nodiscard]] bool is_there(Clock::time_point now) const {
        return signs_ > 2 && now < forgotten_at_;
    }

  private:
    std::uint64_t signs_ = 0;
    Clock::time_point forgotten_at_;
};

} // namespace weir
