#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <string>

#include "model/messages.h"
#include "model/path.h"
#include "model/receive_queue.h"
#include "model/sender.h"
#include "model/site.h"
#include "model/timeline.h"

namespace weir::test {

/// Asks as fast as its limit allows, over a lossy path. It throws if it is refused, reset or
/// stalled.
class HonestClient {
  public:
    struct Plan {
        std::size_t requests = 0;
        std::size_t limit = 0;
        Duration window{};
    };

    HonestClient(Timeline& time, Site& site, std::string address, const Plan& plan);

    [[nodiscard]] bool has_finished() const { return answered_at_.size() == plan_.requests; }

  private:
    struct Socket {
        Packet to_server;
        Seq first = 0;
        ReceiveQueue queue{};
        std::optional<Sender> sender{}; ///< Once the handshake is done.
    };

    void connect();
    void send_syn(Socket& socket);
    void receive(const Packet& segment);
    void establish(Socket& socket, const Packet& syn_ack);
    void read(Socket& socket, Sender& sender, const Packet& segment);
    void transmit(const Socket& socket, Seq seq, std::uint8_t flags,
                  const std::string& payload = "");
    [[nodiscard]] bool echoes_lapse(const Socket& socket, const Packet& packet) const;
    [[nodiscard]] Duration wait_for_room(std::size_t requests) const;
    void begin_turn(Sender& sender);
    void top_up_pipeline(Sender& sender);
    /// Awaits the message's response, and returns what is to be sent now.
    std::string ask(const Message& message);
    void take_response_bytes(std::size_t bytes);
    void end_turn(Sender& sender);
    void expect_progress();
    [[noreturn]] void fail(const std::string& what) const;

    Timeline& time_;
    Site& site_;
    std::string address_;
    Plan plan_;
    Path path_;
    std::deque<Socket> sockets_; ///< The last is in use.
    std::deque<Duration> answered_at_;
    std::size_t asked_ = 0;
    std::size_t turn_end_ = 0; ///< The pipeline is topped up until this many have been asked.
    bool is_topping_up_ = false;
    std::string expected_;
    std::deque<std::size_t> bytes_due_; ///< Of each response in `expected_`.
    std::string withheld_body_;
    std::size_t final_bytes_ = 0; ///< What is still expected when the withheld body is due.
};

} // namespace weir::test
