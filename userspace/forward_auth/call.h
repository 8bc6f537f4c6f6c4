// What a web server sends to ask about a request, and the request that this describes.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "config/network.h"
#include "http/head.h"

namespace weir::forward_auth {

struct ForwardedRequest {
    std::optional<std::uint16_t> port;
    std::optional<Network> client;
    std::string head; ///< As HTTP/1.1 spells it.
    bool is_early_data = false;
    /// A header that the caller should have set. The head then has a guess in its place.
    std::optional<std::string_view> missing_header;
};

ForwardedRequest request_described_by(const Head& call);

} // namespace weir::forward_auth
