#include "agent/pmix.h"

#include <fmt/core.h>
#include <pmix.h>
#include <pmix_server.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>
#include <deque>
#include <mutex>

#include "model/text.h"
#include "os/files.h"
#include "os/shared_library.h"

namespace muster::agent {
namespace {

#define MUSTER_PMIX(name) library_.find<decltype(name)>(#name)

// The library's callbacks have no argument for us, and run on its thread.
struct Mailbox {
  struct OpenFence {
    pmix_modex_cbfunc_t done = nullptr;
    void* argument = nullptr;
  };

  std::mutex lock;
  std::vector<protocol::Message> news;
  std::deque<OpenFence> fences;
  std::size_t tasks = 0;
  os::Fd bell{::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};

  void post(protocol::Message message) {
    news.push_back(std::move(message));
    ::eventfd_write(bell.get(), 1);
  }
};

Mailbox& mailbox() {
  static Mailbox only;
  return only;
}

pmix_status_t on_fence(const pmix_proc_t* members, std::size_t count, const pmix_info_t*, std::size_t,
                       char* bytes,  // NOLINT(readability-non-const-parameter): the library's signature.
                       std::size_t size, pmix_modex_cbfunc_t done, void* argument) {
  const std::scoped_lock held(mailbox().lock);
  if (count != mailbox().tasks && (count != 1 || members[0].rank != PMIX_RANK_WILDCARD))
    return PMIX_ERR_NOT_SUPPORTED;
  mailbox().fences.push_back({.done = done, .argument = argument});
  mailbox().post(protocol::Fence{.bytes = size == 0 ? std::string() : std::string(bytes, size)});
  return PMIX_SUCCESS;
}

pmix_status_t on_abort(const pmix_proc_t*, void*, int status, const char*, pmix_proc_t*, std::size_t,
                       pmix_op_cbfunc_t, void*) {
  const std::scoped_lock held(mailbox().lock);
  mailbox().post(protocol::StepAbort{.status = status});
  return PMIX_OPERATION_SUCCEEDED;
}

std::string numbers_text(const std::vector<int>& numbers) {
  std::vector<std::string> texts;
  texts.reserve(numbers.size());
  for (const int number : numbers) texts.push_back(std::to_string(number));
  return joined(texts, ",");
}

// What the library allocates for these is not given back: they are made once, in a process that soon ends.
class Server final : public PmixServer {
 public:
  Server(os::SharedLibrary library, std::string name) : library_(library), name_(std::move(name)) {}
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  ~Server() override {
    if (is_serving_) MUSTER_PMIX(PMIx_server_finalize)();
    if (!folder_.empty()) os::remove_tree(folder_);
  }

  Result<> serve(const protocol::RunStep& step) {
    const auto is_ours = [&](const protocol::StepPeer& peer) {
      return std::ranges::count(peer.tasks, step.programs.front().task) > 0;
    };
    const auto own = step.programs.empty() ? step.pmix.end() : std::ranges::find_if(step.pmix, is_ours);
    if (own == step.pmix.end()) return fail(ErrorCode::kInvalid, "this node is not among the step's");
    if (MUSTER_PMIX(PMIx_Info_load) == nullptr)
      return fail(ErrorCode::kSystem, "the node's PMIx is older than 4.2");
    std::string folder = "/tmp/muster-pmix-XXXXXX";
    if (::mkdtemp(folder.data()) == nullptr) return os::cannot("make a folder like", folder);
    folder_ = folder;

    static pmix_server_module_t callbacks{.abort = on_abort, .fence_nb = on_fence};
    std::vector<pmix_info_t> options{text(PMIX_SERVER_TMPDIR, folder_), text(PMIX_SYSTEM_TMPDIR, folder_),
                                     text(PMIX_HOSTNAME, own->node)};
    MUSTER_TRY(check(MUSTER_PMIX(PMIx_server_init)(&callbacks, options.data(), options.size()), "start"));
    is_serving_ = true;
    std::vector<pmix_info_t> facts = facts_of(step.pmix, *own);
    return check(
        MUSTER_PMIX(PMIx_server_register_nspace)(process(0).nspace, static_cast<int>(own->tasks.size()),
                                                 facts.data(), facts.size(), nullptr, nullptr),
        "take the step");
  }

  Result<Environment> variables_for(int task) override {
    const pmix_proc_t client = process(task);
    MUSTER_TRY(check(
        MUSTER_PMIX(PMIx_server_register_client)(&client, ::getuid(), ::getgid(), nullptr, nullptr, nullptr),
        "take a task"));
    char** assignments = nullptr;
    MUSTER_TRY(check(MUSTER_PMIX(PMIx_server_setup_fork)(&client, &assignments), "prepare a task"));
    Environment variables;
    for (; assignments != nullptr && *assignments != nullptr; ++assignments) {
      const std::string_view each = *assignments;
      variables.emplace(each.substr(0, each.find('=')), each.substr(each.find('=') + 1));
    }
    return variables;
  }

  [[nodiscard]] int news() const override { return mailbox().bell.get(); }

  std::vector<protocol::Message> take_news() override {
    const std::scoped_lock held(mailbox().lock);
    eventfd_t rings = 0;
    ::eventfd_read(news(), &rings);
    return std::exchange(mailbox().news, {});
  }

  void complete_fence(std::string bytes) override {
    std::unique_lock held(mailbox().lock);
    if (mailbox().fences.empty()) return;
    const Mailbox::OpenFence fence = mailbox().fences.front();
    mailbox().fences.pop_front();
    held.unlock();
    auto* kept = new std::string(std::move(bytes));
    fence.done(
        PMIX_SUCCESS, kept->data(), kept->size(), fence.argument,
        [](void* released) { delete static_cast<std::string*>(released); }, kept);
  }

 private:
  [[nodiscard]] pmix_proc_t process(int task) const {
    pmix_proc_t process{.rank = static_cast<pmix_rank_t>(task)};
    name_.copy(process.nspace, PMIX_MAX_NSLEN);
    return process;
  }

  [[nodiscard]] pmix_info_t fact(const char* key, const void* value, pmix_data_type_t type) const {
    pmix_info_t info{};
    MUSTER_PMIX(PMIx_Info_load)(&info, key, value, type);
    return info;
  }
  [[nodiscard]] pmix_info_t text(const char* key, const std::string& value) const {
    return fact(key, value.c_str(), PMIX_STRING);
  }
  [[nodiscard]] pmix_info_t number(const char* key, std::size_t value) const {
    const auto narrow = static_cast<std::uint32_t>(value);
    return fact(key, &narrow, PMIX_UINT32);
  }

  // From the two maps, the library works out each task's node and its rank there.
  [[nodiscard]] std::vector<pmix_info_t> facts_of(const std::vector<protocol::StepPeer>& peers,
                                                  const protocol::StepPeer& own) const {
    std::vector<std::string> nodes;
    std::vector<std::string> tasks;
    std::size_t size = 0;
    for (const protocol::StepPeer& peer : peers) {
      nodes.push_back(peer.node);
      tasks.push_back(numbers_text(peer.tasks));
      size += peer.tasks.size();
    }
    mailbox().tasks = size;
    char* node_map = nullptr;
    char* task_map = nullptr;
    MUSTER_PMIX(PMIx_generate_regex)(joined(nodes, ",").c_str(), &node_map);
    MUSTER_PMIX(PMIx_generate_ppn)(joined(tasks, ";").c_str(), &task_map);
    return {text(PMIX_JOBID, name_),
            number(PMIX_UNIV_SIZE, size),
            number(PMIX_JOB_SIZE, size),
            number(PMIX_MAX_PROCS, size),
            number(PMIX_APPNUM, 0),
            number(PMIX_NUM_NODES, peers.size()),
            number(PMIX_LOCAL_SIZE, own.tasks.size()),
            text(PMIX_LOCAL_PEERS, numbers_text(own.tasks)),
            text(PMIX_TMPDIR, folder_),
            text(PMIX_NSDIR, folder_),
            fact(PMIX_NODE_MAP, node_map, PMIX_REGEX),
            fact(PMIX_PROC_MAP, task_map, PMIX_REGEX)};
  }

  [[nodiscard]] Result<> check(pmix_status_t status, std::string_view action) const {
    if (status == PMIX_SUCCESS || status == PMIX_OPERATION_SUCCEEDED) return {};
    return fail(ErrorCode::kSystem,
                fmt::format("PMIx could not {}: {}", action, MUSTER_PMIX(PMIx_Error_string)(status)));
  }

  os::SharedLibrary library_;
  std::string name_;
  std::string folder_;
  bool is_serving_ = false;
};

}  // namespace

Result<std::unique_ptr<PmixServer>> PmixServer::start(std::string name, const protocol::RunStep& step) {
  const Result<os::SharedLibrary> library = os::SharedLibrary::load("libpmix.so.2");
  if (!library)
    return fail(ErrorCode::kSystem, "PMIx is not installed on the node", "on Debian it is libpmix2");
  auto server = std::make_unique<Server>(*library, std::move(name));
  MUSTER_TRY(server->serve(step));
  return server;
}

}  // namespace muster::agent
