#pragma once

#include <functional>
#include <string>
#include <unordered_map>

#include "kube/api.h"
#include "kube/json.h"

namespace muster::kube {

// Tells of all objects of one kind, and of each change to them: it lists them in pages, watches from there,
// resumes where a watch broke off, and lists again when that is too long ago.
class Reflector {
 public:
  struct Kind {
    std::string name;
    std::string path;
    std::string field_selector;
    bool goes_by_uid = false;  // Else an object's key is NAMESPACE/NAME, or NAME.
    bool is_custom = false;    // A cluster may well not have it.
  };
  struct Hooks {
    std::function<void(const std::string& key, Json object)> on_object;
    std::function<void(const std::string& key)> on_gone;
    std::function<void()> on_state;
  };
  enum class State : std::uint8_t {
    kListing,  // What has been told may be a part of the truth.
    kCurrent,
    kBroken,   // It is worth waiting for.
    kRefused,  // The cluster lacks the kind, or we the right to read it.
  };

  // Requires: `api` is destroyed before the loop runs again without this.
  Reflector(net::Loop& loop, Api& api, Kind kind, Hooks hooks);

  [[nodiscard]] State state() const { return state_; }
  // Whether it has ever been current or refused.
  [[nodiscard]] bool has_answered() const { return has_answered_; }
  // Empty unless it is broken or refused.
  [[nodiscard]] const std::string& trouble() const { return trouble_; }
  // Something names an object of this kind, so the kind may have been installed by now.
  void hurry();
  // Tells of every object again.
  void start_over();

 private:
  void go_on();
  void list(const std::string& page);
  void take_page(const Answer& answer);
  void watch();
  [[nodiscard]] bool take_bytes(std::string_view bytes);
  [[nodiscard]] bool take_event(Json event);
  void take_object(Json object);
  void drop_unlisted();
  [[nodiscard]] std::string key_of(Json object) const;
  void fail(const Answer& answer);
  void set_state(State state, std::string trouble = {});

  Api& api_;
  Kind kind_;
  Hooks hooks_;
  net::Timer pause_;
  State state_ = State::kListing;
  std::string trouble_;
  std::string version_;                         // From which to watch. Empty until a list is whole.
  std::unordered_map<std::string, int> known_;  // With the last listing that had each.
  int listings_ = 0;
  int failures_ = 0;
  std::string unread_;  // Of the watch.
  Instant began_;
  bool has_answered_ = false;
  bool is_paused_ = false;
  bool wants_a_list_ = false;
};

}  // namespace muster::kube
