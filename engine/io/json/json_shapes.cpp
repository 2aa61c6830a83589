#include "io/json/json_shapes.hpp"

#include <algorithm>
#include <cstring>

#include "types/text.hpp"
#include "types/utf8.hpp"

namespace weir {
namespace {

// What a decoder remembers. Past either, it starts afresh.
constexpr std::size_t most_outlines = 1024;
constexpr std::size_t most_steps = 32768;
constexpr std::size_t longest_remembered_bytes = std::size_t{128} * 1024;
/// Lines with more scalars are read one at a time.
constexpr std::size_t most_scalars_side_by_side = 128;

}  // namespace

template <JsonShapes::Then then>
[[gnu::noinline]] std::size_t JsonShapes::follow_many(const Part part, const char* text, std::span<Cursor> lines,
                                                      JsonToken* tokens) noexcept {
  Cursor* kept = lines.data();
  for (Cursor& cursor : lines) {
    const std::uint32_t line = cursor.line;
    const char* const end = follow(part, then, text + cursor.offset, tokens + line);
    if (end == nullptr) [[unlikely]]
      continue;
    if (kept != &cursor) [[unlikely]]
      cursor = *kept;
    *kept++ = {line, static_cast<std::uint32_t>(end - text)};
  }
  return static_cast<std::size_t>(kept - lines.data());
}

std::span<const JsonShapes::Group> JsonShapes::read_many(const char* text, std::span<const std::uint32_t> starts) {
  for (std::uint32_t line = 0; line < starts.size(); ++line) cursors_[line] = {line, starts[line]};
  groups_.clear();
  branches_.assign(1, {first_step_, 0, std::span(cursors_).first(starts.size())});
  while (!branches_.empty()) {
    const auto [step, scalars, lines] = branches_.back();
    branches_.pop_back();
    if (step == nullptr || scalars > most_scalars_side_by_side) {
      groups_.push_back({nullptr, lines});
      continue;
    }
    if (many_tokens_.size() <= scalars * most_lines) many_tokens_.resize((scalars + 1) * most_lines);
    const auto follow_step = step->then == Then::scalar ? follow_many<Then::scalar>
                             : step->then == Then::step ? follow_many<Then::step>
                                                        : follow_many<Then::line_end>;
    const std::size_t kept = follow_step(step->part, text, lines, &many_tokens_[scalars * most_lines]);
    if (kept < lines.size()) branches_.push_back({step->alternative, scalars, lines.subspan(kept)});
    if (kept == 0) continue;
    if (step->then == Then::line_end) {
      groups_.push_back({step->places.get(), lines.first(kept)});
    } else {
      branches_.push_back({step->next, scalars + (step->then == Then::scalar ? 1 : 0), lines.first(kept)});
    }
  }
  return groups_;
}

JsonShapes::Line JsonShapes::read_unknown(std::string_view lines) {
  const std::string_view line = lines.substr(0, find_line_end(lines, 0));
  const char* const end = line.data() + line.size();
  fault_.clear();
  JsonPlaces places;
  if (line.size() > limits::row_bytes || trimmed(line).empty() || !trace_outline(line) ||
      !outlines_.map(outline_, places, fault_)) {
    return {nullptr, end};
  }
  ++outlines_mapped_;
  if (outline_.size() <= longest_remembered_bytes) return {remember_outline(std::move(places)), end};
  passing_places_ = std::move(places);
  return {&passing_places_, end};
}

void JsonShapes::set_spellings(std::span<const JsonSpelling> spellings) {
  outlines_.set_spellings(spellings);
  forget_outlines();
}

void JsonShapes::forget_outlines() noexcept {
  steps_.clear();
  first_step_ = nullptr;
  known_outlines_ = 0;
}

bool JsonShapes::trace_outline(std::string_view line) {
  if (!trimmed(line).starts_with('{')) {
    fault_ = "this is not a JSON object: weir reads one whole object on each line, or an array of objects";
    return false;
  }
  if (trimmed(line) == "{") {
    fault_ = "malformed JSON: outside an array, an object must end on its line; jq -c puts each on one";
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

const JsonPlaces* JsonShapes::remember_outline(JsonPlaces places) {
  if (known_outlines_ == most_outlines || steps_.size() > most_steps) forget_outlines();
  ++known_outlines_;
  std::string_view rest = outline_;
  for (Step** link = &first_step_;; link = &(*link)->next) {
    Step step;
    const std::string_view part =
        rest.substr(0, std::min(rest.substr(0, sizeof(Bytes16)).find(scalar_mark), sizeof(Bytes16)));
    std::memcpy(&step.part.bytes, part.data(), part.size());
    step.part.size = static_cast<std::uint32_t>(part.size());
    rest.remove_prefix(part.size());
    // A full part is always followed by another step, so that outlines can part ways there.
    if (part.size() < sizeof(Bytes16)) step.then = take(rest, scalar_mark) ? Then::scalar : Then::line_end;

    const auto is_same = [&](const Step& other) {
      return other.part.size == part.size() && std::memcmp(&other.part.bytes, part.data(), part.size()) == 0 &&
             other.then == step.then;
    };
    while (*link != nullptr && (*link)->part.size >= part.size() && !is_same(**link)) link = &(*link)->alternative;
    if (*link == nullptr || !is_same(**link)) {
      step.alternative = *link;
      *link = &steps_.emplace_back(std::move(step));
    }
    if ((*link)->then != Then::line_end) continue;
    (*link)->places = std::make_unique<JsonPlaces>(std::move(places));
    return (*link)->places.get();
  }
}

}  // namespace weir
