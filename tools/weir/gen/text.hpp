#pragma once

#include <span>
#include <string>
#include <vector>
#include <weir/value.hpp>

#include "gen/workload.hpp"

namespace weir::gen {

/// Spells an input's rows as CSV, or as JSON Lines if the path ends in `.jsonl`.
class TextFormat {
 public:
  TextFormat(const Input& input, const std::string& path) {
    const bool is_json = path.ends_with(".jsonl");
    marks_.emplace_back(is_json ? "{" : "");
    for (const std::string& field : input.fields) {
      const std::string name = field.substr(0, field.find(':'));
      const std::string quote = is_json && field.ends_with(":string") ? "\"" : "";
      if (marks_.size() > 1) marks_.back() += ',';
      if (is_json) marks_.back() += '"' + name + "\":" + quote;
      if (!is_json) header_ += name + (&field == &input.fields.back() ? '\n' : ',');
      marks_.push_back(quote);
    }
    marks_.back() += is_json ? "}\n" : "\n";
  }

  [[nodiscard]] const std::string& header() const noexcept { return header_; }

  /// `out` is anything that can `append` text.
  template <typename Out>
  void write(std::span<const Value> row, Out& out) const {
    auto mark = marks_.begin();
    for (const Value& value : row) {
      out.append(*mark++);
      if (value.type() == Type::string) {
        out.append(value.raw_text());
      } else {
        out.append(value.to_string());
      }
    }
    out.append(*mark);
  }

 private:
  std::string header_;
  /// What stands before each value of a line, and lastly after them all.
  std::vector<std::string> marks_;
};

}  // namespace weir::gen
