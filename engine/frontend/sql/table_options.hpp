#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>
#include <weir/value.hpp>

#include "frontend/sql/statements.hpp"

// Turns the options of a SQL table into the keys of a pipeline file.

namespace weir {

class Catalog;

/// Reads a table's options, and keeps track of those that nobody has asked for. Each reading refuses a malformed value.
class TableOptions {
 public:
  TableOptions(const JobText& job, const TableSyntax& table);

  [[nodiscard]] const JobText& job() const noexcept { return job_; }
  [[nodiscard]] const TableSyntax& table() const noexcept { return table_; }
  /// In lower case. "push" if the table names none.
  [[nodiscard]] std::string connector();

  /// Null if it is not there.
  const Option* find(std::string_view key);
  const Option& require(std::string_view key, std::string_view example);
  /// All whose keys start so.
  [[nodiscard]] std::vector<const Option*> under(std::string_view prefix);
  /// Empty if it is not there.
  [[nodiscard]] std::string text(std::string_view key);
  [[nodiscard]] bool flag(std::string_view key, bool otherwise = false);
  /// Which of the words it is, in any letter case.
  std::optional<std::size_t> choice(std::string_view key, const std::vector<std::string>& words);
  /// One ASCII character, which may be spelled as Java escapes it.
  [[nodiscard]] std::optional<char> character(std::string_view key);

  /// For options that change no answer. A key that ends in a dot stands for all that start with it.
  void pass_over(std::initializer_list<std::string_view> keys);
  /// Refuses the option if it is there.
  void refuse_if_set(std::string_view key, std::string_view message);
  /// Points at the option, or else at the table's name. The message follows the key.
  [[noreturn]] void refuse(std::string_view key, std::string_view message) const;
  /// Refuses the first option that has not been asked for, and offers the nearest that has. It leaves `weir.…` alone.
  void refuse_unknown() const;

 private:
  const JobText& job_;
  const TableSyntax& table_;
  /// By option.
  std::vector<bool> is_used_;
  std::vector<std::string> known_;
};

// These read the value of a table's option or of a SET.
[[nodiscard]] bool option_flag(const JobText& job, const Option& option);
[[nodiscard]] std::int64_t option_integer(const JobText& job, const Option& option);
/// As Flink spells it: "10 s", "5min", "1 day", or a number of milliseconds.
[[nodiscard]] Duration option_duration(const JobText& job, const Option& option);
/// Without `file://`. It refuses any other scheme. `job_spec` makes the key `path` relative to the job file.
[[nodiscard]] std::string option_path(const JobText& job, const Option& option);

/// The keys of one source, table or output, as a pipeline file has them. Of two with one name, the later counts.
struct SpecKeys {
  using Content = std::variant<std::string, bool, std::int64_t, std::vector<std::string>>;
  struct Entry {
    /// Such as "path" or "kafka.topic".
    std::string key;
    Content content;
    /// What a message about it points to.
    std::string_view written;
  };

  void set(std::string key, Content content, std::string_view written) {
    entries.push_back({std::move(key), std::move(content), written});
  }
  /// To the option's text.
  void set(std::string key, const Option& option) { set(std::move(key), option.value.text, option.value.written); }
  void set_duration(std::string key, Duration duration, std::string_view written);

  std::vector<Entry> entries;
};

/// `kafka.topic`, `kafka.brokers` and `kafka.options`, from `topic` and `properties.*`. It sets no group.
void add_topic_keys(TableOptions& options, SpecKeys& keys);

// `job_spec` calls these two. It sets `name`, and a lookup table's `fields` and `key`. Afterwards it adds the
// `weir.…` options and calls `refuse_unknown`.

/// For a table that INSERT INTO fills.
void add_output_keys(const Catalog& catalog, TableOptions& options, SpecKeys& keys);
/// For a table whose connector is jdbc, redis or hbase. `key` names the columns by which it is asked.
void add_lookup_keys(const Catalog& catalog, TableOptions& options, const std::vector<std::string>& key,
                     SpecKeys& keys);

}  // namespace weir
