#include "io/checkpoint/checkpoint_inputs.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <utility>

#include "io/checksum.hpp"
#include "io/file_set/file_list.hpp"
#include "io/mark.hpp"

namespace weir {

InputFingerprints::InputFingerprints(std::span<const InputPlan* const> inputs, std::uint64_t sure_bytes)
    : sure_bytes_(sure_bytes) {
  for (const InputPlan* input : inputs) {
    auto file = std::make_unique<InputFile>(input->file.path);
    struct stat status{};
    ::fstat(file->descriptor(), &status);
    const Fingerprint now{file->size_bytes().value_or(0), nanoseconds_of(status.st_mtim), status.st_ino,
                          nanoseconds_of(status.st_ctim), Digest()};
    inputs_.push_back({input->name, std::move(file), now, std::make_unique<BlockChecksums>(now.size_bytes)});
  }
  std::ranges::sort(inputs_, {}, [](const Input& input) { return input.now.size_bytes; });
}

std::string InputFingerprints::compare(Saved& saved) {
  Saved::require(saved.number<std::size_t>() == inputs_.size());
  for (std::size_t left = inputs_.size(); left > 0; --left) {
    const auto input = std::ranges::find(inputs_, saved.text(), &Input::name);
    Saved::require(input != inputs_.end());
    Fingerprint before;
    saved.read(before.size_bytes, before.modified_ns, before.inode, before.changed_ns, before.digest.bytes,
               before.digest.hash);
    if (const std::string change = change_of(*input, before); !change.empty()) {
      return fmt::format("{}, the input of \"{}\", {}", input->file->place(), input->name, change);
    }
    input->now.digest = before.digest;
  }
  return {};
}

std::string InputFingerprints::change_of(const Input& input, const Fingerprint& before) const {
  const Fingerprint& now = input.now;
  if (now.size_bytes != before.size_bytes) {
    return fmt::format("has changed since the checkpoint: it had {} bytes and has {}", before.size_bytes,
                       now.size_bytes);
  }
  if (before.digest.bytes < before.size_bytes && now.modified_ns != before.modified_ns) {
    return "may have changed: it has another modification time, and the checkpoint was taken too early to hold a "
           "hash of all of it";
  }
  if (now.size_bytes > sure_bytes_ && now.inode == before.inode && now.changed_ns == before.changed_ns) return {};
  Digest digest;
  for (std::vector<char> block; digest.bytes < before.digest.bytes && extend(input, digest, block);) {
  }
  return digest == before.digest ? "" : "has changed since the checkpoint: its size is the same, its content is not";
}

bool InputFingerprints::extend(const Input& input, Digest& digest, std::vector<char>& block) {
  const std::size_t size = std::min<std::uint64_t>(BlockChecksums::block_bytes, input.now.size_bytes - digest.bytes);
  if (size == 0) return false;
  std::optional<std::uint64_t> of_block = input.checksums->get(digest.bytes);
  if (!of_block) {
    block.resize(size);
    if (input.file->read_at(digest.bytes, block.data(), size) != size) return false;
    of_block = checksum({block.data(), size});
  }
  const std::array pair{digest.hash, *of_block};
  digest = {digest.bytes + size, checksum(write_mark(pair))};
  return true;
}

BlockChecksums* InputFingerprints::checksums_of(std::string_view name) noexcept {
  const auto input = std::ranges::find(inputs_, name, &Input::name);
  return input != inputs_.end() && input->now.size_bytes > sure_bytes_ ? input->checksums.get() : nullptr;
}

void InputFingerprints::start() {
  thread_ = std::jthread([this](const std::stop_token& stop) {
    try {
      hash_all(stop);
    } catch (const std::exception&) {
      // The digest stays short, which is safe. The file's reader reports what is wrong with it.
    }
    const std::scoped_lock lock(mutex_);
    is_ready_ = true;
    became_ready_.notify_all();
  });
}

void InputFingerprints::hash_all(const std::stop_token& stop) {
  std::uint64_t hashed_before = 0;
  std::vector<char> block;
  for (Input& input : inputs_) {
    for (Digest digest = input.now.digest; !stop.stop_requested() && extend(input, digest, block);) {
      const std::scoped_lock lock(mutex_);
      input.now.digest = digest;
      is_ready_ = hashed_before + digest.bytes >= sure_bytes_;
      if (is_ready_) became_ready_.notify_all();
      // This thread takes a core from a worker, and the others wait for that one.
      input.is_left_to_reader = is_ready_ && input.checksums->is_left_to_reader();
      if (input.is_left_to_reader) break;
    }
    const std::scoped_lock lock(mutex_);
    hashed_before += input.now.digest.bytes;
  }
}

void InputFingerprints::save(Bytes& to) {
  std::unique_lock lock(mutex_);
  became_ready_.wait(lock, [this] { return is_ready_; });
  save_numbers(to, inputs_.size());
  std::vector<char> block;
  for (Input& input : inputs_) {
    Fingerprint& now = input.now;
    while (input.is_left_to_reader && input.checksums->reaches(now.digest.bytes) && extend(input, now.digest, block)) {
    }
    save_text(to, input.name);
    save_numbers(to, now.size_bytes, now.modified_ns, now.inode, now.changed_ns, now.digest.bytes, now.digest.hash);
  }
}

}  // namespace weir
