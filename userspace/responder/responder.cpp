#include "responder/responder.h"

#include <exception>
#include <future>
#include <list>
#include <thread>
#include <utility>

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <spdlog/spdlog.h>

#include "config/network.h"
#include "datapath/sys/descriptor.h"
#include "http/accept.h"
#include "responder/occupancy.h"
#include "responder/session.h"

namespace weir {

namespace asio = boost::asio;
using Tcp = asio::ip::tcp;

class Responder::Server {
  public:
    Server(std::shared_ptr<const Engine> engine, std::shared_ptr<const Assets> assets)
        : assets_(std::move(assets)) {
        listen(Family::ipv4, asio::ip::address_v4::loopback());
        try {
            listen(Family::ipv6, asio::ip::address_v6::loopback());
        } catch (const boost::system::system_error& error) {
            spdlog::warn("the responder takes no IPv6 connections: {}", error.what());
        }
        occupancy_.use(std::move(engine));
        thread_ = std::thread([this] { serve(); });
    }

    ~Server() {
        events_.stop();
        thread_.join();
    }
    Server(const Server&) = delete;
    Server& operator=(const Server&) = delete;

    void follow(std::shared_ptr<const Engine> engine, std::shared_ptr<const Assets> assets) {
        std::packaged_task<void()> change([&] {
            assets_ = std::move(assets);
            occupancy_.use(std::move(engine));
        });
        auto done = change.get_future();
        asio::post(events_, [&] { change(); });
        done.get();
    }

  private:
    // On loopback and any port: sk_lookup steers to a listener wherever it is bound.
    void listen(Family family, const asio::ip::address& loopback) {
        Tcp::acceptor acceptor(events_, Tcp::endpoint(loopback, 0).protocol());
        const int one = 1;
        checked(setsockopt(acceptor.native_handle(), IPPROTO_IP, IP_FREEBIND, &one, sizeof(one)),
                "prepare the responder");
        // A spoofed SYN draws its SYN-ACK twice at most.
        checked(setsockopt(acceptor.native_handle(), IPPROTO_TCP, TCP_SYNCNT, &one, sizeof(one)),
                "prepare the responder");
        acceptor.bind({loopback, 0});
        acceptor.listen(Occupancy::slack);
        occupancy_.add_listener(family, acceptor.native_handle());
        keep_accepting(acceptors_.emplace_back(std::move(acceptor)),
                       {.take = [this](Tcp::socket socket) {
                           start_session(std::move(socket), assets_, occupancy_);
                       }});
    }

    void serve() {
        while (!events_.stopped()) {
            try {
                events_.run();
            } catch (const std::exception& error) {
                spdlog::error("responder: {}", error.what());
            }
        }
    }

    Occupancy occupancy_; // Before the events, whose pending sessions leave it when they go.
    asio::io_context events_{1};
    std::list<Tcp::acceptor> acceptors_;
    std::shared_ptr<const Assets> assets_;
    std::thread thread_;
};

Responder::Responder(std::shared_ptr<const Engine> engine, std::shared_ptr<const Assets> assets)
    : server_(std::make_unique<Server>(std::move(engine), std::move(assets))) {}

Responder::~Responder() = default;

void Responder::follow(std::shared_ptr<const Engine> engine, std::shared_ptr<const Assets> assets) {
    server_->follow(std::move(engine), std::move(assets));
}

} // namespace weir
