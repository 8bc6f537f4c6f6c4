#include "fleet/news.h"

#include "config/text.h"

namespace weir {

News::News(const RedisAddress& address, std::chrono::milliseconds timeout, std::string& cursor)
    : redis_(address, timeout), cursor_(cursor) {
    ask();
}

void News::ask() {
    redis_.send({"XREAD", "COUNT", "100", "BLOCK", "5000", "STREAMS", "weir:news", cursor_});
    asked_ = std::chrono::steady_clock::now();
}

std::vector<NewsItem> News::take() {
    const Reply reply = redis_.receive();
    std::vector<NewsItem> items;
    for (const Reply& entry : reply[0][1].items) {
        cursor_ = entry[0].text;
        const Reply& fields = entry[1];
        items.push_back({fields[1].text, fields[3].text, fields[5].text,
                         parse_unsigned(cursor_.substr(0, cursor_.find('-'))).value_or(0)});
    }
    ask();
    return items;
}

void News::require_alive() const {
    if (std::chrono::steady_clock::now() > asked_ + std::chrono::seconds(10))
        throw RedisUnreachable("Redis has stopped sending news");
}

} // namespace weir
