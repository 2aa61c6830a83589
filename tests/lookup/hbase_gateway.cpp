#include "lookup/hbase_gateway.hpp"

#include <fmt/format.h>
#include <httplib.h>
#include <simdjson.h>

#include <algorithm>
#include <boost/beast/core/detail/base64.hpp>
#include <deque>
#include <mutex>
#include <optional>
#include <sstream>
#include <thread>
#include <vector>

#include "plan/url.hpp"

namespace weir::test {
namespace gateway {

namespace base64 = boost::beast::detail::base64;

struct Cell {
  std::string row, column, value;
};

std::string encoded(const std::string& bytes) {
  std::string text(base64::encoded_size(bytes.size()), '\0');
  base64::encode(text.data(), bytes.data(), bytes.size());
  return text;
}

std::optional<std::string> decoded(std::string text) {
  std::erase(text, '=');
  std::ranges::replace(text, '-', '+');
  std::ranges::replace(text, '_', '/');
  std::string bytes(text.size(), '\0');
  const auto [written, read] = base64::decode(bytes.data(), text.data(), text.size());
  return read == text.size() ? std::optional(bytes.substr(0, written)) : std::nullopt;
}

/// As Java's `URLDecoder`, which spoils what is not UTF-8.
std::string url_decoded(std::string text) {
  std::ranges::replace(text, '+', ' ');
  text = percent_decoded(text);
  return simdjson::validate_utf8(text) ? text : "\uFFFD";
}

std::string cell_set(const std::vector<Cell>& cells) {
  std::string json;
  for (std::size_t i = 0; i < cells.size(); ++i) {
    const bool is_first = i == 0 || cells[i - 1].row != cells[i].row;
    json += is_first ? fmt::format(R"({}{{"key":"{}","Cell":[)", i == 0 ? "" : "]},", encoded(cells[i].row)) : ",";
    json +=
        fmt::format(R"({{"column":"{}","timestamp":1,"$":"{}"}})", encoded(cells[i].column), encoded(cells[i].value));
  }
  return R"({"Row":[)" + json + "]}]}";
}

}  // namespace gateway

struct HBaseGateway::Server {
  using Request = httplib::Request;
  using Response = httplib::Response;

  HBaseGateway& counts;
  Table table;
  bool takes_base64;
  httplib::Server http{};
  int port = 0;
  std::thread thread{};
  std::mutex mutex{};
  std::map<std::string, std::deque<gateway::Cell>> scanners{};

  void multiget(const Request& request, Response& response) {
    ++counts.multigets;
    if (counts.gets_before_drop > 0) --counts.gets_before_drop;
    response.status = counts.failures > 0 && counts.failures-- > 0 ? 503 : 404;
    if (response.status == 503 || counts.gets_before_drop == 0) return;
    const std::string columns = "," + request.matches[1].str() + ",";
    std::vector<gateway::Cell> cells;
    std::istringstream query(request.target.substr(request.target.find('?') + 1));
    for (std::string pair; std::getline(query, pair, '&');) {
      if (!pair.starts_with("row=")) continue;
      std::string spec = gateway::url_decoded(pair.substr(4));
      spec.erase(0, spec.find_first_not_of('/'));
      std::optional<std::string> key = gateway::url_decoded(spec.substr(0, spec.find_first_of("/,")));
      if (key->ends_with('*')) key->pop_back();
      if (takes_base64 && request.get_param_value("e") == "b64") key = gateway::decoded(*key);
      if (!key || key->empty()) return void(response.status = 500);
      if (!table.contains(*key)) continue;
      for (const auto& [column, value] : table.at(*key)) {
        if (columns == ",," || columns.find("," + column + ",") != std::string::npos)
          cells.push_back({*key, column, value});
      }
    }
    if (cells.empty()) return response.set_content("No rows found.\r\n", "text/plain");
    response.status = 200;
    response.set_content(gateway::cell_set(cells), "application/json");
  }

  void open_scanner(const Request& request, Response& response) {
    simdjson::dom::parser parser;
    const simdjson::dom::element model = parser.parse(request.body);
    const auto bound = [&](const char* name) { return gateway::decoded(std::string(model[name])).value(); };
    const std::string id = std::to_string(++counts.scans);
    const std::string end = bound("endRow");
    const std::scoped_lock lock(mutex);
    std::deque<gateway::Cell>& cells = scanners[id];
    for (auto row = table.lower_bound(bound("startRow")); row != table.end() && (end.empty() || row->first < end);
         ++row) {
      for (const auto& [column, value] : row->second) cells.push_back({row->first, column, value});
    }
    ++counts.open_scanners;
    response.status = 201;
    response.set_header("Location", fmt::format("http://{}/shop:users/scanner/{}", counts.address(), id));
  }

  /// Its pages are short, so that they end within rows.
  void read_scanner(const Request& request, Response& response) {
    const std::scoped_lock lock(mutex);
    std::vector<gateway::Cell> page;
    for (auto& cells = scanners.at(request.matches[1]); !cells.empty() && page.size() < 7; cells.pop_front()) {
      page.push_back(cells.front());
    }
    page.empty() ? void(response.status = 204) : response.set_content(gateway::cell_set(page), "application/json");
  }
};

HBaseGateway::HBaseGateway(Table table, bool takes_base64)
    : server_(new Server{*this, std::move(table), takes_base64}) {
  Server& server = *server_;
  server.http.set_tcp_nodelay(true);
  server.http.Get("/shop:users/schema", [this](const auto& /*request*/, auto& response) {
    if (gets_before_drop == 0) return void(response.status = 404);
    response.set_content(R"({"name":"shop:users","ColumnSchema":[{"name":"info","TTL":"2147483647"},{"name":"more"}]})",
                         "application/json");
  });
  server.http.Get("/shop:users/multiget/?(.*)",
                  [&server](const auto& request, auto& response) { server.multiget(request, response); });
  server.http.Post("/shop:users/scanner", [&server](const httplib::Request& request, httplib::Response& response) {
    server.open_scanner(request, response);
  });
  server.http.Get("/shop:users/scanner/(.+)",
                  [&server](const auto& request, auto& response) { server.read_scanner(request, response); });
  server.http.Delete("/shop:users/scanner/(.+)",
                     [this](const httplib::Request& /*request*/, httplib::Response& /*response*/) { --open_scanners; });
  server.port = server.http.bind_to_any_port("127.0.0.1");
  server.thread = std::thread([&server] { server.http.listen_after_bind(); });
  while (!server.http.is_running()) std::this_thread::yield();
}

HBaseGateway::~HBaseGateway() {
  server_->http.stop();
  server_->thread.join();
}

std::string HBaseGateway::address() const { return fmt::format("127.0.0.1:{}", server_->port); }

}  // namespace weir::test
