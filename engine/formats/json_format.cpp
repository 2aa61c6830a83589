#include "formats/json_format.hpp"

#include <algorithm>

#include "formats/json_parser.hpp"
#include "plan/place.hpp"
#include "value/utf8.hpp"

namespace weir {
namespace {

class JsonFormat final : public TextFormat {
 public:
  JsonFormat(const InputPlan& input, const InputFile& file, ValueParser values, const ReaderOptions& options)
      : input_(input), file_(file), values_(std::move(values)), log_(options.log) {}

  std::optional<Progress> read_preamble(Lines lines) override {
    if (lines.text.empty() && lines.more_follows) return std::nullopt;
    warn_of_misspelt_fields(lines.text);
    return Progress{};
  }
  std::size_t complete_rows_size(std::string_view lines) override { return lines.size(); }
  std::unique_ptr<RowParser> make_parser() const override { return std::make_unique<JsonParser>(input_, values_); }

 private:
  /// A missing member is null, so a misspelt name would otherwise pass in silence.
  void warn_of_misspelt_fields(std::string_view lines) const {
    JsonShapes shapes(input_);
    std::vector<bool> unseen = input_.used;
    std::vector<std::string> members;
    for (std::size_t at = 0; at < lines.size(); at = next_line(lines, at)) {
      const JsonPlaces* places = shapes.read(lines.substr(at)).places;
      if (places == nullptr) continue;
      if (members.empty()) members = shapes.outlines().member_names();
      for (std::size_t field = 0; field < unseen.size(); ++field) {
        if (places->fields[field].kind != JsonPlace::Kind::missing) unseen[field] = false;
      }
      if (std::ranges::count(unseen, true) == 0) return;
    }
    std::erase_if(members, [&](const std::string& member) {
      return std::ranges::find(input_.fields, member, &Field::name) != input_.fields.end();
    });
    for (std::size_t field = 0; field < unseen.size(); ++field) {
      const std::string& name = input_.fields[field].name;
      const std::string* near = unseen[field] ? closest(name, members) : nullptr;
      if (near == nullptr) continue;
      log_(LogLevel::warning, file_.place() + ": the first lines have no member " + quoted_excerpt(name) +
                                  ", so it is null there. Did you mean " + quoted_excerpt(*near) + "?");
    }
  }

  const InputPlan& input_;
  const InputFile& file_;
  ValueParser values_;
  std::function<void(LogLevel, std::string_view)> log_;
};

}  // namespace

std::unique_ptr<TextFormat> make_json_format(const InputPlan& input, const InputFile& file, ValueParser values,
                                             const ReaderOptions& options) {
  return std::make_unique<JsonFormat>(input, file, std::move(values), options);
}

}  // namespace weir
