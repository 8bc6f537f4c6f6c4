#pragma once

#include <string>

namespace weir {

/// Of the layout in Redis, which docs/fleet.md describes.
constexpr std::uint64_t redis_format = 1;

/// A Lua script with what they all share in front: the format check, `now_ms`, `digits` and
/// `announce`.
inline std::string script(std::string_view body) {
    return "local format = '" + std::to_string(redis_format) + R"('
local found = redis.call('HGET', 'weir:meta', 'format')
if found and found ~= format then
    return redis.error_reply('FORMAT its data has format ' .. found .. ', and this weir reads ' .. format)
end
local time = redis.call('TIME')
local now_us = time[1] * 1000000 + time[2]
local now_ms = math.floor(now_us / 1000)
local function digits(number) return string.format('%.0f', number) end
local function announce(kind, sender, text)
    local stream, length = 'weir:orders', 10000
    if kind == 'counts' then stream, length = 'weir:news', 500 end
    redis.call('XADD', stream, 'MAXLEN', '~', length, '*', 'kind', kind, 'sender', sender, 'text', text)
    redis.call('PEXPIRE', stream, 86400000)
end
)" + std::string(body);
}

} // namespace weir
