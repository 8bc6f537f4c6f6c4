/// What clients send.
#pragma once

#include <string>

#include "model/server_http.h"
#include "support/random.h"

namespace weir::test {

struct Message {
    Request request;
    std::string head{};
    std::string body{};
    bool expects_continue = false;
};

/// A request with no body, which fits in one segment.
std::string short_request(const std::string& path, const std::string& cookie);

/// A valid request. Its head may fill several segments, and its body reads like more requests.
Message any_message(Random& random, const std::string& cookie);
Message bodiless_message(Random& random, const std::string& cookie);

} // namespace weir::test
