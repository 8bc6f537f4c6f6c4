#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include <boost/asio/generic/stream_protocol.hpp>
#include <boost/beast/core/flat_buffer.hpp>

#include "datapath/engine/report.h"
#include "forward_auth/call.h"
#include "forward_auth/warnings.h"
#include "http/head_parser.h"

namespace weir::forward_auth {

/// What the connections of one server have in common.
struct Shared {
    std::function<std::optional<Refusal>(const Head&)> evaluate;
    std::function<void()> free_memory; ///< Called when they hold too much.
    Warnings warnings;
    std::uint64_t refusals = 0;
    std::size_t bytes_held = 0;
};

/// Answers one caller's calls, in turn. It lives for as long as it reads or writes.
class Connection : public std::enable_shared_from_this<Connection> {
  public:
    using Socket = boost::asio::generic::stream_protocol::socket;

    using Clock = std::chrono::steady_clock;

    Connection(Socket socket, Shared& shared);
    ~Connection() { hold(0); }
    Connection(const Connection&) = delete;
    Connection& operator=(const Connection&) = delete;

    void read_call();

    /// Whether closing it now would fail no request. Callers repeat a call if a connection that
    /// they have used before closes, but not if a new one does.
    [[nodiscard]] bool is_between_calls() const;
    /// To send more, or to take an answer.
    [[nodiscard]] bool waits_for_caller() const;
    /// For a call that has not ended.
    [[nodiscard]] std::size_t bytes_held() const { return bytes_held_; }
    [[nodiscard]] Clock::time_point last_active() const { return last_active_; }

    /// Closes as soon as that fails no request.
    void finish();
    void close();

  private:
    void parse();
    void hold(std::size_t bytes);
    void answer(const boost::system::error_code& error);
    void send(std::string response, bool keeps_open);
    void discard_input();

    Socket socket_;
    Shared& shared_;
    boost::beast::flat_buffer input_;
    std::optional<HeadParser> parser_;
    std::string output_;
    Clock::time_point last_active_ = Clock::now();
    std::size_t bytes_held_ = 0;
    bool has_answered_ = false;
    bool is_sending_ = false;
    bool is_finishing_ = false;
};

} // namespace weir::forward_auth
