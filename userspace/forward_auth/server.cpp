#include "forward_auth/server.h"

#include <chrono>
#include <cstddef>
#include <exception>
#include <optional>
#include <thread>
#include <utility>

#include <boost/asio/basic_socket_acceptor.hpp>
#include <boost/asio/generic/stream_protocol.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <spdlog/spdlog.h>
#include <sys/resource.h>

#include "config/config.h"
#include "forward_auth/connection.h"
#include "forward_auth/evaluate.h"
#include "forward_auth/listener.h"
#include "forward_auth/warnings.h"
#include "http/accept.h"

namespace weir::forward_auth {
namespace {

namespace asio = boost::asio;
using Stream = asio::generic::stream_protocol;

/// A caller that has not finished a call in this time may be closed, for room or for an exit.
constexpr std::chrono::seconds time_to_call{1};

/// As many as the listener's queue holds, so that one `time_to_call` works it off.
std::size_t most_connections() {
    rlimit files{};
    checked(getrlimit(RLIMIT_NOFILE, &files), "read the limit on open files");
    return std::min<std::size_t>(SOMAXCONN, files.rlim_cur / 2);
}

} // namespace

class Server::Loop {
  public:
    Loop(const Descriptor& listener, std::vector<Network> callers,
         std::shared_ptr<const Running> running)
        : callers_(std::move(callers)), running_(std::move(running)) {
        // Asio wants a protocol, but uses it only to open sockets.
        acceptor_.assign(Stream(AF_UNSPEC, 0),
                         checked(fcntl(listener.get(), F_DUPFD_CLOEXEC, 0), "serve forward auth"));
        keep_accepting(acceptor_,
                       {.take = [this](Connection::Socket socket) { start(std::move(socket)); },
                        .make_room = [this] { return make_room(); },
                        .report =
                            [this](const boost::system::error_code& error) {
                                shared_.warnings.log(Trouble::accept_failed, "calls wait: {}",
                                                     error.message());
                            }});
        thread_ = std::thread([this] { serve(); });
    }

    ~Loop() {
        events_.stop();
        thread_.join();
    }
    Loop(const Loop&) = delete;
    Loop& operator=(const Loop&) = delete;

    void follow(std::shared_ptr<const Running> running) {
        asio::post(events_, [this, running = std::move(running)] { running_ = running; });
    }

    void admit(std::vector<Network> callers) {
        asio::post(events_, [this, callers = std::move(callers)] {
            callers_ = callers;
            for (const Caller& caller : connected_)
                if (const auto open = caller.connection.lock(); open && !admits(caller.address))
                    open->close();
        });
    }

  private:
    struct Caller {
        std::optional<Network> address;
        std::weak_ptr<Connection> connection;
    };

    void serve() {
        run_until(Connection::Clock::time_point::max());
        events_.restart();
        asio::post(events_, [this] { stop_accepting(); });
        run_until(Connection::Clock::now() + 2 * time_to_call);
    }

    void run_until(Connection::Clock::time_point end) {
        while (!events_.stopped() && Connection::Clock::now() < end) {
            try {
                events_.run_until(end);
            } catch (const std::exception& error) {
                spdlog::error("forward auth: {}", error.what());
            }
        }
    }

    void stop_accepting() {
        acceptor_.close();
        for (const Caller& caller : connected_)
            if (const auto open = caller.connection.lock())
                open->finish();
    }

    /// Closes the connection that has been unused for longest, if one must go and can.
    bool make_room() {
        if (connected_.size() >= most_connections_)
            std::erase_if(connected_, [](const Caller& each) { return each.connection.expired(); });
        if (connected_.size() < most_connections_)
            return true;
        const auto stalled = Connection::Clock::now() - time_to_call;
        std::shared_ptr<Connection> oldest;
        for (const Caller& caller : connected_) {
            const auto each = caller.connection.lock();
            if ((!oldest || each->last_active() < oldest->last_active()) &&
                ((each->last_active() < stalled && each->waits_for_caller()) ||
                 each->is_between_calls()))
                oldest = each;
        }
        if (oldest)
            oldest->close();
        return oldest != nullptr;
    }

    void close_largest() {
        std::shared_ptr<Connection> largest;
        for (const Caller& caller : connected_)
            if (auto each = caller.connection.lock();
                each && (!largest || each->bytes_held() > largest->bytes_held()))
                largest = std::move(each);
        if (largest)
            largest->close();
    }

    [[nodiscard]] bool admits(const std::optional<Network>& address) const {
        return callers_.empty() || (address && any_contains(callers_, *address));
    }

    void start(Connection::Socket socket) {
        const std::optional<Network> address = peer_of(socket.native_handle());
        if (!admits(address)) {
            if (address)
                shared_.warnings.log(Trouble::unknown_caller,
                                     "closed a connection from {}, which is not in `callers`",
                                     to_string(*address));
            return;
        }
        const auto connection = std::make_shared<Connection>(std::move(socket), shared_);
        connected_.push_back({address, connection});
        connection->read_call();
        if (!acceptor_.is_open())
            connection->finish();
    }

    const std::size_t most_connections_ = most_connections();
    std::vector<Network> callers_;
    std::shared_ptr<const Running> running_;
    Shared shared_{
        .evaluate =
            [this](const Head& call) { return evaluate(call, running_.get(), shared_.warnings); },
        .free_memory = [this] { close_largest(); },
        .warnings = {}};
    std::vector<Caller> connected_;
    asio::io_context events_{1};
    asio::basic_socket_acceptor<Stream> acceptor_{events_};
    std::thread thread_;
};

Server::Server(const Descriptor& listener, std::vector<Network> callers,
               std::shared_ptr<const Running> running)
    : loop_(std::make_unique<Loop>(listener, std::move(callers), std::move(running))) {}

Server::~Server() = default;

void Server::follow(std::shared_ptr<const Running> running) { loop_->follow(std::move(running)); }

void Server::admit(std::vector<Network> callers) { loop_->admit(std::move(callers)); }

} // namespace weir::forward_auth
