#pragma once

#include <atomic>
#include <cstddef>
#include <map>
#include <memory>
#include <string>

namespace weir::test {

/// Answers on loopback as HBase's REST gateway does, for the table `shop:users` with the families `info` and `more`.
/// It keeps the quirks of that gateway's `RowSpec` and `MultiRowResource`.
class HBaseGateway {
 public:
  /// By row key and `family:qualifier`.
  using Table = std::map<std::string, std::map<std::string, std::string>>;

  /// Without `takes_base64`, it is a gateway from before HBase 2.4.18.
  HBaseGateway(Table table, bool takes_base64);
  HBaseGateway(const HBaseGateway&) = delete;
  HBaseGateway& operator=(const HBaseGateway&) = delete;
  ~HBaseGateway();

  [[nodiscard]] std::string address() const;

  /// So many of the next multigets get 503, as while a region moves.
  std::atomic<int> failures{0};
  /// The table is dropped when so many more multigets have come. Negative: never.
  std::atomic<int> gets_before_drop{-1};
  std::atomic<std::size_t> multigets{0};
  std::atomic<std::size_t> scans{0};
  std::atomic<std::size_t> open_scanners{0};

 private:
  struct Server;

  std::unique_ptr<Server> server_;
};

}  // namespace weir::test
