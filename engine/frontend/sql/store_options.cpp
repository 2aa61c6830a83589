#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <weir/error.hpp>

#include "frontend/sql/catalog.hpp"
#include "frontend/sql/output_options.hpp"
#include "plan/place.hpp"
#include "plan/url.hpp"
#include "types/text.hpp"

// The options of tables in a database, Redis or HBase. No message repeats a URL, which may hold a password.

namespace weir {
namespace {

/// What stands before a URL's host. A variable stays one.
std::string login_in_url(const std::string& user, const std::string& password) {
  if (user.empty() && password.empty()) return {};
  return percent_encoded(user, "${}") + (password.empty() ? "" : ":" + percent_encoded(password, "${}")) + "@";
}

bool only_tunes_jdbc(std::string_view name) {
  constexpr std::array<std::string_view, 20> names{
      "allowmultiqueries",        "allowpublickeyretrieval", "autoreconnect",      "cacheprepstmts",
      "characterencoding",        "charactersetresults",     "connectiontimezone", "connecttimeout",
      "failoverreadonly",         "maxreconnects",           "prepstmtcachesize",  "prepstmtcachesqllimit",
      "rewritebatchedstatements", "servertimezone",          "sockettimeout",      "tinyint1isbit",
      "usecursorfetch",           "uselegacydatetimecode",   "useserverprepstmts", "useunicode"};
  return std::ranges::find(names, name) != names.end();
}

/// `rest` follows the scheme's slashes.
std::string mysql_url_of(TableOptions& options, std::string_view rest) {
  std::string user = options.text("username");
  std::string password = options.text("password");
  const std::string_view place = rest.substr(0, rest.find('?'));
  std::string own;
  std::string ssl;
  for (rest.remove_prefix(place.size()); !rest.empty();) {
    const std::string_view pair = rest.substr(1, rest.find('&', 1) - 1);
    rest.remove_prefix(1 + pair.size());
    const std::string name = in_lower_case(pair.substr(0, pair.find('=')));
    const std::string_view value = pair.substr(std::min(name.size() + 1, pair.size()));
    const std::string word = in_lower_case(value);
    if (name == "user" || name == "password") {
      (name == "user" ? user : password) = percent_decoded(value);
    } else if (name == "usessl" || name == "sslmode" || name == "requiressl" || name == "verifyservercertificate") {
      const bool is_mode = name == "sslmode";
      if (is_mode ? word == "disabled" : name == "usessl" && word == "false") ssl = ssl.empty() ? "&ssl=false" : ssl;
      if (is_mode ? word != "disabled" && word != "preferred" : name != "usessl" && word == "true") ssl = "&ssl=true";
    } else if (name == "ssl" || name == "ssl_ca" || name == "socket") {
      own += fmt::format("&{}={}", name, value);
    } else if (!name.empty() && !only_tunes_jdbc(name)) {
      options.refuse("url", fmt::format("weir does not know its parameter {}. Remove it.", in_quotes(name)));
    }
  }
  own += ssl;
  if (!own.empty()) own[0] = '?';
  if (place.find('@') != std::string_view::npos && !(user + password).empty()) {
    options.refuse("url", "this has a login too. Keep either that, or 'username' and 'password'.");
  }
  return fmt::format("mysql://{}{}{}", login_in_url(user, password), place, own);
}

/// Flink asks the store for each row unless it is told to cache. The nearest here is an answer that hardly lasts.
void add_cache_keys(TableOptions& options, SpecKeys& keys) {
  constexpr Duration no_time = std::chrono::milliseconds(1);
  const JobText& job = options.job();
  const auto either = [&](const char* key, const char* older_key) {
    const Option* older = options.find(older_key);
    const Option* option = options.find(key);
    return option != nullptr ? option : older;
  };
  const Option* size = either("lookup.partial-cache.max-rows", "lookup.cache.max-rows");
  const Option* expire = either("lookup.partial-cache.expire-after-write", "lookup.cache.ttl");
  const Option* unused_for = options.find("lookup.partial-cache.expire-after-access");
  const Option* misses = either("lookup.partial-cache.cache-missing-key", "lookup.cache.caching-missing-key");
  const auto mode = options.choice("lookup.cache", {"NONE", "PARTIAL", "FULL"});
  if (mode == 2U) options.refuse("lookup.cache", "use 'PARTIAL', with 'weir.cache.prewarm' = 'true' to load it first.");
  options.pass_over({"lookup.max-retries", "lookup.async"});

  const bool has_older_cache = options.find("lookup.cache.max-rows") != nullptr && option_integer(job, *size) > 0;
  if (mode != 1U && !has_older_cache) {
    if (options.under("weir.cache.").empty()) keys.set_duration("cache.expire", no_time, options.table().name.written);
    return;
  }
  if (size != nullptr) keys.set("cache.size", option_integer(job, *size), size->value.written);
  if (expire == nullptr) expire = unused_for;
  if (expire != nullptr) {
    const Duration time = std::max(option_duration(job, *expire), no_time);
    keys.set_duration("cache.expire", time, expire->value.written);
  }
  if (misses != nullptr && !option_flag(job, *misses)) {
    keys.set_duration("cache.expire_misses", no_time, misses->value.written);
  }
}

void add_redis_keys(TableOptions& options, const std::vector<std::string>& key, SpecKeys& keys) {
  std::string example = options.table().name.text;
  for (const std::string& column : key) example += ":{" + column + "}";
  if (options.find("weir.lookup.key") == nullptr) keys.set("lookup.key", options.require("key", example));
  if (options.find("weir.lookup.url") != nullptr) return;
  const Option& url = options.require("url", "redis://localhost:6379");
  std::string_view rest = url.value.text;
  const std::string login = login_in_url(options.text("username"), options.text("password"));
  if (login.empty()) return keys.set("lookup.url", url);
  if (!take(rest, "redis://") || rest.find('@') != std::string_view::npos) {
    options.refuse("url", "beside 'password', this is just redis://host:port.");
  }
  keys.set("lookup.url", fmt::format("redis://{}{}", login, rest), url.value.written);
}

void add_hbase_keys(TableOptions& options, const std::vector<std::string>& key, SpecKeys& keys) {
  const TableSyntax& table = options.table();
  for (const ColumnDefinition& column : table.columns) {
    const bool is_family = column.type.kind == SqlType::Kind::row;
    const auto is_row = [](const ColumnDefinition& member) { return member.type.kind == SqlType::Kind::row; };
    const bool is_key = key == std::vector{column.name.text};
    if (column.computed || (is_family != is_key && std::ranges::none_of(column.members, is_row))) continue;
    options.job().refuse(column.name.written,
                         "an HBase table has a row key, by which it is looked up, and a ROW for each column family. "
                         "Join on the row key alone, and declare other columns as in info ROW<name STRING>.");
  }
  keys.set("lookup.table", options.require("table-name", "users"));
  const Option* null_text = options.find("null-string-literal");
  keys.set("null", std::vector<std::string>{null_text != nullptr ? null_text->value.text : "null"}, table.name.written);
  options.pass_over({"zookeeper.", "properties.", "sink."});
  const Option* url = options.find("rest.url");
  if (url == nullptr && options.find("weir.lookup.url") != nullptr) return;
  if (url == nullptr) {
    options.refuse("zookeeper.quorum",
                   "weir reaches HBase through its REST gateway. Start one with `hbase rest start`, and add "
                   "'rest.url' = 'http://host:8080'.");
  }
  std::string_view rest = url->value.text;
  const bool uses_tls = take(rest, "https://");
  if (!uses_tls && !take(rest, "http://")) return keys.set("lookup.url", *url);
  const char* tls = !uses_tls ? "" : rest.find('?') == std::string_view::npos ? "?ssl=true" : "&ssl=true";
  const std::string login = login_in_url(options.text("username"), options.text("password"));
  keys.set("lookup.url", fmt::format("hbase://{}{}{}", login, rest, tls), url->value.written);
}

}  // namespace

void add_jdbc_keys(TableOptions& options, const std::string& section, SpecKeys& keys) {
  const Option& option = options.require("url", "jdbc:mysql://localhost:3306/shop");
  std::string_view url = option.value.text;
  static_cast<void>(take(url, "jdbc:"));
  std::string own;
  if (take(url, "mysql://") || take(url, "mariadb://")) {
    own = mysql_url_of(options, url);
  } else if (take(url, "sqlite:")) {
    static_cast<void>(take(url, "file:"));
    if (url.find('?') != std::string_view::npos) options.refuse("url", "weir takes no parameters for SQLite.");
    own = fmt::format("sqlite:{}", url);
    options.pass_over({"username", "password"});
  } else if (url.starts_with("${")) {
    own = url;
    for (const char* key : {"username", "password"}) options.refuse_if_set(key, "put the login into the variable.");
  } else {
    options.refuse("url", "weir has MySQL, MariaDB and SQLite. Use jdbc:mysql://host/database or jdbc:sqlite:file.db.");
  }
  keys.set(section + ".url", own, option.value.written);
  keys.set(section + ".table", options.require("table-name", options.table().name.text));
  options.pass_over({"driver", "connection.max-retry-timeout"});
}

void add_lookup_keys(const Catalog& /*catalog*/, TableOptions& options, const std::vector<std::string>& key,
                     SpecKeys& keys) {
  const std::string connector = options.connector();
  if (connector == "jdbc") {
    add_jdbc_keys(options, "lookup", keys);
    options.pass_over({"sink.", "scan."});
  } else if (connector == "redis") {
    add_redis_keys(options, key, keys);
  } else {
    add_hbase_keys(options, key, keys);
  }
  add_cache_keys(options, keys);
}

}  // namespace weir
