#include "formats/json_shapes.hpp"

#include <algorithm>
#include <cstring>

#include "value/text.hpp"
#include "value/utf8.hpp"

namespace weir {
namespace {

// What a decoder remembers. Past either, it starts afresh.
constexpr std::size_t most_shapes = 1024;
constexpr std::size_t most_outline_bytes = std::size_t{256} * 1024;

std::vector<JsonShape::Step> steps_of(std::string_view outline) {
  std::vector<JsonShape::Step> steps;
  while (!outline.empty()) {
    const std::string_view part = outline.substr(0, std::min<std::size_t>(outline.substr(0, 8).find(scalar_mark), 8));
    JsonShape::Step& step = steps.emplace_back();
    std::memcpy(&step.bytes, part.data(), part.size());
    std::memset(&step.mask, 0xFF, part.size());
    step.size = static_cast<std::uint32_t>(part.size());
    outline.remove_prefix(part.size());
    step.ends_in_scalar = take(outline, scalar_mark);
  }
  return steps;
}

}  // namespace

JsonShapes::Line JsonShapes::read_other(std::string_view lines) {
  for (auto shape = recent_.begin() + 1; shape != recent_.end() && *shape != nullptr; ++shape) {
    if (const char* end = match(**shape, lines.data())) {
      std::rotate(recent_.begin(), shape, shape + 1);
      return {recent_[0], end};
    }
  }
  const std::string_view line = lines.substr(0, find_line_end(lines, 0));
  fault_.clear();
  const bool is_traced = line.size() <= limits::row_bytes && !trimmed(line).empty() && trace_outline(line);
  const JsonShape* shape = is_traced ? find_shape() : nullptr;
  if (shape != nullptr && !shape->steps.empty()) {
    std::shift_right(recent_.begin(), recent_.end(), 1);
    recent_[0] = shape;
  }
  return {shape, line.data() + line.size()};
}

bool JsonShapes::trace_outline(std::string_view line) {
  if (!trimmed(line).starts_with('{')) {
    fault_ = "the line is not a JSON object: JSON Lines has one whole object on each line";
    return false;
  }
  outline_.clear();
  const char* const line_end = line.data() + line.size();
  const char* copied = line.data();
  std::size_t scalars = 0;
  std::size_t depth = 0;
  for (const char* at = line.data(); at != line_end;) {
    const char c = *at;
    if (c == '{' || c == '[') {
      if (++depth > limits::json_depth) {
        fault_ = "the JSON is nested deeper than the limit of " + std::to_string(limits::json_depth) + " levels";
        return false;
      }
    } else if (c == '}' || c == ']') {
      depth -= depth > 0 ? 1 : 0;
    } else if (c != ',' && c != ':' && !is_blank(c)) {
      if (tokens_.size() == scalars) tokens_.emplace_back();
      const char* const end = scan_json_scalar(at, tokens_[scalars]);
      if (end == nullptr) {
        fault_ = "malformed JSON at " + quoted_excerpt({at, line_end});
        return false;
      }
      const char* next = end;
      while (is_blank(*next)) ++next;
      // A member's name belongs to the outline.
      if (*next != ':') {
        outline_.append(copied, at).push_back(scalar_mark);
        copied = end;
        ++scalars;
      }
      at = next;
      continue;
    }
    ++at;
  }
  outline_.append(copied, line_end);
  return true;
}

const JsonShape* JsonShapes::find_shape() {
  if (const auto known = shapes_.find(outline_); known != shapes_.end()) return &known->second;
  JsonShape shape;
  if (!outlines_.map(outline_, shape.places, fault_)) return nullptr;
  if (outline_.size() <= most_outline_bytes) shape.steps = steps_of(outline_);
  if (shapes_.size() == most_shapes || outline_bytes_ > most_outline_bytes) {
    shapes_.clear();
    recent_ = {};
    outline_bytes_ = 0;
  }
  outline_bytes_ += outline_.size();
  return &shapes_.emplace(outline_, std::move(shape)).first->second;
}

}  // namespace weir
