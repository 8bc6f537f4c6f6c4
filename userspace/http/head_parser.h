#pragma once

#include <cstddef>
#include <cstdint>

#include <boost/beast/http/basic_parser.hpp>
#include <boost/beast/http/error.hpp>

#include "http/head.h"

namespace weir {

/// Reads the head of one request. Beast's own request parser throws on a header of 64 KiB, and its
/// limit leaves out the lines that it has already stored.
class HeadParser final : public boost::beast::http::basic_parser<true> {
  public:
    explicit HeadParser(std::uint32_t most_bytes) : most_(most_bytes) {
        header_limit(most_bytes);
        body_limit(boost::none);
    }

    [[nodiscard]] const Head& head() const { return head_; }
    [[nodiscard]] std::size_t bytes_held() const { return head_.target.size() + held_; }

  private:
    using Text = boost::beast::string_view;
    using Error = boost::beast::error_code;

    void on_request_impl(boost::beast::http::verb /*verb*/, Text method, Text target,
                         int /*version*/, Error& /*error*/) override {
        head_.method = method;
        head_.target = target;
    }
    void on_field_impl(boost::beast::http::field /*field*/, Text name, Text value,
                       Error& error) override {
        const std::size_t bytes = sizeof(Header) + name.size() + value.size();
        if (held_ + bytes > most_) {
            error = boost::beast::http::error::header_limit;
            return;
        }
        held_ += bytes;
        head_.headers.push_back({name, value});
    }
    void on_header_impl(Error& /*error*/) override {
        head_.has_body = chunked() || content_length().value_or(0) > 0;
    }

    // Beast requires these, but a request is not a response and its body is never parsed.
    void on_response_impl(int, Text, int, Error&) override {}
    void on_body_init_impl(const boost::optional<std::uint64_t>&, Error&) override {}
    std::size_t on_body_impl(Text, Error&) override { return 0; }
    void on_chunk_header_impl(std::uint64_t, Text, Error&) override {}
    std::size_t on_chunk_body_impl(std::uint64_t, Text, Error&) override { return 0; }
    void on_finish_impl(Error&) override {}

    Head head_;
    std::size_t most_;
    std::size_t held_ = 0; ///< In headers.
};

} // namespace weir
