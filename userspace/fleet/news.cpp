#include "fleet/news.h"

#include <algorithm>

#include "config/text.h"

namespace weir {

namespace {
constexpr std::array<const char*, 2> streams{"weir:news", "weir:orders"};
} // namespace

News::News(const RedisAddress& address, std::chrono::milliseconds timeout, NewsCursors& cursors)
    : redis_(address, timeout), cursors_(cursors) {
    ask({"XREAD"});
}

void News::ask(Words command) {
    command.insert(command.end(), {"STREAMS", streams[0], streams[1], cursors_[0], cursors_[1]});
    redis_.send(command);
    asked_ = std::chrono::steady_clock::now();
}

std::vector<NewsItem> News::take() {
    const Reply reply = redis_.receive();
    std::vector<NewsItem> items;
    for (const Reply& stream : reply.items) {
        std::string& cursor = cursors_[stream[0].text == streams[0] ? 0 : 1];
        for (const Reply& entry : stream[1].items) {
            cursor = entry[0].text;
            const Reply& fields = entry[1];
            items.push_back({fields[1].text, fields[3].text, fields[5].text,
                             parse_unsigned(cursor.substr(0, cursor.find('-'))).value_or(0)});
        }
    }
    ask({"XREAD", "COUNT", "100", "BLOCK", "5000"});
    std::stable_sort(items.begin(), items.end(),
                     [](const NewsItem& a, const NewsItem& b) { return a.at_ms < b.at_ms; });
    return items;
}

void News::require_alive() const {
    if (std::chrono::steady_clock::now() > asked_ + std::chrono::seconds(10))
        throw RedisUnreachable("Redis has stopped sending news");
}

} // namespace weir
