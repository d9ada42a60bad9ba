#include "server/openapi.h"

#include <set>

#include "format/units.h"
#include "model/version.h"

namespace muster::server {
namespace {

using format::JsonWriter;
using format::SchemaWriter;

void write_json_content(SchemaWriter& out, const format::Record& record) {
  out.json.key("content").begin_map().key("application/json").begin_map().key("schema");
  record.refer(out);
  out.json.end_map().end_map();
}

void write_parameters(SchemaWriter& out, const Route& route) {
  JsonWriter& json = out.json;
  json.key("parameters").begin_list();
  if (const std::size_t open = route.path.find('{'); open != std::string_view::npos) {
    json.begin_map().key("name").string(route.path.substr(open + 1, route.path.find('}') - open - 1));
    json.key("in").string("path").key("required").literal("true");
    json.key("schema").literal(R"({"type":"string"})").end_map();
  }
  if (route.method == "GET" && route.input != nullptr) {
    for (const format::Field& field : route.input->fields) {
      json.begin_map().key("name").string(field.name).key("in").string("query");
      json.key("description").string(field.help).key("explode").literal("false").key("schema");
      field.type->schema(out);
      json.end_map();
    }
  }
  json.end_list();
}

void write_responses(SchemaWriter& out, const Route& route) {
  JsonWriter& json = out.json;
  json.key("responses").begin_map().key(std::to_string(route.status)).begin_map();
  json.key("description").string(net::status_text(route.status));
  if (route.output != nullptr) write_json_content(out, *route.output);
  if (!route.media_type.empty())
    json.key("content").begin_map().key(route.media_type).literal("{}").end_map();
  json.end_map().key("default").begin_map().key("description").string("A refusal");
  write_json_content(out, *form<api::Failure>());
  json.end_map().end_map();
}

void write_operation(SchemaWriter& out, const Route& route) {
  out.json.key(format::lower_case(route.method)).begin_map();
  out.json.key("operationId").string(route.name).key("summary").string(route.summary);
  if (route.access == Access::kAnyone) out.json.key("security").literal("[]");
  write_parameters(out, route);
  if (!route.input_type.empty()) {
    out.json.key("requestBody").begin_map().key("content").begin_map();
    out.json.key(route.input_type).literal("{}").end_map().end_map();
  }
  if (route.method != "GET" && route.input != nullptr) {
    out.json.key("requestBody").begin_map();
    write_json_content(out, *route.input);
    out.json.end_map();
  }
  write_responses(out, route);
  out.json.end_map();
}

// Defining one record may refer to more.
void write_schemas(SchemaWriter& out) {
  std::set<std::string_view> defined;
  out.json.key("schemas").begin_map();
  while (defined.size() < out.records.size()) {
    for (const auto& [name, record] : std::map(out.records)) {
      if (!defined.insert(name).second) continue;
      out.json.key(name);
      record->define(out);
    }
  }
  out.json.end_map();
}

}  // namespace

std::string openapi_document(std::span<const Route> routes) {
  JsonWriter json(JsonWriter::Style::kPublic);
  SchemaWriter out{.json = json};
  json.begin_map().key("openapi").string("3.1.0");
  json.key("info").begin_map().key("title").string("muster").key("version").string(version()).end_map();
  json.key("security").literal(R"([{"token":[]}])");

  std::map<std::string_view, std::vector<const Route*>> by_path;
  for (const Route& route : routes) by_path[route.path].push_back(&route);
  json.key("paths").begin_map();
  for (const auto& [path, operations] : by_path) {
    json.key(path).begin_map();
    for (const Route* route : operations) write_operation(out, *route);
    json.end_map();
  }
  json.end_map();

  json.key("components").begin_map();
  json.key("securitySchemes").literal(R"({"token":{"type":"http","scheme":"bearer"}})");
  write_schemas(out);
  return json.end_map().end_map().take();
}

}  // namespace muster::server
