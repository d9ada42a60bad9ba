#pragma once

#include <cstdint>
#include <string>
#include <vector>

// Whether this machine is fit to be a node. It changes nothing that lasts, and may run beside an agent.
namespace muster::agent {

struct Diagnosis {
  enum class Verdict : std::uint8_t { kOk, kWarning, kFailed };  // Jobs run despite a warning.

  std::string check;
  Verdict verdict = Verdict::kOk;
  std::string finding;
  std::string remedy;
};

// Its driver, cgroups, limits, disk, clock and libraries.
[[nodiscard]] std::vector<Diagnosis> examine_machine(const std::string& state);

// Where these are empty, the state folder says what the agent has joined.
struct Destination {
  std::string server;
  std::string token;
};

// Its agent, the way to its server, that server's certificate and clock, and its own credential.
[[nodiscard]] std::vector<Diagnosis> examine_link(const std::string& state, const Destination& given);

}  // namespace muster::agent
