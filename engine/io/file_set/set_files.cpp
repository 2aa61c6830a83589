#include "io/file_set/set_files.hpp"

#include <fmt/core.h>
#include <sys/resource.h>

#include <algorithm>
#include <weir/error.hpp>

#include "io/checksum.hpp"
#include "io/format.hpp"
#include "io/open.hpp"
#include "io/text/line_stream.hpp"
#include "io/text/lines.hpp"
#include "types/limits.hpp"

namespace weir {

FileHead FileHead::of(std::string_view text) noexcept { return {text.size(), checksum(text)}; }

bool FileHead::begins(std::string_view text) const noexcept {
  return text.size() >= size_bytes && checksum(text.substr(0, size_bytes)) == hash;
}

std::string read_head(const InputFile& file, const std::string& encoding) {
  const GrowingFile growing{file.descriptor()};
  InputFile from_start(file.place(), &growing);
  LineStream stream(from_start, encoding);
  const auto wanted = [&] { return find_line_end(stream.lines().text, 0) + 1 + FileHead::bytes_behind_first_line; };
  try {
    while (stream.lines().text.size() < wanted() && stream.fill(FileHead::bytes_behind_first_line)) {
    }
  } catch (const Error&) {
    // Its reader says what is wrong, if the file is ever read.
  }
  return std::string(stream.lines().text.substr(0, wanted()));
}

std::unique_ptr<InputFile> open_listed(const std::string& path, const FileStatus& state) {
  try {
    auto file = std::make_unique<InputFile>(path);
    return FileStatus::of(file->descriptor()).id == state.id ? std::move(file) : nullptr;
  } catch (const Error&) {
    const std::optional<FileStatus> now = FileStatus::of(path);
    if (now && now->id == state.id) throw;
    return nullptr;
  }
}

SetFiles::SetFiles(const InputPlan& input, ReaderOptions options) : input_(input), options_(std::move(options)) {
  // Other inputs, the outputs and the workers need descriptors too.
  if (rlimit limit{}; ::getrlimit(RLIMIT_NOFILE, &limit) == 0)
    most_open_ = std::clamp<rlim_t>(limit.rlim_cur / 10, 3, most_open_);
}

SetFile& SetFiles::add(const ListedFile& listed, SetFile::Role role) {
  SetFile& file = add_saved(next_number_, listed);
  file.role = role;
  file.is_read = role != SetFile::Role::read;
  if (file.is_read) return file;
  scan_times_of(file);
  queue(file);
  return file;
}

SetFile& SetFiles::add_saved(std::uint64_t number, const ListedFile& listed) {
  if (number >= limits::files) {
    throw Error(ErrorKind::io, fmt::format("{}: this is past the limit of {} files for one input. Split the job.",
                                           input_.file.path, limits::files));
  }
  next_number_ = std::max(next_number_, number + 1);
  SetFile& file = all_.emplace_back();
  file.number = number;
  file.place = listed.path;
  file.state = listed.state;
  file.is_rotated = listed.is_rotated;
  return file;
}

void SetFiles::scan_times_of(SetFile& file) {
  if (options_.scan.reach == TimeScan::Reach::nothing || (options_.scan.is_stopping && options_.scan.is_stopping()))
    return;
  const bool reads_all = options_.scan.reach == TimeScan::Reach::all_rows;
  const std::shared_ptr<OpenFile> open = open_reader_of(
      file, {reads_all ? options_.chunk_bytes : FileHead::bytes_behind_first_line, [](LogLevel, std::string_view) {}});
  if (open) file.floors = scan_times(*open->reader, open->input, options_.scan);
  file.watermark.set(file.own_watermark(input_));
}

void SetFiles::queue(SetFile& file) {
  dequeue(file);
  file.is_read = false;
  if (options_.scan.reach != TimeScan::Reach::nothing) file.rank = file.watermark.get();
  queue_.insert(&file);
}

std::shared_ptr<OpenFile> SetFiles::open_reader_of(const SetFile& file, ReaderOptions options) const {
  auto open = std::make_shared<OpenFile>();
  open->input = input_;
  open->input.file.path = file.place;
  if (input_.file.follow) {
    if (format_of(file.place, input_.file.format) == Format::weir) {
      throw Error(ErrorKind::pipeline,
                  file.place + ": a .weir file cannot be followed. Pipe it in, or remove `follow`.");
    }
    open->handle = open_listed(file.place, file.state);
    if (!open->handle) return nullptr;
    // What is read is then covered by the head that the follower has taken.
    open->growing = {open->handle->descriptor(), file.state.size_bytes};
    options.growing = &open->growing;
  }
  open->reader = open_file_reader(open->input, options);
  if (input_.file.follow) return open;
  const std::optional<FileStatus> now = FileStatus::of(file.place);
  if (now && now->id == file.state.id && now->size_bytes >= file.state.size_bytes) return open;
  throw Error(ErrorKind::io, fmt::format("{}: the file was replaced or cut while {} was read. Run again once the files "
                                         "are complete, or set follow = true.",
                                         file.place, input_.file.path));
}

bool SetFiles::open(SetFile& file) {
  file.open = open_reader_of(file, {options_.chunk_bytes, options_.log});
  if (!file.open) return false;
  opened_.push_back(&file);
  file.open->growing.digest = &file.digest;
  if (!file.mark.empty()) file.open->reader->resume(file.mark);
  if (file.open->handle) file.head_text = read_head(*file.open->handle, input_.file.encoding);
  return true;
}

void SetFiles::close(SetFile& file) {
  if (!file.open) return;
  if (file.gate.rows > 0 || !input_.file.follow) file.mark = file.open->reader->mark();
  file.open.reset();
  std::string().swap(file.head_text);
  std::erase(opened_, &file);
}

}  // namespace weir
