#include "model/server_socket.h"

namespace weir::test {
namespace {

constexpr Duration ack_delay = 40ms;
constexpr Duration challenge_interval = 500ms; // tcp_invalid_ratelimit
constexpr std::int32_t oldest_ack = 65535;

/// weir joins at the first response, and may let six doubtful turns go by. If a request is half
/// sent then, it takes two responses that weir cannot account for to show that it joined at the
/// wrong place.
constexpr int turns_to_join = 9;

} // namespace

ServerSocket::ServerSocket(ServerHost& host, const Packet& first, std::uint16_t era)
    : host_(host), to_client_(reversed(first)), queue_(first.seq),
      sender_(host.time, first.acked,
              [this](Seq seq, const std::string& payload, bool is_last) {
                  transmit(seq, is_last ? ack | fin : ack, payload);
              }),
      http_(
          [this](const Request& request) {
              host_.log({to_client_.destination, to_client_.port, request});
          },
          host.time.one_in(2)),
      acknowledged_(first.seq), era_(era),
      response_delay_(host.time.one_in(2) ? 0s : host.time.up_to(100ms)),
      lingers_(host.time.one_in(2)) {}

void ServerSocket::receive(const Packet& segment) {
    if (!validate(segment))
        return;
    sender_.take_ack(segment);
    if (has(segment, urg) && distance(segment.seq, queue_.next()) >= 0)
        urgent_ = segment.seq;
    if (segment.seq != end_of(segment))
        take_data(segment);
    if (sender_.has_finished() && queue_.has_ended())
        destroy();
}

bool ServerSocket::validate(const Packet& segment) {
    const bool is_in_window = distance(end_of(segment), acknowledged_) >= 0 &&
                              distance(segment.seq, queue_.next()) <= ReceiveQueue::window;
    if (has(segment, rst)) {
        if (segment.seq == queue_.next() ||
            (queue_.has_hole() && segment.seq == queue_.highest()) ||
            (queue_.has_ended() && segment.seq == queue_.next() - 1))
            destroy();
        else if (is_in_window)
            challenge();
        return false;
    }
    if (!is_in_window && !has(segment, syn) && segment.seq != end_of(segment)) {
        acknowledge();
        return false;
    }
    if (!is_in_window || has(segment, syn)) {
        challenge();
        return false;
    }
    if (!has(segment, ack) || distance(segment.acked, sender_.next()) > 0)
        return false;
    if (distance(segment.acked, sender_.unacknowledged()) >= -oldest_ack)
        return true;
    challenge();
    return false;
}

void ServerSocket::take_data(const Packet& segment) {
    if (queue_.has_ended())
        return acknowledge();
    if (sender_.is_closed() && !lingers_ && !segment.payload.empty()) {
        transmit(sender_.next(), rst | ack);
        return destroy();
    }
    const bool is_next = segment.seq == queue_.next() && !queue_.has_hole();
    // Which of two overlapping segments Linux keeps depends on how they lie.
    queue_.add(segment, host_.time.one_in(2), host_.sent_at > turn_ended_ ? era_ : no_era);
    const bool had_closed = http_.has_closed();
    std::string said;
    for (Seq seq = queue_.next(); const auto byte = queue_.take(); seq++)
        if (urgent_ != seq)
            said += http_.read(byte->value, byte->stamp);
    if (!is_next || host_.time.one_in(3))
        acknowledge();
    const bool closes = !had_closed && (http_.has_closed() || queue_.has_ended());
    if (!said.empty() || closes)
        respond(said, closes);
    host_.time.after(ack_delay, [this] {
        if (acknowledged_ != queue_.next())
            acknowledge();
    });
}

void ServerSocket::end_turn(std::uint16_t era, Duration began) {
    if (era <= era_ || era < next_era_ || began <= turn_ended_)
        return;
    turns_ = era == next_era_ ? turns_ + 1 : 1;
    next_era_ = era;
    turn_ended_ = host_.time.now();
    if (turns_ == turns_to_join)
        era_ = era;
}

void ServerSocket::respond(const std::string& text, bool closes) {
    host_.time.after(response_delay_,
                     [this, text, closes, era = host_.era_of_packet(), began = host_.sent_at] {
                         if (!text.empty() && !text.ends_with(interim_response))
                             end_turn(era, began);
                         sender_.write(text);
                         if (closes)
                             sender_.close();
                     });
}

void ServerSocket::transmit(Seq seq, std::uint8_t flags, const std::string& payload) {
    if (is_gone())
        return;
    Packet packet = to_client_;
    packet.seq = seq;
    packet.acked = acknowledged_ = queue_.next();
    packet.flags = flags;
    packet.payload = payload;
    host_.transmit(packet);
}

void ServerSocket::challenge() {
    if (host_.time.now() < quiet_until_)
        return;
    quiet_until_ = host_.time.now() + challenge_interval;
    acknowledge();
}

void ServerSocket::destroy() {
    gone_at_ = host_.time.now();
    sender_.stop();
}

} // namespace weir::test
