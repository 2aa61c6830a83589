#include "runtime/sources/file_fields.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <charconv>
#include <filesystem>
#include <weir/error.hpp>

#include "runtime/sources/row_run.hpp"
#include "types/text.hpp"

namespace weir {
namespace {

/// A partition's folder has `%2F` and the like for what a name cannot hold.
std::string unescaped_folder(std::string_view name) {
  std::string text;
  for (std::size_t at = 0; at < name.size(); ++at) {
    unsigned code = 0;
    const char* const digits = name.data() + at + 1;
    const bool is_escape =
        name[at] == '%' && at + 2 < name.size() && std::from_chars(digits, digits + 2, code, 16).ptr == digits + 2;
    text += is_escape ? static_cast<char>(code) : name[at];
    if (is_escape) at += 2;
  }
  return text;
}

}  // namespace

FileFields::FileFields(const InputPlan& input) : input_(input), values_(value_parser_of(input, input.file)) {
  for (std::size_t field = 0; field < input.fields.size(); ++field) {
    if (input.used[field] && gives(source_of(input, field))) constants_.push_back({field});
  }
}

void FileFields::fill(RowBatch& batch) {
  const std::string& path = batch.part.file != nullptr ? batch.part.file->place : input_.file.path;
  if (path != path_) {
    path_ = path;
    for (Constant& constant : constants_) read(constant);
  }
  for (const Constant& constant : constants_) {
    batch.columns[constant.field].reserve(batch.rows);
    batch.columns[constant.field].fill(batch.rows, constant.value);
  }
}

void FileFields::read(Constant& constant) const {
  namespace fs = std::filesystem;
  const FieldSource source = source_of(input_, constant.field);
  constant.value = {};
  if (source == FieldSource::folder) return read_folder(constant);
  struct stat status{};
  if (path_ == "-" || ::stat(path_.c_str(), &status) != 0) return;
  if (source == FieldSource::file_size) {
    constant.value = static_cast<std::int64_t>(status.st_size);
  } else if (source == FieldSource::file_time) {
    const std::int64_t milliseconds = (status.st_mtim.tv_sec * 1000) + (status.st_mtim.tv_nsec / 1'000'000);
    const auto ticks = rescale(milliseconds, 3, static_cast<unsigned>(input_.resolution));
    if (ticks) constant.value = Timestamp{*ticks, input_.resolution};
  } else {
    std::error_code ignored;
    const fs::path whole = fs::absolute(path_, ignored).lexically_normal();
    constant.text = source == FieldSource::file_name ? whole.filename() : whole;
    constant.value = std::string_view(constant.text);
  }
}

void FileFields::read_folder(Constant& constant) const {
  const auto& [name, type] = input_.fields[constant.field];
  bool is_found = false;
  for (const std::filesystem::path& folder : std::filesystem::path(path_).parent_path()) {
    const std::string text = unescaped_folder(folder.native());
    if (!text.starts_with(name + "=")) continue;
    constant.text = text.substr(name.size() + 1);
    is_found = true;
  }
  if (!is_found) {
    throw Error(ErrorKind::data, fmt::format("{}: the table is PARTITIONED BY {}, and this file is in no folder such "
                                             "as {}=value. Move it into one.",
                                             path_, name, name));
  }
  if (constant.text == input_.sql->default_partition || constant.text == "__HIVE_DEFAULT_PARTITION__") return;
  const ValueParser& parser = values_.of(constant.field);
  const Flaw flaw = parser.parse(constant.text, type, constant.value, {}, &constant.wide);
  if (flaw == Flaw::none) return;
  throw Error(ErrorKind::data, fmt::format("{}: {}: {}. Rename the folder, or declare the column as STRING.", path_,
                                           name, parser.explain(flaw, constant.text, type)));
}

}  // namespace weir
