#include "service/metrics.h"

#include <cstddef>
#include <cstdint>
#include <exception>
#include <list>
#include <stdexcept>
#include <thread>
#include <utility>

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>
#include <optional>
#include <vector>

#include "http/accept.h"
#include "http/head_parser.h"

namespace weir {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using Tcp = asio::ip::tcp;
using Error = boost::system::error_code;
using Response = http::response<http::string_body>;

constexpr std::size_t most_connections = 64;
constexpr std::uint32_t most_head_bytes = 16 * 1024;

struct Scrape {
    explicit Scrape(Tcp::socket accepted) : socket(std::move(accepted)) {}

    Tcp::socket socket;
    boost::beast::flat_buffer buffer{most_head_bytes};
    HeadParser request{most_head_bytes};
    Response response;
};

Response response_of(http::status status, std::string body) {
    Response response;
    response.result(status);
    response.body() = std::move(body);
    response.set(http::field::content_type, "text/plain; version=0.0.4; charset=utf-8");
    response.keep_alive(false);
    response.prepare_payload();
    return response;
}

} // namespace

class MetricsServer::Listener {
  public:
    Listener(const Endpoint& endpoint, std::function<std::string()> render)
        : acceptor_(events_, {asio::ip::make_address(to_string(endpoint.address)), endpoint.port}),
          render_(std::move(render)) {
        keep_accepting(acceptor_, {.take = [this](Tcp::socket socket) {
                           read(std::make_shared<Scrape>(std::move(socket)));
                       }});
        thread_ = std::thread([this] { serve(); });
    }

    ~Listener() {
        events_.stop();
        thread_.join();
    }
    Listener(const Listener&) = delete;
    Listener& operator=(const Listener&) = delete;

  private:
    // All that have asked share one reading, so those that gave up cost the next one nothing.
    void serve() {
        while (events_.run_one() != 0) {
            events_.poll();
            std::optional<Response> metrics;
            for (const std::shared_ptr<Scrape>& scrape : std::exchange(asking_, {})) {
                const bool is_metrics = scrape->request.head().path() == "/metrics";
                if (is_metrics && !metrics)
                    metrics = read_metrics();
                scrape->response =
                    is_metrics && metrics
                        ? *metrics
                        : response_of(http::status::not_found, "The metrics are at /metrics.\n");
                if (scrape->request.head().method == "HEAD")
                    scrape->response.body().clear();
                http::async_write(scrape->socket, scrape->response,
                                  [scrape](const Error&, std::size_t) {});
            }
        }
    }

    // The oldest connection makes way, so idle ones can never shut a scraper out.
    void read(const std::shared_ptr<Scrape>& scrape) {
        scrapes_.remove_if([](const auto& each) { return each.expired(); });
        if (scrapes_.size() >= most_connections) {
            Error ignored;
            scrapes_.front().lock()->socket.close(ignored);
            scrapes_.pop_front();
        }
        scrapes_.push_back(scrape);
        http::async_read_header(scrape->socket, scrape->buffer, scrape->request,
                                [this, scrape](const Error& error, std::size_t) {
                                    if (!error)
                                        asking_.push_back(scrape);
                                });
    }

    [[nodiscard]] Response read_metrics() const {
        try {
            return response_of(http::status::ok, render_());
        } catch (const std::exception& error) {
            return response_of(http::status::service_unavailable, std::string(error.what()) + '\n');
        }
    }

    asio::io_context events_{1};
    Tcp::acceptor acceptor_;
    std::function<std::string()> render_;
    std::list<std::weak_ptr<Scrape>> scrapes_;
    std::vector<std::shared_ptr<Scrape>> asking_;
    std::thread thread_;
};

MetricsServer::MetricsServer(const Endpoint& endpoint, std::function<std::string()> render)
    : endpoint_(endpoint) {
    try {
        listener_ = std::make_unique<Listener>(endpoint, std::move(render));
    } catch (const boost::system::system_error& error) {
        throw std::runtime_error("cannot serve metrics on " + to_string(endpoint) + ": " +
                                 error.code().message() + "; choose another `listen`");
    }
}

MetricsServer::~MetricsServer() = default;

} // namespace weir
