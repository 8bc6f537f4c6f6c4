#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <string>

#include "model/listener.h"
#include "model/path.h"
#include "model/reassembly.h"
#include "model/server_socket.h"
#include "model/timeline.h"
#include "support/gateway.h"

namespace weir::test {

/// A server behind the shipped programs.
class Site {
  public:
    struct Options {
        Path to_server{};           ///< From weir.
        std::size_t reply_loss = 0; ///< On the way to weir, in percent.
        std::size_t cookie_percent = 0;
        bool is_traced = false;
    };

    Site(Timeline& time, Gateway& gateway, const Options& options);

    /// Gives `receive` what leaves the site for that address.
    void route(const std::string& address, std::function<void(const Packet&)> receive);
    /// A damaged packet has a wrong checksum, which weir does not look at.
    void arrive(const Packet& packet, bool is_damaged = false);
    void trace(const std::string& line) const;

    [[nodiscard]] bool sends_cookies() const { return options_.cookie_percent != 0; }
    [[nodiscard]] bool loses_replies() const { return options_.reply_loss != 0; }
    ServerHost& server() { return server_; }
    /// Packets that weir dropped or changed, either way.
    [[nodiscard]] std::size_t interferences() const { return interferences_; }

  private:
    void pass_to_server(const Bytes& frame);
    void take_rewritten(std::uint32_t verdict);
    void leave(const Packet& packet);
    void deliver(const Packet& packet);
    void trace(const char* what, const Packet& packet) const;
    void set_clock();
    void trace_outcomes(const std::string& client, std::uint16_t port);

    Timeline& time_;
    Gateway& gateway_;
    Options options_;
    ServerHost server_;
    Listener listener_;
    Reassembly reassembly_;
    std::map<std::string, std::function<void(const Packet&)>> routes_;
    Duration clock_{};
    std::map<std::string, std::uint64_t> outcomes_; ///< As last traced.
    std::size_t interferences_ = 0;
};

/// A client numbers its connections from here.
constexpr std::uint16_t first_port = 2000;

/// The template of a client's packets to the site.
Packet packet_from(const std::string& address, std::uint16_t port);

/// The nth of many clients, of either family.
std::string client_address(std::uint32_t n);

} // namespace weir::test
