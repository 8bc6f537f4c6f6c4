#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "model/receive_queue.h"
#include "model/sender.h"
#include "model/sequence.h"
#include "model/server_http.h"
#include "model/timeline.h"

namespace weir::test {

constexpr std::uint16_t no_era = 0;

struct Served {
    std::string client;
    std::uint16_t port = 0;
    Request request;
};

/// What the server's sockets share.
struct ServerHost {
    Timeline& time;
    std::function<void(const Packet&)> transmit;
    std::function<void(const Served&)> log{};
    /// The test moves it on when a rule begins. A connection enters an era by its SYN, or after
    /// nine turns of request and response in it, and what is sent after that bears its stamp.
    std::uint16_t era = 1;
    Duration era_began = -1s;
    Duration sent_at{}; ///< When the packet that is being received passed weir.

    [[nodiscard]] std::uint16_t era_of_packet() const { return sent_at > era_began ? era : no_era; }
};

/// An established connection, which takes and discards what Linux's tcp_input.c does.
/// It must outlive the timeline's run.
class ServerSocket {
  public:
    /// `first` is a packet from the client with the numbers at which both streams begin.
    ServerSocket(ServerHost& host, const Packet& first, std::uint16_t era);

    void receive(const Packet& segment);
    [[nodiscard]] bool is_gone() const { return gone_at_.has_value(); }
    [[nodiscard]] bool was_gone_before(Duration time) const { return gone_at_ && *gone_at_ < time; }

  private:
    bool validate(const Packet& segment);
    void take_data(const Packet& segment);
    void respond(const std::string& text, bool closes);
    void end_turn(std::uint16_t era, Duration began);
    void transmit(Seq seq, std::uint8_t flags, const std::string& payload = "");
    void acknowledge() { transmit(sender_.next(), ack); }
    void challenge();
    void destroy();

    ServerHost& host_;
    Packet to_client_;
    ReceiveQueue queue_;
    Sender sender_;
    HttpServer http_;
    Seq acknowledged_;
    std::optional<Seq> urgent_;
    std::uint16_t era_;
    std::uint16_t next_era_ = no_era;
    int turns_ = 0; ///< In the next era.
    Duration turn_ended_ = -1s;
    Duration response_delay_;
    Duration quiet_until_{};
    bool lingers_;
    std::optional<Duration> gone_at_;
};

} // namespace weir::test
