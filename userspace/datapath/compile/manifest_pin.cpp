#include "datapath/compile/manifest_pin.h"

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include <linux/bpf.h>
#include <nlohmann/json.hpp>
#include <span>
#include <utility>

#include "config/config.h"
#include "config/read.h"
#include "config/write.h"
#include "datapath/sys/map.h"
#include "weir/counters.h"

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(weir_rule_counters, passed, limited, would_limit, opaque, banned)

namespace weir {

// Every command reads the manifest, and a long list takes a hundred times as long as text.
void to_json(nlohmann::json& json, const Config& config) {
    Config rest = config;
    nlohmann::json lists = nlohmann::json::array();
    for (std::vector<Network>* list : network_lists(rest.policy)) {
        std::vector<std::uint8_t> bytes;
        for (const Network& network : std::exchange(*list, {})) {
            const PackedNetwork packed = pack(network);
            bytes.insert(bytes.end(), packed.begin(), packed.end());
        }
        lists.push_back(nlohmann::json::binary(std::move(bytes)));
    }
    json = {{"text", write_toml(rest)}, {"lists", std::move(lists)}};
}

// Layout 1 has only the text.
void from_json(const nlohmann::json& json, Config& config) {
    config = parse_stored_config(
        (json.is_string() ? json : json.at("text")).get_ref<const std::string&>(),
        "the running rules");
    const auto lists = network_lists(config.policy);
    for (std::size_t index = 0; json.is_object() && index < lists.size(); index++) {
        const std::span<const std::uint8_t> bytes = json.at("lists").at(index).get_binary();
        for (std::size_t at = 0; at < bytes.size(); at += sizeof(PackedNetwork))
            lists[index]->push_back(unpack(bytes.subspan(at, sizeof(PackedNetwork))));
    }
}

void to_json(nlohmann::json& json, const Network& network) { json = pack(network); }
void from_json(const nlohmann::json& json, Network& network) {
    network = unpack(json.get<PackedNetwork>());
}

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Origin, kind, name)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ModeReason, kind, error)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Attachment, interface, ifindex, mode, reason, raw_ip,
                                   replies_at_tc, is_aggregate, members)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RulePlace, counts_id, counter_index, baseline)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Manifest, config, origin, attachments, own_addresses, places,
                                   outcomes_at_start, digest_key, network_namespace, counters_id,
                                   generation, last_counts_id)

namespace {

// A map's value may be 4 MiB at most, and 250,000 networks take more.
using Page = std::array<char, 4096>;

ModeReason reason_from_layout_1(const std::string& text) {
    const std::map<std::string, ModeReason::Kind> kinds{
        {"as configured", ModeReason::Kind::configured},
        {"the driver supports it", ModeReason::Kind::driver_supports},
        {"a veth peer loses native replies unless it has GRO on", ModeReason::Kind::veth},
        {"this kind of device has no native XDP", ModeReason::Kind::no_native}};
    const auto found = kinds.find(text);
    return found == kinds.end() ? ModeReason{ModeReason::Kind::native_failed, text}
                                : ModeReason{found->second};
}

void convert_layout_1(nlohmann::json& manifest) {
    manifest["counters_id"] = 0;
    for (nlohmann::json& place : manifest.at("places")) {
        place["counter_index"] = place.at("tally");
        place["baseline"]["banned"] = 0;
    }
    for (nlohmann::json& attachment : manifest.at("attachments")) {
        attachment["reason"] = reason_from_layout_1(attachment.at("reason"));
        attachment["is_aggregate"] = false;
        attachment["members"] = nlohmann::json::array();
    }
}

Manifest parse_manifest(std::string_view padded) {
    nlohmann::json manifest = nlohmann::json::from_cbor(padded, /*strict=*/false);
    if (!manifest.contains("counters_id"))
        convert_layout_1(manifest);
    manifest.emplace("own_addresses", nlohmann::json::array());
    return manifest.get<Manifest>();
}

} // namespace

// CBOR, because a file's path need not be UTF-8.
void pin_manifest(const Manifest& manifest, const std::filesystem::path& path) {
    std::string bytes;
    nlohmann::json::to_cbor(manifest, bytes);
    // One that did not read back would make every later command fail, `detach` too.
    parse_manifest(bytes);
    const Map pages = Map::create<std::uint32_t, Page>(BPF_MAP_TYPE_ARRAY, "weir_manifest",
                                                       bytes.size() / sizeof(Page) + 1);
    for (std::uint32_t index = 0; index < pages.info().max_entries; index++) {
        Page page{};
        bytes.copy(page.data(), page.size(), index * page.size());
        pages.store(index, page);
    }
    pin(pages.descriptor(), path);
}

Manifest open_manifest(const std::filesystem::path& path) {
    const Map pages = Map::open(path);
    std::string bytes;
    for (std::uint32_t index = 0; index < pages.info().max_entries; index++)
        bytes.append(pages.find<Page>(index).value().data(), sizeof(Page));
    return parse_manifest(bytes);
}

} // namespace weir
