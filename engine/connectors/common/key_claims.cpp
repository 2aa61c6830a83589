#include "connectors/common/key_claims.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <vector>
#include <weir/error.hpp>

#include "plan/place.hpp"
#include "state/saved.hpp"
#include "types/utf8.hpp"

namespace weir {
namespace {

constexpr std::int64_t for_good = std::numeric_limits<std::int64_t>::min();

/// With the padding that reading cells needs.
Bytes padded(std::string_view cells) {
  Bytes bytes(0);
  bytes.append(cells);
  return bytes;
}

std::vector<Value> values_of(std::string_view row, const TableLayout& layout) {
  std::vector<Value> values(layout.columns.size());
  read_row(row.data(), layout.columns, values.data());
  return values;
}

std::string shown_value(const Value& value) { return value.is_null() ? "null" : quoted_excerpt(value.to_string()); }

}  // namespace

KeyClaims::KeyClaims(const TableLayout& layout, bool keeps_latest, std::string_view text)
    : layout_(layout), keeps_latest_(keeps_latest) {
  if (text.empty()) return;
  const Bytes bytes = padded(text);
  try {
    for (Saved saved(bytes.view()); !saved.empty();) {
      Ranked ranked;
      Claim claim;
      saved.read(std::get<0>(ranked), std::get<1>(ranked), claim.copies, claim.since);
      const std::string_view row = layout.saved_row(saved);
      Key& key = keys_[layout.key_of(row)];
      key.in_table = std::get<2>(ranked) = row;
      key.claims.emplace_hint(key.claims.end(), std::move(ranked), claim);
    }
  } catch (const Error&) {
    throw Error(ErrorKind::data, layout.place +
                                     ": the table weir_keys is damaged. To start over, empty the output's table and "
                                     "remove the checkpoint folder.");
  }
}

void KeyClaims::take(const Change& change, const Finality& finality, Bytes& table_changes) {
  Ranked ranked{0, 0, identity_of(values_of(change.row, layout_))};
  if (keeps_latest_) {
    const char* rank = skip_cells(change.row.data(), layout_.columns.size());
    std::get<0>(ranked) = cell_number(rank);
    std::get<1>(ranked) = cell_number(skip_cell(rank));
  }
  Key& key = keys_[layout_.key_of(change.row)];
  const auto found = key.claims.find(ranked);
  if (found == key.claims.end()) {
    if (change.adds) {
      key.claims.emplace(std::move(ranked), Claim{change.copies, finality.watermark});
    } else if (!keeps_latest_) {
      // From before a checkpoint of a release that kept no ledger.
      append_change(table_changes, {std::get<2>(ranked), false});
    }
    return;
  }
  Claim& claim = found->second;
  // A final copy stays, whatever becomes of the others.
  if (claim.since == for_good) return;
  claim.copies += change.adds ? change.copies : -change.copies;
  if (change.adds) claim.since = finality.watermark;
  if (claim.copies <= 0) key.claims.erase(found);
}

std::optional<std::int64_t> KeyClaims::settle(const Finality& finality, bool repeats_rows, Bytes& table_changes) {
  std::optional<std::int64_t> contested;
  for (auto& [name, key] : keys_) {
    auto highest_final = key.claims.begin();
    std::vector<std::int64_t> times;
    for (auto each = key.claims.begin(); each != key.claims.end(); ++each) {
      Claim& claim = each->second;
      if (claim.since < finality.final_before) claim = {1, for_good};
      if (claim.since == for_good) highest_final = each;
      times.push_back(claim.since);
    }
    if (keeps_latest_) {
      key.claims.erase(key.claims.begin(), highest_final);
    } else if (times.size() > 1) {
      std::ranges::nth_element(times, times.begin() + 1);
      if (times[1] == for_good) refuse(key);
      contested = std::min(times[1], contested.value_or(times[1]));
    }
    const std::string* highest = key.claims.empty() ? nullptr : &std::get<2>(key.claims.rbegin()->first);
    const bool stays = highest != nullptr && key.in_table == *highest;
    if (key.in_table && !stays) append_change(table_changes, {*key.in_table, false});
    if (highest != nullptr && (!stays || repeats_rows)) append_change(table_changes, {*highest, true});
  }
  return contested;
}

std::string KeyClaims::text() const {
  Bytes bytes(0);
  for (const auto& [name, key] : keys_) {
    for (const auto& [ranked, claim] : key.claims) {
      save_numbers(bytes, std::get<0>(ranked), std::get<1>(ranked), claim.copies, claim.since);
      bytes.append(std::get<2>(ranked));
    }
  }
  return std::string(bytes.view());
}

void KeyClaims::refuse(const Key& key) const {
  std::vector<Bytes> rows;
  for (const auto& [ranked, claim] : key.claims) {
    if (claim.since == for_good && rows.size() < 2) rows.push_back(padded(std::get<2>(ranked)));
  }
  const std::vector<Value> one = values_of(rows[0].view(), layout_);
  const std::vector<Value> other = values_of(rows[1].view(), layout_);
  std::vector<std::string> parts;
  for (const std::size_t part : layout_.key)
    parts.push_back(layout_.columns[part].name + " = " + shown_value(one[part]));
  std::size_t column = 0;
  while (identity_of({&one[column], 1}) == identity_of({&other[column], 1})) ++column;
  throw Error(ErrorKind::data,
              fmt::format("{}: two different rows have the key {}: {} is {} in one and {} in the other, and the table "
                          "can hold only one. Add a column that tells them apart to database.key, or set "
                          "database.latest = true to keep the latest by event time.",
                          layout_.place, list_of(parts, "and"), layout_.columns[column].name, shown_value(one[column]),
                          shown_value(other[column])));
}

}  // namespace weir
