#include "forward_auth/connection.h"

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <utility>

#include <boost/asio/write.hpp>
#include <boost/beast/http/error.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/status.hpp>
#include <fmt/format.h>

namespace weir::forward_auth {
namespace {

namespace http = boost::beast::http;
using Error = boost::system::error_code;

constexpr std::size_t usual_input_bytes = 8192;
/// Caddy and Traefik accept a head of 1 MiB, and a call may hold its target twice, escaped.
constexpr std::uint32_t most_head_bytes = 4 << 20;
constexpr std::size_t most_bytes_held = 64 << 20;

/// Caddy then closes its client's connection, so that none is good for refusals without end.
constexpr std::uint64_t refusals_per_close = 256;

std::string response_to(const std::optional<Refusal>& refusal, std::uint64_t& refusals) {
    if (!refusal)
        return "HTTP/1.1 204 No Content\r\nCache-Control: no-store\r\n";
    if (refusal->status == 425)
        return "HTTP/1.1 425 Too Early\r\nCache-Control: no-store\r\nContent-Length: 0\r\n";
    return fmt::format(
        "HTTP/1.1 {} {}\r\nRetry-After: {}\r\nCache-Control: no-store\r\nContent-Length: 0\r\n"
        "{}",
        refusal->status,
        std::string_view(http::obsolete_reason(http::int_to_status(refusal->status))),
        refusal->retry_after.count(),
        ++refusals % refusals_per_close == 0 ? "Weir-Connection: close\r\n" : "");
}

} // namespace

Connection::Connection(Socket socket, Shared& shared)
    : socket_(std::move(socket)), shared_(shared) {}

void Connection::read_call() {
    if (input_.capacity() > usual_input_bytes)
        input_.shrink_to_fit();
    parser_.emplace(most_head_bytes);
    parse();
}

void Connection::parse() {
    if (!socket_.is_open())
        return;
    Error error = http::error::need_more;
    if (parser_ && input_.size() > 0)
        input_.consume(parser_->put(input_.data(), error));
    if (error != http::error::need_more)
        return answer(error);
    const auto room = input_.prepare(usual_input_bytes);
    socket_.async_read_some(room,
                            [self = shared_from_this()](const Error& failure, std::size_t bytes) {
                                self->input_.commit(bytes);
                                if (!failure)
                                    self->parse();
                            });
    hold(input_.capacity() + (parser_ ? parser_->bytes_held() : 0));
    if (shared_.bytes_held > most_bytes_held)
        shared_.free_memory();
}

void Connection::hold(std::size_t bytes) {
    shared_.bytes_held += bytes - std::exchange(bytes_held_, bytes);
}

void Connection::answer(const Error& error) {
    // A call that was read just before the close will be repeated, and must not count twice.
    if (!socket_.is_open())
        return;
    if (!error && parser_) {
        const Head& call = parser_->head();
        // A body may be announced and never sent, so nothing after one can be taken for a call.
        send(response_to(shared_.evaluate(call), shared_.refusals),
             parser_->keep_alive() && !call.has_body && !is_finishing_);
    } else {
        // If this passed, a client could escape every rule by one byte that its server lets by.
        shared_.warnings.log(Trouble::malformed, "refused a call that is not valid HTTP/1: {}",
                             error.message());
        send("HTTP/1.1 400 Bad Request\r\nContent-Length: 0\r\n", false);
    }
}

void Connection::send(std::string response, bool keeps_open) {
    last_active_ = Clock::now();
    has_answered_ = is_sending_ = true;
    output_ = std::move(response) + (keeps_open ? "\r\n" : "Connection: close\r\n\r\n");
    boost::asio::async_write(socket_, boost::asio::buffer(output_),
                             [self = shared_from_this(), keeps_open](Error error, std::size_t) {
                                 self->is_sending_ = false;
                                 if (error)
                                     return;
                                 if (keeps_open && !self->is_finishing_) {
                                     self->read_call();
                                     return;
                                 }
                                 self->socket_.shutdown(Socket::shutdown_send, error);
                                 self->discard_input();
                             });
}

// Closing on unread bytes would reset the connection, and the caller could lose its answer.
void Connection::discard_input() {
    input_ = {};
    parser_.reset();
    hold(0);
    socket_.async_read_some(input_.prepare(usual_input_bytes),
                            [self = shared_from_this()](const Error& error, std::size_t) {
                                if (!error)
                                    self->discard_input();
                            });
}

bool Connection::waits_for_caller() const {
    Error ignored;
    return is_sending_ || socket_.available(ignored) == 0;
}

bool Connection::is_between_calls() const {
    return has_answered_ && parser_ && !parser_->got_some() && waits_for_caller();
}

void Connection::finish() {
    is_finishing_ = true;
    if (is_between_calls())
        close();
}

void Connection::close() {
    Error ignored;
    socket_.close(ignored);
    hold(0);
}

} // namespace weir::forward_auth
