#include "responder/occupancy.h"

namespace weir {

void Occupancy::use(std::shared_ptr<const Engine> engine) {
    hand_over_ = HandOver(std::move(engine));
    for (const auto& [source, count] : by_source_)
        hand_over_->set_full(source, count >= most_per_source);
    set_open(total_ < most_in_all);
}

void Occupancy::set_open(bool is_open) const {
    for (const auto& [family, listener] : listeners_) {
        hand_over_->close(family);
        if (is_open)
            hand_over_->open(family, listener);
    }
}

bool Occupancy::enter(const Network& address) {
    if (total_ >= most_in_all + slack)
        return false;
    const Network source = HandOver::source_of(address);
    if (++by_source_[source] == most_per_source)
        hand_over_->set_full(source, true);
    if (++total_ == most_in_all)
        set_open(false);
    return true;
}

void Occupancy::leave(const Network& address) {
    const Network source = HandOver::source_of(address);
    const std::size_t left = --by_source_[source];
    if (left == 0)
        by_source_.erase(source);
    if (left == most_per_source - 1)
        hand_over_->set_full(source, false);
    if (total_-- == most_in_all)
        set_open(true);
}

} // namespace weir
