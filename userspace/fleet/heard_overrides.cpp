#include "fleet/heard_overrides.h"

#include <utility>

#include "config/text.h"

namespace weir {

bool HeardOverrides::hear(const std::string& text) {
    const auto words = split(text, ' ');
    return words.size() != 3 || std::exchange(by_network_[words[1]], text) != text;
}

bool HeardOverrides::has_doubled() const {
    constexpr std::size_t too_few_to_matter = 1000;
    return by_network_.size() > 2 * kept_ + too_few_to_matter;
}

void HeardOverrides::keep_only(const std::vector<std::string>& stored) {
    std::map<std::string, std::string> kept;
    for (const std::string& text : stored)
        if (const auto words = split(text, ' '); words.size() == 3)
            kept.insert(by_network_.extract(words[1]));
    by_network_ = std::move(kept);
    kept_ = by_network_.size();
}

} // namespace weir
