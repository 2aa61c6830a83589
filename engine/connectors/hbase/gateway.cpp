#include "connectors/hbase/gateway.hpp"

#include <fmt/format.h>
#include <httplib.h>
#include <simdjson.h>

#include <algorithm>
#include <boost/beast/core/detail/base64.hpp>
#include <chrono>
#include <utility>
#include <weir/error.hpp>

#include "connectors/common/retry.hpp"
#include "io/file/sigpipe_guard.hpp"
#include "plan/place.hpp"
#include "types/utf8.hpp"

namespace weir::hbase {
namespace {

namespace base64 = boost::beast::detail::base64;

constexpr int usual_port = 8080;
/// Older gateways, and most proxies, take 8 KiB for a request's line and headers.
constexpr std::size_t longest_query = 6000;
constexpr std::size_t longest_columns_path = 1000;
constexpr std::size_t longest_row_key = 32767;
constexpr int cells_in_page = 10'000;

std::string to_base64(std::string_view bytes) {
  std::string text(base64::encoded_size(bytes.size()), '\0');
  base64::encode(text.data(), bytes.data(), bytes.size());
  return text;
}

std::string to_url_base64(std::string_view bytes) {
  std::string text = to_base64(bytes);
  std::ranges::replace(text, '+', '-');
  std::ranges::replace(text, '/', '_');
  std::erase(text, '=');
  return text;
}

/// Throws `simdjson_error` for what is not base64.
std::string from_base64(std::string_view text) {
  std::string bytes(text.size(), '\0');
  const auto [written, read] = base64::decode(bytes.data(), text.data(), text.size());
  if (text.find_first_not_of('=', read) != std::string_view::npos)
    throw simdjson::simdjson_error(simdjson::STRING_ERROR);
  bytes.resize(written);
  return bytes;
}

/// The gateway decodes a query, splits each key at `/` and `,`, and decodes the part again, as UTF-8. A `*` at its end
/// asks for a scan, however it is spelled.
std::optional<std::string> as_text_key(std::string_view key) {
  if (key.ends_with('*') || !is_utf8(key)) return std::nullopt;
  std::string once;
  for (const char letter : key) {
    const bool is_special = letter == '/' || letter == ',' || letter == '%' || letter == '+';
    once += is_special ? percent_encoded({&letter, 1}, "") : std::string(1, letter);
  }
  return percent_encoded(once, "-.");
}

}  // namespace

struct Gateway::Http {
  explicit Http(const std::string& origin) : client(origin) {}

  httplib::Client client;
  simdjson::dom::parser parser;
};

Gateway::Gateway(Target target) : target_(std::move(target)) {
  const Url& url = target_.url;
  const auto parameter = [&](const char* name) { return url.parameters.contains(name) ? url.parameters.at(name) : ""; };
  const bool uses_tls = parameter("ssl") == "true" || !parameter("ssl_ca").empty();
  const std::string host = url.host.find(':') == std::string::npos ? url.host : "[" + url.host + "]";
  http_ = std::make_unique<Http>(
      fmt::format("{}://{}:{}", uses_tls ? "https" : "http", host, url.port.value_or(usual_port)));
  httplib::Client& client = http_->client;
  client.set_url_encode(false);
  client.set_keep_alive(true);
  client.set_tcp_nodelay(true);
  client.set_connection_timeout(target_.timeout);
  client.set_read_timeout(target_.timeout);
  client.set_write_timeout(target_.timeout);
  if (!url.user.empty()) client.set_basic_auth(url.user, url.password);
#ifdef CPPHTTPLIB_OPENSSL_SUPPORT
  if (!parameter("ssl_ca").empty()) client.set_ca_cert_path(parameter("ssl_ca"));
#endif

  const std::string prefix = percent_encoded(url.path.substr(0, url.path.find_last_not_of('/') + 1), "-./");
  table_path_ = fmt::format("{}{}/{}/", prefix.empty() ? "" : "/", prefix, percent_encoded(target_.table, "-.:"));
  // The gateway removes its own word from the list of columns.
  const std::string columns = fmt::format("/{}", fmt::join(target_.columns, ","));
  const auto is_plain = [](const std::string& name) { return percent_encoded(name, "-.:") == name; };
  if (!target_.columns.empty() && std::ranges::all_of(target_.columns, is_plain) &&
      columns.size() <= longest_columns_path && columns.find("multiget") == std::string::npos) {
    columns_path_ = columns;
  }
  check_table();
}

Gateway::~Gateway() {
  // TLS says goodbye.
  const SigpipeGuard guard;
  http_.reset();
}

Gateway::Reply Gateway::send(const char* method, const std::string& path, const std::string& body) {
  httplib::Request request;
  request.method = method;
  request.path = table_path_ + path;
  request.body = body;
  request.set_header("Accept", "application/json");
  // For a gateway with hbase.rest.csrf.enabled.
  request.set_header("X-XSRF-HEADER", "weir");
  if (!body.empty()) request.set_header("Content-Type", "application/json");
  Reply reply;
  const auto deadline = std::chrono::steady_clock::now() + target_.timeout;
  request.content_receiver = [&](const char* data, std::size_t size, std::uint64_t, std::uint64_t) {
    reply.body.append(data, size);
    return std::chrono::steady_clock::now() < deadline;
  };
  const SigpipeGuard guard;
  const httplib::Result result = http_->client.send(request);
  if (result.error() == httplib::Error::SSLServerVerification || result.error() == httplib::Error::SSLLoadingCerts) {
    throw Error(ErrorKind::io, target_.place +
                                   ": the gateway's certificate cannot be verified. Name its authority's file in the "
                                   "URL, as in ?ssl_ca=/etc/ca.pem.");
  }
  if (!result) {
    throw Outage(result.error() == httplib::Error::Connection ? "the gateway cannot be reached"
                                                              : "the gateway has not answered in time, or not whole");
  }
  reply.status = result->status;
  reply.location = result->get_header_value("Location");
  if (reply.status != 401 && reply.status != 403) return reply;
  throw Error(ErrorKind::io,
              fmt::format("{}: the gateway refuses with status {}. {}", target_.place, reply.status,
                          body.empty() ? "Check the login in the URL, and its right to read the table. weir has no "
                                         "Kerberos."
                                       : "Prewarming needs a scanner, as do binary keys before HBase 2.4.18. Turn "
                                         "hbase.rest.readonly off, or do without those."));
}

void Gateway::fail(const Reply& reply) const {
  // 410 is for a scanner that has expired.
  if (reply.status >= 500 || reply.status == 408 || reply.status == 410 || reply.status == 429) {
    throw Outage(fmt::format("the gateway answers with status {}", reply.status), "Check the gateway's log");
  }
  throw Error(ErrorKind::io, fmt::format("{}: the answer, with status {}, is not one that HBase's REST gateway gives. "
                                         "Check the address and the gateway's log.",
                                         target_.place, reply.status));
}

void Gateway::add_rows(const Reply& reply, Rows& rows) const try {
  if (reply.status != 200) fail(reply);
  for (const simdjson::dom::element row : http_->parser.parse(reply.body)["Row"].get_array()) {
    Cells& cells = rows[from_base64(row["key"])];
    for (const simdjson::dom::element cell : row["Cell"].get_array()) {
      const auto value = cell["$"];
      cells.try_emplace(from_base64(cell["column"]), value.is_string() ? from_base64(value) : "");
    }
  }
} catch (const simdjson::simdjson_error&) {
  fail(reply);
}

/// A get takes a missing table or family for a missing row.
void Gateway::check_table() {
  const Reply reply = send("GET", "schema");
  if (reply.status == 404) {
    throw Error(ErrorKind::io, fmt::format("{}: there is no table {}. Check its name and namespace, and that the port "
                                           "is the REST gateway's.",
                                           target_.place, in_quotes(target_.table)));
  }
  if (reply.status != 200) fail(reply);
  std::vector<std::string> families;
  try {
    for (const simdjson::dom::element family : http_->parser.parse(reply.body)["ColumnSchema"].get_array()) {
      families.emplace_back(family["name"].get_string().value());
    }
  } catch (const simdjson::simdjson_error&) {
    fail(reply);
  }
  for (const std::string& column : target_.columns) {
    const std::string family = column.substr(0, column.find(':'));
    if (std::ranges::count(families, family) > 0) continue;
    throw Error(ErrorKind::io, fmt::format("{}: the table {} has no column family {}. {}", target_.place,
                                           in_quotes(target_.table), in_quotes(family), suggest(family, families)));
  }
}

void Gateway::multiget(const std::string& path, std::span<const std::string> keys, Rows& rows) {
  while (!keys.empty()) {
    std::string query;
    for (; !keys.empty() && query.size() + keys.front().size() <= longest_query; keys = keys.subspan(1)) {
      query += (query.empty() ? "row=" : "&row=") + keys.front();
    }
    const Reply reply = send("GET", path + query);
    // That is also the answer where none of the rows is there.
    reply.status == 404 ? check_table() : add_rows(reply, rows);
  }
}

Rows Gateway::get(std::span<const std::string> keys) {
  Rows rows;
  std::vector<std::string> texts;
  std::vector<std::string> others;
  for (const std::string& key : keys) {
    if (key.empty() || key.size() > longest_row_key) continue;
    std::optional<std::string> text = as_text_key(key);
    text && text->size() <= longest_query ? texts.push_back(*std::move(text)) : others.push_back(key);
  }
  multiget("multiget" + columns_path_ + "?", texts, rows);
  if (!others.empty()) get_binary(others, rows);
  return rows;
}

/// An older gateway passes over `e`, and looks for this row. A newer one refuses what is not base64.
bool Gateway::refuses_bad_base64() {
  const Reply reply = send("GET", "multiget?e=b64&row=!");
  if (reply.status != 200 && reply.status != 404 && reply.status != 400 && reply.status != 500) fail(reply);
  return reply.status == 400 || reply.status == 500;
}

void Gateway::get_binary(std::span<const std::string> keys, Rows& rows) {
  std::vector<std::string> encoded;
  for (const std::string& key : keys) {
    if (rows.contains(key)) continue;
    std::string text = to_url_base64(key);
    const bool fits = takes_base64_.value_or(true) && text.size() <= longest_query;
    fits ? encoded.push_back(std::move(text)) : scan(key, key + '\0', 0, rows);
  }
  if (encoded.empty()) return;
  Rows found;
  multiget("multiget?e=b64&", encoded, found);
  const auto is_found = [&](const std::string& key) { return found.contains(key); };
  if (std::ranges::any_of(keys, is_found)) takes_base64_ = true;
  if (takes_base64_ || refuses_bad_base64()) return rows.merge(found);
  takes_base64_ = false;
  get_binary(keys, rows);
}

Rows Gateway::first_rows(std::size_t most) {
  Rows rows;
  scan({}, {}, most, rows);
  while (rows.size() > most) rows.erase(std::prev(rows.end()));
  return rows;
}

void Gateway::scan(std::string_view start, std::string_view end, std::size_t most, Rows& rows) {
  std::vector<std::string> columns;
  for (const std::string& column : target_.columns) columns.push_back('"' + to_base64(column) + '"');
  const Reply opened = send("POST", "scanner",
                            fmt::format(R"({{"startRow":"{}","endRow":"{}","column":[{}],"batch":{}}})",
                                        to_base64(start), to_base64(end), fmt::join(columns, ","), cells_in_page));
  if (opened.status != 201 || opened.location.empty()) fail(opened);
  // Behind a proxy, the rest of that address is not one that can be reached.
  const std::string path = "scanner/" + percent_encoded(opened.location.substr(opened.location.rfind('/') + 1), "-.");
  // A page may end within a row.
  while (!end.empty() || rows.size() <= most) {
    Reply page = send("GET", path);
    if (page.status == 204) break;
    if (page.status == 404) page.status = 410;
    add_rows(page, rows);
  }
  send("DELETE", path);
}

}  // namespace weir::hbase
