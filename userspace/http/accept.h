#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <utility>

#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>

namespace weir {

template <typename Acceptor> struct AcceptHooks {
    std::function<void(typename Acceptor::protocol_type::socket)> take;
    std::function<bool()> make_room = [] { return true; };
    std::function<void(const boost::system::error_code&)> report = [](const auto& /*error*/) {};
};

/// Until the acceptor is closed. It pauses while there is no room, and after an error: for want of
/// descriptors the connection stays queued, and it would spin.
template <typename Acceptor>
void keep_accepting(Acceptor& acceptor, const AcceptHooks<Acceptor>& hooks) {
    const auto again = [&acceptor, hooks] { keep_accepting(acceptor, hooks); };
    const auto pause = [&acceptor, again] {
        const auto timer = std::make_shared<boost::asio::steady_timer>(
            acceptor.get_executor(), std::chrono::milliseconds(5));
        timer->async_wait([again, timer](const boost::system::error_code& /*error*/) { again(); });
    };
    if (!acceptor.is_open())
        return;
    if (!hooks.make_room())
        return pause();
    acceptor.async_accept(
        [&acceptor, hooks, again, pause](const boost::system::error_code& error, auto socket) {
            if (!error) {
                // Queued first, so that it runs even if `take` throws.
                boost::asio::post(acceptor.get_executor(), again);
                hooks.take(std::move(socket));
            } else if (acceptor.is_open()) {
                pause();
                hooks.report(error);
            }
        });
}

} // namespace weir
