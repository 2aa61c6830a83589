#include "io/json/json_members.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <weir/error.hpp>

#include "plan/input_rules.hpp"
#include "plan/place.hpp"
#include "state/saved.hpp"
#include "types/text.hpp"
#include "types/utf8.hpp"

namespace weir {
namespace {

constexpr std::size_t checked_json_rows = 1000;
/// Bounds the work where the names of members are data.
constexpr std::size_t most_compared_names = 4096;
constexpr std::size_t most_spellings = 4 * limits::fields;
constexpr std::string_view array_item = ".[].";

std::string_view first_part(std::string_view name) noexcept { return name.substr(0, name.find('.')); }
bool is_nested(std::string_view name) noexcept { return name.find('.') != std::string_view::npos; }
bool is_in_array(std::string_view name) noexcept { return name.find(array_item) != std::string_view::npos; }

/// The parts that two dotted names share do not make them near.
bool is_near_name(std::string_view field, std::string_view member) {
  while (is_nested(field) && is_nested(member) && equal_in_any_case(first_part(field), first_part(member))) {
    field.remove_prefix(first_part(field).size() + 1);
    member.remove_prefix(first_part(member).size() + 1);
  }
  while (is_nested(field) && is_nested(member) && equal_in_any_case(last_part(field), last_part(member))) {
    field.remove_suffix(last_part(field).size() + 1);
    member.remove_suffix(last_part(member).size() + 1);
  }
  const std::string candidate(member);
  return closest(field, {&candidate, 1}) != nullptr;
}

bool is_in_change_event(std::string_view name) noexcept {
  take(name, "payload.");
  return name.starts_with("after.") || name.starts_with("before.");
}

}  // namespace

MemberCheck::Search::Search(const InputPlan& input) : shapes(input) {
  for (std::size_t field = 0; field < input.fields.size(); ++field) {
    const std::string& name = input.fields[field].name;
    declared.insert(name);
    std::size_t dot = name.find('.');
    for (std::size_t depth = 0; dot != std::string::npos && depth < limits::json_depth; ++depth) {
      declared.insert(name.substr(0, dot));
      dot = name.find('.', dot + 1);
    }
    fields_by_last_part.emplace(in_lower_case(last_part(name)), field);
  }
}

MemberCheck::MemberCheck(const InputPlan& input, std::string place)
    : input_(input), place_(std::move(place)), is_over_(!input.checks_members), findings_(input.fields.size()) {}

void MemberCheck::look_at(std::string_view lines, bool is_last) {
  for (std::size_t at = 0; !is_over_ && at < lines.size();) {
    if (!search_) search_ = std::make_unique<Search>(input_);
    const std::uint64_t known = search_->shapes.outlines_mapped();
    const JsonShapes::Line line = search_->shapes.read(lines.substr(at));
    at = next_line(lines, line.end - lines.data());
    if (line.places == nullptr) continue;
    ++rows_;
    const bool is_new = search_->shapes.outlines_mapped() != known;
    if (is_new) note_outline(*line.places);
    if (rows_ == checked_json_rows || (is_new && std::ranges::all_of(findings_, &Finding::has_own_name))) finish();
  }
  if (is_last && !is_over_) finish();
}

void MemberCheck::note_outline(const JsonPlaces& places) {
  for (std::size_t field = 0; field < findings_.size(); ++field) {
    const bool is_there = places.fields[field].kind != JsonPlace::Kind::missing ||
                          (places.event && places.event->before[field].kind != JsonPlace::Kind::missing);
    if (!is_there) continue;
    findings_[field].has_own_name = true;
    if (!findings_[field].has_other_case || !is_parsed(input_, field)) continue;
    // The earlier rows have gone on, with a value that may be another member's.
    const std::string& other = std::ranges::find(spellings_, field, &JsonSpelling::field)->name;
    throw Error(ErrorKind::data,
                fmt::format("{}: row {} has the member {}, and earlier rows have only {}. Declare both in `fields`; if "
                            "they are the same, join them with coalesce.",
                            place_, rows_, quoted_excerpt(input_.fields[field].name), quoted_excerpt(other)));
  }
  search_->shapes.outlines().list_members([this](std::string_view name) { note_member(name); });
}

void MemberCheck::note_member(std::string_view name) {
  if (search_->declared.contains(name)) return;
  const auto [first, last] = search_->fields_by_last_part.equal_range(in_lower_case(last_part(name)));
  const auto lacks_it = [&](const auto& entry) {
    return !findings_[entry.second].has_own_name && equal_in_any_case(input_.fields[entry.second].name, name);
  };
  if (const auto entry = std::find_if(first, last, lacks_it); entry != last && spellings_.size() < most_spellings) {
    if (std::ranges::count(spellings_, name, &JsonSpelling::name) > 0) return;
    spellings_.push_back({std::string(name), entry->second});
    findings_[entry->second].has_other_case = true;
    return;
  }
  for (auto entry = first; entry != last; ++entry) {
    std::string& suspect = findings_[entry->second].suspect;
    const std::string& own = input_.fields[entry->second].name;
    const bool is_at_other_depth = is_in_array(name) || std::ranges::count(own, '.') != std::ranges::count(name, '.');
    // The name itself is a better guess than a near one.
    if (is_at_other_depth && !equal_in_any_case(last_part(suspect), last_part(own))) suspect = name;
  }
  if (is_in_array(name) || search_->compared.size() == most_compared_names) return;
  if (!search_->compared.emplace(name).second) return;
  for (std::size_t field = 0; field < findings_.size(); ++field) {
    Finding& finding = findings_[field];
    if (!is_parsed(input_, field) || finding.has_own_name || finding.has_other_case || !finding.suspect.empty())
      continue;
    if (is_near_name(input_.fields[field].name, name)) finding.suspect = name;
  }
}

void MemberCheck::finish() {
  for (std::size_t field = 0; field < findings_.size(); ++field) {
    const Finding& finding = findings_[field];
    if (!is_parsed(input_, field) || finding.has_own_name || finding.has_other_case || finding.suspect.empty())
      continue;
    if (std::ranges::count(input_.file.optional, input_.fields[field].name) == 0) refuse(field);
  }
  is_over_ = true;
  search_.reset();
}

void MemberCheck::refuse(std::size_t field) const {
  const std::string name = quoted_excerpt(input_.fields[field].name);
  const std::string& suspect = findings_[field].suspect;
  std::string way_out = "Declare the field under that name";
  if (is_in_array(suspect)) {
    way_out = "A field cannot reach into an array: make rows of its objects, as jq -c '.NAME[]' does";
  } else if (is_in_change_event(suspect) && input_.file.format != Format::debezium_json) {
    way_out = "If they are change events, set format = \"debezium-json\"";
  }
  throw Error(ErrorKind::data,
              fmt::format("{}: {} the member {}, but there is {}. {}. If rows may lack it, set optional = [{}].",
                          place_, rows_ == checked_json_rows ? "none of the first 1,000 rows has" : "no row has", name,
                          quoted_excerpt(suspect), way_out, name));
}

std::string MemberCheck::mark() const {
  if (is_over_ && spellings_.empty()) return {};
  Bytes mark;
  save_numbers(mark, spellings_.size());
  for (const JsonSpelling& spelling : spellings_) {
    save_text(mark, spelling.name);
    save_numbers(mark, spelling.field);
  }
  if (is_over_) return std::string(mark.view());
  save_numbers(mark, rows_);
  for (const Finding& finding : findings_) {
    save_numbers(mark, finding.has_own_name);
    save_text(mark, finding.suspect);
  }
  return std::string(mark.view());
}

void MemberCheck::resume(std::string_view mark) {
  Bytes padded;
  padded.append(mark);
  Saved saved(padded.view());
  for (auto count = saved.empty() ? 0 : saved.number(); count > 0; --count) {
    const JsonSpelling& spelling =
        spellings_.emplace_back(JsonSpelling{std::string(saved.text()), saved.number<std::size_t>()});
    Saved::require(spelling.field < findings_.size());
    findings_[spelling.field].has_other_case = true;
  }
  is_over_ = saved.empty();
  if (is_over_) return;
  saved.read(rows_);
  for (Finding& finding : findings_) {
    saved.read(finding.has_own_name);
    finding.suspect = saved.text();
  }
}

}  // namespace weir
