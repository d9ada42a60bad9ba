#pragma once

#include <sys/types.h>

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "model/error.h"
#include "model/limits.h"
#include "os/fd.h"

namespace muster::os {

// Always close-on-exec.
[[nodiscard]] Result<Fd> open_file(const std::string& path, int flags, mode_t mode = 0);

// Stops reading, and refuses the file, beyond `most` bytes.
[[nodiscard]] Result<std::string> read_file(const std::string& path, std::size_t most = limits::kFileBytes);

// A file in memory alone, to be read from its start.
[[nodiscard]] Result<Fd> memory_file(std::string_view contents);

// Up to `most` bytes; fewer at the end of the file.
[[nodiscard]] Result<std::string> read_at(const Fd& file, std::int64_t offset, std::size_t most);
// An O_PATH descriptor, or none with errno set. /proc and its links are out of bounds: they show the reader's
// own process, or pass by folders that the reader may not enter.
[[nodiscard]] Fd find_outside_procfs(const std::string& path);
// Writes into a file that exists, such as one of a cgroup's.
[[nodiscard]] Result<> write_to(const std::string& path, std::string_view text);

// Durable and atomic: after a crash the file is whole, in its old or its new form. Only its owner can read
// it.
[[nodiscard]] Result<> replace_private_file(const std::string& path, std::string_view text);

// Makes the folder and its parents, where they are missing.
[[nodiscard]] Result<> make_folders(const std::string& path, mode_t mode);

// The names in a folder, in order; none if it can't be read.
[[nodiscard]] std::vector<std::string> list_folder(const std::string& path);

void remove_tree(const std::string& path);

[[nodiscard]] bool exists(const std::string& path);

// The working directory by the name under which the shell entered it, which other nodes are likelier to have.
[[nodiscard]] Result<std::string> working_directory();
[[nodiscard]] Result<std::string> absolute_path(const std::string& path);
[[nodiscard]] std::string parent_of(const std::string& path);

// Makes a state folder if need be, and locks it until the descriptor is closed or the process dies.
// `role` names who would hold it, for the refusal.
[[nodiscard]] Result<Fd> claim_folder(const std::string& path, std::string_view role);

}  // namespace muster::os
