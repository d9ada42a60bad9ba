#include "store/database.h"

namespace muster::store {

Result<std::optional<std::int64_t>> Database::integer(const char* sql,
                                                      std::initializer_list<Parameter> parameters) {
  std::optional<std::int64_t> found;
  MUSTER_TRY(run(sql, parameters, [&](const Row& row) -> Result<> {
    if (!found && !row.is_null(0)) found = row.integer(0);
    return {};
  }));
  return found;
}

bool is_postgres_url(std::string_view location) {
  return location.starts_with("postgresql://") || location.starts_with("postgres://");
}

}  // namespace muster::store
