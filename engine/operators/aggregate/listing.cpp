#include "operators/aggregate/listing.hpp"

#include <fmt/core.h>

#include <array>
#include <iterator>
#include <weir/error.hpp>

#include "state/saved.hpp"
#include "types/limits.hpp"

namespace weir {
namespace {

std::string sort_key_of(std::string_view by_value) {
  return std::string(by_value.substr(by_value.size() - Fold::order_bytes)).append(cell_text(by_value.data()));
}

}  // namespace

void Listing::add_to(Counts& counts, std::string_view key, std::int64_t count) {
  const auto entry = counts.emplace(key, 0).first;
  if ((entry->second += count) == 0) counts.erase(entry);
}

void Listing::add(std::string_view key, std::int64_t count) {
  if (!plan_.is_distinct) return add_to(listed_, key, count);

  const std::string_view value = key.substr(Fold::order_bytes);
  std::array<char, cell_overhead> size{};
  const std::string cell = std::string(size.data(), write_cell_size(size.data(), value.size())).append(value);
  const auto has_value = [&](Counts::iterator row) { return row != by_value_.end() && row->first.starts_with(cell); };
  const auto list_earliest = [&](std::int64_t sign) {
    const auto row = by_value_.lower_bound(std::string_view(cell));
    if (has_value(row)) add_to(listed_, sort_key_of(row->first), sign);
    return row;
  };
  list_earliest(-1);
  add_to(by_value_, std::string(cell).append(key.substr(0, Fold::order_bytes)), count);
  const auto earliest = list_earliest(1);
  if (!rows_leave_ && has_value(earliest) && has_value(std::next(earliest))) by_value_.erase(std::next(earliest));
}

std::string_view Listing::text() {
  text_.clear();
  std::string_view separator;
  for (const auto& [key, count] : listed_) {
    for (std::int64_t copy = 0; copy < count; ++copy, separator = plan_.separator) {
      text_.append(separator).append(std::string_view(key).substr(Fold::order_bytes));
      if (text_.size() <= limits::row_bytes) continue;
      throw Error(ErrorKind::data, fmt::format("{}: the list is longer than the {} MiB that a row may have. Group the "
                                               "rows more finely, or list fewer of them.",
                                               plan_.text, limits::row_bytes >> 20U));
    }
  }
  return text_;
}

void Listing::save(Bytes& to) const {
  const Counts& rows = plan_.is_distinct ? by_value_ : listed_;
  save_numbers(to, rows.size());
  for (const auto& [key, count] : rows) {
    plan_.is_distinct ? save_text(to, sort_key_of(key)) : save_text(to, key);
    save_numbers(to, count);
  }
}

}  // namespace weir
