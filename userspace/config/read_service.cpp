#include "config/read_service.h"

#include <filesystem>

namespace weir {
namespace {

// Relative to the file that names it, since the service has another working directory.
std::string as_path(const toml::node& node) {
    const std::string path = as_text(node);
    if (path.empty() || path.find('\0') != std::string::npos)
        throw UsageError("this is not a file's name; give a path");
    return (std::filesystem::absolute(*node.source().path).parent_path() / path).lexically_normal();
}

ResponderConfig read_responder(const toml::table& table) {
    const TableReader reader(table, {"page", "tls"});
    ResponderConfig responder;
    reader.read("page", responder.page, as_path);
    for (const toml::table* each : reader.tables("tls")) {
        const TableReader tls(*each, {"certificate", "private_key"});
        tls.require("certificate", "\"/etc/ssl/site.pem\"");
        tls.require("private_key", "\"/etc/ssl/site.key\"");
        TlsFiles& files = responder.tls.emplace_back();
        tls.read("certificate", files.certificate, as_path);
        tls.read("private_key", files.private_key, as_path);
    }
    return responder;
}

} // namespace

void read_service_tables(const TableReader& top, Config& config) {
    if (const toml::table* table = top.table("responder"))
        config.responder = read_responder(*table);
    if (const toml::table* table = top.table("metrics")) {
        const TableReader reader(*table, {"listen"});
        reader.require("listen", "\"127.0.0.1:9477\"");
        reader.read("listen", config.metrics,
                    [](const toml::node& node) { return parse_endpoint(as_text(node)); });
    }
}

} // namespace weir
