#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>
#include <weir/value.hpp>

#include "plan/url.hpp"

namespace weir::hbase {

/// The newest value of each column, by `family:qualifier`.
using Cells = std::map<std::string, std::string, std::less<>>;
/// By row key.
using Rows = std::map<std::string, Cells, std::less<>>;

/// One table behind HBase's REST gateway. One thread at a time calls it. Calls throw like those of a `LookupBackend`.
class Gateway {
 public:
  struct Target {
    Url url;
    /// Begins each `Error`.
    std::string place;
    std::string table;
    /// As `family:qualifier`. Rows may come with others too.
    std::vector<std::string> columns;
    Duration timeout{};
  };

  /// Checks that the table has the columns' families.
  explicit Gateway(Target target);
  Gateway(const Gateway&) = delete;
  Gateway& operator=(const Gateway&) = delete;
  ~Gateway();

  /// The rows that there are of these keys, which are any bytes.
  [[nodiscard]] Rows get(std::span<const std::string> keys);
  /// The table's first rows.
  [[nodiscard]] Rows first_rows(std::size_t most);

 private:
  struct Http;
  struct Reply {
    int status = 0;
    std::string body;
    std::string location;
  };

  /// `path` follows the table's name. Throws for no answer, and for a refused login.
  Reply send(const char* method, const std::string& path, const std::string& body = {});
  [[noreturn]] void fail(const Reply& reply) const;
  void add_rows(const Reply& reply, Rows& rows) const;
  void check_table();

  /// Asks for each of the keys, which are spelled for a URL.
  void multiget(const std::string& path, std::span<const std::string> keys, Rows& rows);
  [[nodiscard]] bool refuses_bad_base64();
  void get_binary(std::span<const std::string> keys, Rows& rows);
  /// Adds whole rows from `start` to before `end`, where empty is the table's end, there only until they are more than
  /// `most`.
  void scan(std::string_view start, std::string_view end, std::size_t most, Rows& rows);

  Target target_;
  std::unique_ptr<Http> http_;
  std::string table_path_;
  /// Empty where a URL cannot name them.
  std::string columns_path_;
  /// Whether it takes keys in base64, as it does since HBase 2.4.18 and 2.5.7. Empty until that shows.
  std::optional<bool> takes_base64_;
};

}  // namespace weir::hbase
