#include "format/codec.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "format/units.h"
#include "model/text.h"

namespace muster::format {
namespace {

void report_unknown_key(Reader& reader, const Value& member, const std::vector<Field>& fields) {
  std::vector<std::string> names;
  names.reserve(fields.size());
  for (const Field& field : fields) names.emplace_back(field.name);
  reader.problem(member,
                 {.message = "unknown key " + in_quotes(member.key), .hint = suggest(member.key, names)});
}

// muster writes fields in their order, so the search begins after the last that was found.
const Field* field_named(std::span<const Field> fields, std::string_view name, std::size_t& next) {
  for (std::size_t left = fields.size(); left > 0; --left) {
    if (next >= fields.size()) next = 0;
    if (const Field& field = fields[next++]; field.name == name) return &field;
  }
  return nullptr;
}

}  // namespace

void* Field::locate(void* record) const {
  for (const Step step : path) record = step(record);
  return record;
}

Field Field::as_required() && {
  required = true;
  return std::move(*this);
}

Field make_field(std::string_view name, std::string_view help, const Type& type, Field::Step step) {
  return {.name = name, .help = help, .type = &type, .path = {step}};
}

Record Record::including(const Record& inner, Field::Step step, bool input_only) && {
  for (Field added : inner.fields) {
    if (std::ranges::count(fields, added.name, &Field::name) > 0) continue;
    added.path.insert(added.path.begin(), step);
    added.input_only |= input_only;
    fields.push_back(std::move(added));
  }
  return std::move(*this);
}

Record Record::keeping(Field private_field) && {
  private_fields.push_back(std::move(private_field));
  return std::move(*this);
}

void Record::read(Reader& reader, const Value& value, void* into) const {
  if (!reader.expect(value, Value::Kind::kMap) || !reader.expect_distinct_keys(value)) return;
  const std::size_t problems_before = reader.problems();
  for (std::size_t next = 0; const Value& member : value.items) {
    const Field* known = field_named(fields, member.key, next);
    if (known == nullptr && !reader.strict()) known = field_named(private_fields, member.key, next);
    if (known == nullptr) {
      if (reader.strict()) report_unknown_key(reader, member, fields);
    } else if (member.kind != Value::Kind::kNull) {
      const Reader::InField scope(reader, known->name);
      known->type->read(reader, member, known->locate(into));
    }
  }
  if (reader.problems() > problems_before) return;
  for (const Field& wanted : fields) {
    const Value* given = wanted.required ? value.find(wanted.name) : &value;
    if (given != nullptr && given->kind != Value::Kind::kNull) continue;
    reader.problem(value, {.message = fmt::format("the key '{}' is missing", wanted.name)});
  }
  if (check != nullptr && reader.problems() == problems_before) check(reader, value, into);
}

void Record::write(JsonWriter& json, const void* from) const {
  json.begin_map();
  const auto write_field = [&](const Field& each) {
    if (each.input_only) return;
    const void* member = each.locate(const_cast<void*>(from));  // Only input_only fields change their owner.
    const bool may_omit = (is_sparse || json.style() == JsonWriter::Style::kExact) && !each.required;
    if (may_omit && each.type->is_empty != nullptr && each.type->is_empty(member)) return;
    each.type->write(json.plain_key(each.name), member);
  };
  std::ranges::for_each(fields, write_field);
  if (json.style() == JsonWriter::Style::kExact) std::ranges::for_each(private_fields, write_field);
  json.end_map();
}

void Record::define(SchemaWriter& out) const {
  JsonWriter& json = out.json;
  json.begin_map().key("type").string("object").key("properties").begin_map();
  for (const Field& each : fields) {
    json.key(each.name);
    if (!each.help.empty()) json.begin_map().key("description").string(each.help).key("allOf").begin_list();
    each.type->schema(out);
    if (!each.help.empty()) json.end_list().end_map();
  }
  json.end_map().key("required").begin_list();
  for (const Field& each : fields) {
    if (each.required) json.string(each.name);
  }
  json.end_list().end_map();
}

void Record::refer(SchemaWriter& out) const {
  out.records.emplace(name, this);
  out.json.begin_map().key("$ref").string(fmt::format("#/components/schemas/{}", name)).end_map();
}

std::size_t read_name(Reader& reader, const Value& value, Names names) {
  if (!reader.expect(value, Value::Kind::kScalar)) return 0;
  auto found = std::ranges::find(names, value.text);
  if (found == names.end()) found = std::ranges::find(names, lower_case(value.text));
  if (found != names.end()) return found - names.begin();
  reader.problem(value, {.message = "unknown value " + in_quotes(value.text),
                         .hint = suggest(value.text, std::vector<std::string>(names.begin(), names.end()))});
  return 0;
}

void write_names_schema(SchemaWriter& out, Names names) {
  out.json.begin_map().key("type").string("string").key("enum").begin_list();
  for (const std::string_view name : names) out.json.string(name);
  out.json.end_list().end_map();
}

std::span<const Value> items_of(Reader& reader, const Value& value, std::vector<Value>& storage) {
  if (value.kind != Value::Kind::kScalar)
    return reader.expect(value, Value::Kind::kList) ? value.items : storage;
  for (const std::string_view part : split(value.text, ',')) {
    storage.push_back({.kind = Value::Kind::kScalar, .line = value.line, .text = std::string(part)});
  }
  return storage;
}

}  // namespace muster::format
