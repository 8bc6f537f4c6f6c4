// Lists of networks, included files, and files that are nested too deeply.
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>

#include <gtest/gtest.h>

#include "config/network_list.h"
#include "config/read.h"
#include "config/write.h"
#include "support/errors.h"
#include "support/gateway.h"

namespace weir::test {
namespace {

std::string listed(const std::string& text) {
    std::string all;
    for (const Network& each : parse_network_list(text, "list"))
        all += (all.empty() ? "" : " ") + to_string(each);
    return all;
}

TEST(NetworkList, IsReadAsItsPublishersWriteIt) {
    EXPECT_EQ(listed("\xef\xbb\xbf; Title\r\n# more\r\n\r\n 192.0.2.0/24 ; SBL1\r\n"
                     "198.51.100.7\t5 reports\r\n192.0.2.9/24#again\r\n2001:DB8::1/32"),
              "192.0.2.0/24 198.51.100.7 2001:db8::/32");
    EXPECT_EQ(listed("192.0.2.1\r192.0.2.2\r"), "192.0.2.1 192.0.2.2");
    EXPECT_EQ(listed("192.0.2.1,NL,2027\n192.0.2.2 - a scanner\n"), "192.0.2.1 192.0.2.2");
    EXPECT_EQ(listed("192.0.2.1 // a scanner\n192.0.2.2 to be seen\n192.0.2.3 /login"),
              "192.0.2.1 192.0.2.2 192.0.2.3");
    EXPECT_EQ(listed("192.0.2.1 \u2013 2026 scanner\n192.0.2.2 - 3rd warning"),
              "192.0.2.1 192.0.2.2");
    EXPECT_EQ(listed("# nothing today\n"), "");
}

TEST(NetworkList, TurnsARangeIntoTheFewestNetworks) {
    EXPECT_EQ(listed("10.0.0.255-10.0.2.1"), "10.0.0.255 10.0.1.0/24 10.0.2.0/31");
    for (const std::string dash : {"\u2013", "\u2014", "..", "to"})
        EXPECT_EQ(listed("10.0.0.0 " + dash + " 10.0.0.3"), "10.0.0.0/30") << dash;
    EXPECT_EQ(listed("0.0.0.0 - 255.255.255.255"), "0.0.0.0/0");
    EXPECT_EQ(listed("2001:db8::-2001:db8::2"), "2001:db8::/127 2001:db8::2");
}

TEST(NetworkList, NamesTheLineThatIsNoNetwork) {
    for (const std::string line :
         {"<html>", "404: Not Found", "192.0.2.256", "192.0.2.0/33", "192.0.2.9-192.0.2.1",
          "192.0.2.1-20", "192.0.2.1 192.0.2.2", "192.0.2.1-::1", "192.0.2", "example.com",
          "192.0.2.0 /24", "192.0.2.0 / 24", "::-::ffff:0.255.255.255", "::ffff:224.0.0.0-1fff::"})
        EXPECT_TRUE(error_of([&] { listed("192.0.2.1\n" + line); }).starts_with("list:2: "))
            << line;
    EXPECT_NE(error_of([] {
                  listed("\xff\xfe"
                         "1");
              }).find("UTF-16"),
              std::string::npos);
}

class ConfigFiles : public testing::Test {
  protected:
    void SetUp() override {
        std::string name = std::filesystem::temp_directory_path() / "weir[1]-XXXXXX";
        ASSERT_NE(mkdtemp(name.data()), nullptr);
        directory_ = name;
        std::filesystem::create_directory(directory_ / "conf.d");
    }
    void TearDown() override { std::filesystem::remove_all(directory_); }

    void save(const std::string& name, const std::string& text) const {
        std::ofstream(directory_ / name) << text;
    }
    [[nodiscard]] Config load(const std::string& main) const {
        save("weir.toml", main);
        return read_config(directory_ / "weir.toml", Purpose::rules_only);
    }
    [[nodiscard]] bool fails_with(const std::string& main, const std::string& text) const {
        return error_of([&] { std::ignore = load(main); }).find(text) != std::string::npos;
    }

  private:
    std::filesystem::path directory_;
};

TEST_F(ConfigFiles, AddTheirRulesInNameOrderAndTheirListsFromBesideThem) {
    save("conf.d/20-b.toml", "deny = ['file:b.txt']\n" + web_rule("name = 'b'\nlimit = 1"));
    save("conf.d/10-a.toml", web_rule("name = 'a'\nlimit = 1\nsources = 'file:b.txt'"));
    save("conf.d/b.txt", "192.0.2.2\n");
    const Config config = load("include = ['conf.d/*.toml', '*.toml', 'none/*']\n"
                               "deny = ['192.0.2.1']\n" +
                               web_rule("name = 'z'\nlimit = 1"));
    ASSERT_EQ(config.policy.rules.size(), 3);
    EXPECT_EQ(config.policy.rules[0].name + config.policy.rules[1].name +
                  config.policy.rules[2].name,
              "zab");
    EXPECT_EQ(config.policy.deny.size(), 2);
    EXPECT_EQ(config.policy.rules[1].sources.size(), 1);
    EXPECT_EQ(parse_stored_config(write_toml(config), "release", Purpose::rules_only), config);
}

TEST_F(ConfigFiles, AreNamedInTheirErrors) {
    for (const std::string& text :
         {std::string("capacity = 5"), std::string("deny = ["), web_rule("limit = 'many'"),
          web_rule("name = 'z'\nlimit = 1")}) {
        save("conf.d/bad.toml", text);
        EXPECT_TRUE(
            fails_with("include = 'conf.d/*'\n" + web_rule("name = 'z'\nlimit = 1"), "bad.toml:"))
            << text;
    }
    EXPECT_TRUE(fails_with("include = 'absent.toml'", "absent.toml"));
    EXPECT_TRUE(fails_with("deny = 'file:absent.txt'", "absent.txt"));
}

TEST_F(ConfigFiles, RefuseAListThatCameBackEmptyWhereClientsWouldPay) {
    const std::vector<std::string> users{"trusted_proxies = ['192.0.2.1', 'file:list.txt']",
                                         "allow = 'file:list.txt'",
                                         web_rule("limit = 1\nexcept_sources = 'file:list.txt'")};
    for (const std::string& user : users) {
        for (const char* text : {"", "\r\n \n", "\xef\xbb\xbf"}) {
            save("list.txt", text);
            EXPECT_TRUE(fails_with(user, "list.txt\" is empty")) << user;
        }
        save("list.txt", "# nothing today\n");
        EXPECT_TRUE(load(user).blank_files.names.empty());
    }
}

TEST_F(ConfigFiles, DoNotWidenARuleByAnEmptyList) {
    for (const std::string text : {"", "; nothing today\n"}) {
        save("empty.txt", text);
        const Config config =
            load("deny = 'file:empty.txt'\n" + web_rule("limit = 1\nsources = 'file:empty.txt'"));
        EXPECT_TRUE(config.policy.deny.empty());
        EXPECT_FALSE(config.policy.rules.at(0).covers_source(parse_address("192.0.2.1")));
        EXPECT_EQ(config.blank_files.names.size(), text.empty() ? 1 : 0);
    }
    EXPECT_TRUE(fails_with(web_rule("limit = 1\nsources = []"), "empty"));
}

TEST_F(ConfigFiles, AreRefusedAtTheFirstListPastTheLimit) {
    std::string list;
    for (std::uint32_t each = 0; each < 100'000; each++)
        list += nth_address(each) + "\n";
    save("large.txt", list);
    std::string rules;
    for (int each = 0; each < 256; each++)
        rules += web_rule("name = 'r" + std::to_string(each) +
                          "'\nlimit = 1\nsources = 'file:large.txt'");
    EXPECT_TRUE(fails_with(rules, "hold 300000 networks so far"));
}

TEST_F(ConfigFiles, AreRefusedIfNestedTooDeeply) {
    std::string dotted = "a";
    for (int part = 0; part < 100'000; part++)
        dotted += ".a";
    for (const std::string& text :
         {dotted + " = 1", '[' + dotted + ']', "a = " + std::string(100'000, '[')})
        EXPECT_TRUE(fails_with(text, "limit of 16"));
    EXPECT_EQ(load("# " + dotted + '\n' + web_rule("limit = 1\nname = '[[[[[[[[[[[[[[[[[[[[.'"))
                  .policy.rules.size(),
              1);
}

TEST(StoredConfig, ReadsNoFile) {
    for (const std::string& text :
         {std::string("deny = ['file:/dev/null']"), std::string("include = '/dev/null'"),
          web_rule("limit = 1\nexcept_sources = 'file:/dev/null'")})
        EXPECT_NE(error_of([&] {
                      parse_stored_config(text, "release", Purpose::rules_only);
                  }).find("names a file"),
                  std::string::npos)
            << text;
}

} // namespace
} // namespace weir::test
