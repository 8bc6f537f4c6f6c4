#include "model/site.h"

#include <stdexcept>
#include <utility>

#include <fmt/format.h>

#include "config/text.h"
#include "support/tc.h"

namespace weir::test {
namespace {

bool is_ipv6(const std::string& address) { return address.find(':') != std::string::npos; }

std::string flags_text(std::uint8_t flags) {
    std::string text;
    for (std::size_t bit = 0; bit < 6; bit++)
        if ((flags >> bit & 1) != 0)
            text += "FSRP.U"[bit];
    return text;
}

} // namespace

Site::Site(Timeline& time, Gateway& gateway, const Options& options)
    : time_(time), gateway_(gateway),
      options_(options), server_{time, [this](const Packet& packet) { leave(packet); }},
      listener_(server_, options.cookie_percent) {}

void Site::route(const std::string& address, std::function<void(const Packet&)> receive) {
    routes_[address] = std::move(receive);
}

void Site::arrive(const Packet& packet, bool is_damaged) {
    Bytes frame = frame_of(packet);
    if (is_damaged && !packet.fragment)
        frame[14 + (is_ipv6(packet.source) ? 40 : 20) + 16] ^= 1;
    trace(is_damaged ? "client, damaged" : "client", packet);
    set_clock();
    const std::uint32_t verdict = gateway_.send(frame);
    trace_outcomes(packet.source, packet.source_port);
    if (verdict == passed && gateway_.output() == frame)
        return pass_to_server(frame);
    interferences_++;
    if (verdict == dropped)
        return trace("  dropped", packet);
    take_rewritten(verdict);
}

void Site::take_rewritten(std::uint32_t verdict) {
    if (verdict == sent_back) {
        trace("  weir to client", read_tcp_frame(gateway_.output()));
        return deliver(read_tcp_frame(gateway_.output()));
    }
    if (verdict != passed)
        throw std::runtime_error(fmt::format("a packet got the verdict {}", verdict));
    const TcResult result = run_ingress(gateway_, gateway_.output());
    std::vector<Bytes> replies;
    replies.reserve(result.clones.size() + 1);
    for (const SentFrame& clone : result.clones)
        replies.push_back(clone.frame);
    if (result.verdict == tc_redirected)
        replies.push_back(result.frame);
    for (const Bytes& reply : replies) {
        trace("  weir to client", read_tcp_frame(reply));
        deliver(read_tcp_frame(reply));
    }
    if (result.verdict != tc_passed)
        return;
    const std::optional<Packet> segment = Reassembly().take(result.frame);
    if (!segment)
        throw std::runtime_error("weir made a packet that the server cannot read");
    trace("  weir to server", *segment);
    pass_to_server(result.frame);
}

void Site::pass_to_server(const Bytes& frame) {
    options_.to_server.carry(time_, [this, frame, sent_at = time_.now()] {
        server_.sent_at = sent_at;
        if (const std::optional<Packet> segment = reassembly_.take(frame))
            listener_.receive(*segment);
    });
}

void Site::leave(const Packet& packet) {
    // A known hole: a client that learns a lost SYN-ACK's number can open its connection unseen.
    if (!has(packet, syn) && time_.percent(options_.reply_loss))
        return trace("server, lost", packet);
    trace("server", packet);
    set_clock();
    const std::uint32_t verdict = gateway_.sandbox().leave(frame_of(packet));
    trace_outcomes(packet.destination, packet.port);
    if (verdict == passed)
        return deliver(packet);
    interferences_++;
    trace("  dropped", packet);
}

void Site::deliver(const Packet& packet) {
    if (const auto route = routes_.find(packet.destination); route != routes_.end())
        time_.after(0s, [route, packet] { route->second(packet); });
}

void Site::set_clock() {
    if (clock_ != time_.now())
        gateway_.wait(time_.now() - clock_);
    clock_ = time_.now();
}

void Site::trace(const std::string& line) const {
    if (options_.is_traced)
        fmt::print("{:10.6f} {}\n", std::chrono::duration<double>(time_.now()).count(), line);
}

void Site::trace_outcomes(const std::string& client, std::uint16_t port) {
    if (!options_.is_traced)
        return;
    for (const auto& [name, count] : gateway_.sandbox().counts(0).outcomes)
        if (std::exchange(outcomes_[std::string(name)], count) != count)
            trace(fmt::format("{}#{}   counted as {}", client, port, name));
}

void Site::trace(const char* what, const Packet& packet) const {
    if (!options_.is_traced)
        return;
    const bool is_reply = packet.source_port == 80;
    trace(fmt::format("{}#{} {:16} [{}] seq {} ack {} length {}{} {}",
                      is_reply ? packet.destination : packet.source,
                      is_reply ? packet.port : packet.source_port, what, flags_text(packet.flags),
                      packet.seq, packet.acked, packet.payload.size(),
                      packet.fragment ? fmt::format(" fragment {}+{}", packet.fragment->offset,
                                                    packet.fragment->bytes)
                                      : "",
                      escaped(packet.payload.substr(0, 120))));
}

Packet packet_from(const std::string& address, std::uint16_t port) {
    return {.source = address,
            .destination = is_ipv6(address) ? "2001:db8:ffff::1" : "198.51.100.1",
            .protocol = tcp,
            .source_port = port,
            .port = 80};
}

std::string client_address(std::uint32_t n) {
    return n % 4 == 3 ? fmt::format("2001:db8:1:{:x}::1", n) : nth_address(n);
}

} // namespace weir::test
