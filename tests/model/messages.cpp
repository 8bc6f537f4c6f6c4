#include "model/messages.h"

#include <cstddef>

#include <fmt/format.h>

namespace weir::test {
namespace {

std::string lookalike(Random& random, const std::string& cookie) {
    const std::size_t bytes = 1 + random.below(random.one_in(4) ? 8000 : 200);
    std::string text;
    while (text.size() < bytes)
        text += random.one_in(4) ? "POST / HTTP/1.1\r\nContent-Length: 900\r\n\r\n"
                                 : short_request("/login", cookie);
    return random.one_in(2) ? text : text.substr(0, bytes);
}

std::string chunks(Random& random, const std::string& cookie) {
    std::string body;
    for (std::size_t left = random.below(4); left > 0; left--) {
        const std::string chunk = lookalike(random, cookie);
        body += fmt::format("{:x}{}\r\n{}\r\n", chunk.size(), random.pick({"", ";a=b"}), chunk);
    }
    return body + random.pick({"0\r\n\r\n", "0\r\nDigest: 1\r\n\r\n"});
}

Message message_with(const std::string& method, Random& random, const std::string& cookie) {
    Message message{{method, random.pick({"/login", "/login", "/", "/feed", "/large"}), cookie}};
    const std::string padding(random.one_in(3) ? random.below(6000) : 1, 'p');
    message.head = fmt::format("{} {} HTTP/1.1\r\nHost: a.test\r\nCookie: pad={}; sid={}\r\n",
                               message.request.method, message.request.path, padding, cookie);
    if (message.request.method == "POST") {
        const bool is_chunked = random.one_in(2);
        message.body = is_chunked ? chunks(random, cookie) : lookalike(random, cookie);
        message.head += is_chunked ? "Transfer-Encoding: chunked\r\n"
                                   : fmt::format("Content-Length: {}\r\n", message.body.size());
        message.expects_continue = random.one_in(3);
        message.head += message.expects_continue ? "Expect: 100-continue\r\n" : "";
    }
    message.head += "\r\n";
    return message;
}

} // namespace

std::string short_request(const std::string& path, const std::string& cookie) {
    return fmt::format("GET {} HTTP/1.1\r\nCookie: sid={}\r\n\r\n", path, cookie);
}

Message any_message(Random& random, const std::string& cookie) {
    return message_with(random.pick({"GET", "GET", "HEAD", "POST", "POST"}), random, cookie);
}

Message bodiless_message(Random& random, const std::string& cookie) {
    return message_with(random.pick({"GET", "GET", "HEAD"}), random, cookie);
}

} // namespace weir::test
