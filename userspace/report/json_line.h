#pragma once

#include <string>

#include <nlohmann/json.hpp>

namespace weir {

using Json = nlohmann::ordered_json;

inline std::string json_line(const Json& json) {
    return json.dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) + '\n';
}

} // namespace weir
