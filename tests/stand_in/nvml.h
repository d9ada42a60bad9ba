#pragma once

#include <cstdlib>
#include <string>

// What the stand-in's files share.

// A GPU, or with a start one of its MIG instances.
struct Card {
  int index = 0;
  int start = -1;
};

enum Result : unsigned char {
  kSuccess = 0,
  kInvalid = 2,
  kNotSupported = 3,
  kNotFound = 6,
  kTooSmall = 7,
  kNoDriver = 9,
  kTimeout = 10,
  kLost = 15,
  kInUse = 19,
  kNoResources = 23,
  kWrongVersion = 25
};

inline int setting(const char* name, int otherwise) {
  const char* value = std::getenv(name);
  return value == nullptr ? otherwise : static_cast<int>(std::strtol(value, nullptr, 10));
}

// Where it keeps what a real driver would, so that this outlives a process and a test can see and change it.
inline std::string state_folder() {
  const char* folder = std::getenv("STAND_IN_STATE");
  return folder == nullptr ? "/nonexistent" : folder;
}
