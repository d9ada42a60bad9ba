#include "slurm/job_notes.h"

#include <numeric>

#include "format/ranges.h"
#include "format/slurm_variables.h"
#include "model/limits.h"
#include "slurm/values.h"

namespace muster::slurm {

Notes notes_for(const Given& given, const Size& size, std::span<const std::int64_t> tasks) {
  Notes notes;
  for (const char* option :
       {"qos",           "nice",          "wckey",         "constraint",      "licenses",
        "reservation",   "nodes",         "ntasks",        "ntasks-per-node", "ntasks-per-gpu",
        "cpus-per-task", "cpus-per-gpu",  "mincpus",       "overcommit",      "gres",
        "gpus",          "gpus-per-node", "gpus-per-task", "mail-type",       "mail-user"}) {
    if (given.has(option)) notes[option] = given.text(option);
  }
  for (const auto& [option, memory] : {std::pair("mem", size.memory),
                                       {"mem-per-cpu", size.memory_per_cpu},
                                       {"mem-per-gpu", size.memory_per_gpu}}) {
    if (memory) notes[option] = memory_text(*memory);
  }
  note_hosts(notes, "nodelist", size.on_nodes);
  note_hosts(notes, "exclude", size.exclude_nodes);
  if (size.tasks || size.tasks_per_node) {
    notes["tasks"] = std::to_string(std::reduce(tasks.begin(), tasks.end()));
    notes["layout"] = format::slurm_counts(tasks);
  }
  return notes;
}

Given options_in(const Notes& notes) {
  Given given;
  for (const auto& [option, text] : notes) given.set(option, text);
  return given;
}

void note_hosts(Notes& notes, const std::string& option, const HostList& hosts) {
  notes.erase(option);
  std::string text = format::host_list_text(hosts.names);
  if (!text.empty() && option.size() + text.size() <= limits::kNoteBytes) notes[option] = std::move(text);
}

}  // namespace muster::slurm
