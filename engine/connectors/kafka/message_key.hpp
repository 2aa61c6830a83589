#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>
#include <weir/value.hpp>

namespace weir::kafka {

/// Takes a message's key apart, in any of the forms that producers give it. One thread uses it.
class MessageKey {
 public:
  enum class Form : std::uint8_t {
    none,
    /// Not JSON, or JSON that is taken as it stands.
    text,
    /// A JSON string, or any scalar in an envelope or a frame.
    scalar,
    object,
    unreadable,
  };

  struct Member {
    /// With dots, where a field reaches into a nested object.
    std::string name;
    /// Empty for an object or an array.
    std::string_view scalar;
  };

  /// `fields` outlives it.
  explicit MessageKey(std::span<const Field> fields);
  MessageKey(const MessageKey&) = delete;
  MessageKey& operator=(const MessageKey&) = delete;
  ~MessageKey();

  /// What the other calls return holds until the next of these, and while `key` does.
  Form read(std::string_view key);
  /// Of a text or a scalar, as it is spelled. Of an unreadable key, the reason.
  [[nodiscard]] std::string_view text() const noexcept { return text_; }
  [[nodiscard]] std::span<const Member> members() const noexcept { return members_; }
  /// Null if an object has none for this field. A field such as `after.id` also takes the member `id`.
  [[nodiscard]] const Member* member_for(std::string_view field) const noexcept;

 private:
  class Walk;

  Form unreadable(std::string_view reason) noexcept;

  std::unique_ptr<Walk> walk_;
  std::string_view text_;
  std::vector<Member> members_;
};

}  // namespace weir::kafka
