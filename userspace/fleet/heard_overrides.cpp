#include "fleet/heard_overrides.h"

#include "config/text.h"

namespace weir {
namespace {

struct Order {
    std::string network;
    std::uint64_t ends_ms = 0;
    std::uint64_t given_ms = 0;
};

/// Its network is empty if it is malformed.
Order order_in(const std::string& text) {
    const auto words = split(text, ' ');
    const auto ends_ms = words.size() == 4 ? parse_unsigned(words[2]) : std::nullopt;
    const auto given_ms = words.size() == 4 ? parse_unsigned(words[3]) : std::nullopt;
    return ends_ms && given_ms ? Order{words[1], *ends_ms, *given_ms} : Order();
}

} // namespace

void HeardOverrides::hear(const std::string& text) {
    if (const Order order = order_in(text); !order.network.empty())
        by_network_[order.network] = text;
}

bool HeardOverrides::hear_if_later(const std::string& text) {
    const Order order = order_in(text);
    const auto heard = by_network_.find(order.network);
    if (heard != by_network_.end() && order.given_ms <= order_in(heard->second).given_ms)
        return false;
    hear(text);
    return true;
}

std::vector<std::string> HeardOverrides::lost_from(const std::vector<std::string>& stored,
                                                   std::uint64_t now_ms) const {
    std::map<std::string, std::uint64_t> given_ms;
    for (const std::string& text : stored) {
        const Order order = order_in(text);
        given_ms[order.network] = order.given_ms;
    }
    std::vector<std::string> lost;
    for (const auto& [network, text] : by_network_) {
        const Order order = order_in(text);
        const auto held = given_ms.find(network);
        if (held == given_ms.end() ? order.ends_ms > now_ms : held->second < order.given_ms)
            lost.push_back(text);
    }
    return lost;
}

bool HeardOverrides::has_doubled() const {
    constexpr std::size_t too_few_to_matter = 1000;
    return by_network_.size() > 2 * kept_ + too_few_to_matter;
}

void HeardOverrides::keep_only(const std::vector<std::string>& stored) {
    std::map<std::string, std::string> kept;
    for (const std::string& text : stored)
        kept.insert(by_network_.extract(order_in(text).network));
    by_network_ = std::move(kept);
    kept_ = by_network_.size();
}

} // namespace weir
