#include "model/honest_client.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include <fmt/format.h>

namespace weir::test {
namespace {

constexpr Duration patience = 30s;

} // namespace

HonestClient::HonestClient(Timeline& time, Site& site, std::string address, const Plan& plan)
    : time_(time), site_(site), address_(std::move(address)), plan_(plan),
      path_(lossy_path(time, 1ms + time.up_to(40ms))) {
    site.route(address_, [this](const Packet& segment) {
        path_.carry(time_, [this, segment] { receive(segment); });
    });
    connect();
    expect_progress();
}

void HonestClient::connect() {
    const auto port = static_cast<std::uint16_t>(first_port + sockets_.size());
    sockets_.push_back({packet_from(address_, port), initial_seq(time_)});
    send_syn(sockets_.back());
}

void HonestClient::send_syn(Socket& socket) {
    if (socket.sender)
        return;
    transmit(socket, socket.first - 1, syn);
    time_.after(1s, [this, &socket] { send_syn(socket); });
}

void HonestClient::receive(const Packet& segment) {
    Socket& socket = sockets_.at(segment.port - first_port);
    if (!socket.sender) {
        if (segment.flags == (syn | ack))
            establish(socket, segment);
        return;
    }
    Sender& sender = *socket.sender;
    if (has(segment, rst)) {
        if (segment.seq != socket.queue.next())
            return;
        if (!sender.is_closed())
            fail("was reset");
        return sender.stop();
    }
    if (has(segment, syn))
        return transmit(socket, sender.next(), ack);
    sender.take_ack(segment);
    if (segment.seq != end_of(segment))
        read(socket, sender, segment);
}

void HonestClient::establish(Socket& socket, const Packet& syn_ack) {
    socket.queue = ReceiveQueue(syn_ack.seq + 1);
    Sender& sender = socket.sender.emplace(
        time_, socket.first, [this, &socket](Seq seq, const std::string& payload, bool is_last) {
            transmit(socket, seq, is_last ? ack | fin : ack, payload);
        });
    transmit(socket, socket.first, ack);
    begin_turn(sender);
}

void HonestClient::read(Socket& socket, Sender& sender, const Packet& segment) {
    socket.queue.add(segment);
    std::string text;
    while (const auto byte = socket.queue.take())
        text += byte->value;
    transmit(socket, sender.next(), ack);
    if (text.empty() || sender.is_closed())
        return;
    if (!expected_.starts_with(text))
        fail("was told " + text.substr(0, text.find('\r')));
    take_response_bytes(text.size());
    if (!withheld_body_.empty() && expected_.size() == final_bytes_)
        sender.write(std::exchange(withheld_body_, ""));
    if (asked_ < turn_end_)
        top_up_pipeline(sender);
    else if (expected_.empty())
        end_turn(sender);
}

void HonestClient::transmit(const Socket& socket, Seq seq, std::uint8_t flags,
                            const std::string& payload) {
    Packet packet = socket.to_server;
    packet.seq = seq;
    packet.acked = socket.queue.next();
    packet.flags = flags;
    packet.payload = payload;
    // A server that sent a cookie has no second SYN-ACK to send, and resets what overtakes this.
    const bool must_arrive = site_.sends_cookies() && seq == socket.first && payload.empty();
    (must_arrive ? Path{path_.delay} : path_).carry(time_, [this, &socket, packet] {
        if (!echoes_lapse(socket, packet))
            site_.arrive(packet);
    });
}

// A known hole: weir cannot tell a stray copy of what passed under no rule from a new request.
bool HonestClient::echoes_lapse(const Socket& socket, const Packet& packet) const {
    return !packet.payload.empty() && time_.now() < site_.server().era_began + 1s &&
           distance(socket.sender->unacknowledged(), end_of(packet)) >= 0;
}

// A request was charged before it was answered, so a window later it is out of the count.
Duration HonestClient::wait_for_room(std::size_t requests) const {
    const std::size_t total = asked_ + requests;
    const Duration allowed =
        total > plan_.limit ? answered_at_.at(total - plan_.limit - 1) + plan_.window : 0s;
    return std::max(allowed - time_.now(), Duration{});
}

void HonestClient::begin_turn(Sender& sender) {
    const std::size_t left = plan_.requests - asked_;
    if (plan_.limit > 2 && time_.one_in(6)) {
        turn_end_ = asked_ + 1 + time_.below(left);
        return top_up_pipeline(sender);
    }
    const std::size_t requests = plan_.limit > 1 && left > 1 && time_.one_in(6) ? 2 : 1;
    time_.after(wait_for_room(requests), [this, &sender, requests] {
        std::string text;
        for (std::size_t each = 0; each < requests && withheld_body_.empty(); each++)
            text += ask(any_message(time_, address_));
        sender.write(text);
    });
}

// As a package manager does: the next request goes out while earlier ones await their responses.
void HonestClient::top_up_pipeline(Sender& sender) {
    if (is_topping_up_ || asked_ >= turn_end_ || bytes_due_.size() == plan_.limit)
        return;
    is_topping_up_ = true;
    time_.after(wait_for_room(1) + time_.up_to(30ms), [this, &sender] {
        is_topping_up_ = false;
        sender.write(ask(bodiless_message(time_, address_)));
        top_up_pipeline(sender);
    });
}

std::string HonestClient::ask(const Message& message) {
    const std::string response = response_to(message.request);
    const std::string interim = message.expects_continue ? interim_response : "";
    asked_++;
    expected_ += interim + response;
    bytes_due_.push_back(interim.size() + response.size());
    final_bytes_ = response.size();
    if (!message.expects_continue)
        return message.head + message.body;
    withheld_body_ = message.body;
    return message.head;
}

void HonestClient::take_response_bytes(std::size_t bytes) {
    expected_.erase(0, bytes);
    while (!bytes_due_.empty() && bytes >= bytes_due_.front()) {
        bytes -= bytes_due_.front();
        bytes_due_.pop_front();
        answered_at_.push_back(time_.now());
        expect_progress();
    }
    if (!bytes_due_.empty())
        bytes_due_.front() -= bytes;
}

void HonestClient::end_turn(Sender& sender) {
    if (!has_finished() && !time_.one_in(3))
        return begin_turn(sender);
    sender.close();
    if (!has_finished())
        connect();
}

void HonestClient::expect_progress() {
    time_.after(patience, [this, answered = answered_at_.size()] {
        if (!has_finished() && answered == answered_at_.size())
            fail("stalled");
    });
}

void HonestClient::fail(const std::string& what) const {
    throw std::runtime_error(
        fmt::format("{}#{} {}", address_, sockets_.back().to_server.source_port, what));
}

} // namespace weir::test
