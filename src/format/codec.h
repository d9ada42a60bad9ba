#pragma once

#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "format/json_writer.h"
#include "format/reader.h"
#include "format/value.h"

namespace muster {
template <class T>
class Boxed;
struct Command;
class GpuSet;
struct HostList;
struct Mount;
struct Quantity;
template <class Container>
class Shared;
}  // namespace muster

// Each field is named once, in a Record. Reading YAML, JSON and flags, writing JSON, the help text and the
// OpenAPI schemas all follow from that table.
//
// To make a struct or an enum known, declare `record_of(Tag<T>)` or `names_of(Tag<T>)` for it.
namespace muster::format {

template <class T>
struct Tag {};

struct Record;

// Writes JSON Schema, and notes the records that it has referred to.
struct SchemaWriter {
  JsonWriter& json;
  std::map<std::string_view, const Record*> records;
};

// What can be done with a value of one type, with the type erased so that the walking code exists once.
struct Type {
  enum class Shape : std::uint8_t { kOther, kSwitch, kList, kMap };  // How a flag gives it.

  void (*read)(Reader& reader, const Value& value, void* into);
  void (*write)(JsonWriter& json, const void* from);
  void (*schema)(SchemaWriter& out);
  bool (*is_empty)(const void* value) = nullptr;
  Shape shape = Shape::kOther;
};

struct Field {
  using Step = void* (*)(void* owner);

  std::string_view name;
  std::string_view help;
  const Type* type = nullptr;
  std::vector<Step> path;  // From the record to the member.
  bool required = false;
  bool input_only = false;

  [[nodiscard]] void* locate(void* record) const;
  [[nodiscard]] Field as_required() &&;
};

struct Record {
  std::string_view name;
  std::vector<Field> fields;
  // Judges the whole, once its fields have been read without a problem.
  void (*check)(Reader& reader, const Value& value, void* record) = nullptr;

  bool is_sparse = false;  // What it leaves out is never written, not even as null.
  // Stored, but neither taken from people nor shown to them.
  std::vector<Field> private_fields;

  // Adds another record's fields, as if they were this one's own.
  [[nodiscard]] Record including(const Record& inner, Field::Step step, bool input_only = false) &&;

  [[nodiscard]] Record keeping(Field private_field) &&;

  void read(Reader& reader, const Value& value, void* into) const;
  void write(JsonWriter& json, const void* from) const;
  void define(SchemaWriter& out) const;
  void refer(SchemaWriter& out) const;
};

template <class T>
concept IsRecord = requires { record_of(Tag<T>{}); };
template <class T>
concept IsNamedEnum = requires { names_of(Tag<T>{}); };

// Scalars, whose members are defined in scalars.cpp.
template <class T>
struct Codec {
  static void read(Reader& reader, const Value& value, T& into);
  static void write(JsonWriter& json, const T& from);
  static void schema(SchemaWriter& out);
};

// The few with rules of their own. A command is a list of words, or one line for bash.
#define MUSTER_OWN_CODEC(T)                                           \
  template <>                                                         \
  struct Codec<T> {                                                   \
    using Held = T;                                                   \
    static void read(Reader& reader, const Value& value, Held& into); \
    static void write(JsonWriter& json, const Held& from);            \
    static void schema(SchemaWriter& out);                            \
  }
MUSTER_OWN_CODEC(std::string);
MUSTER_OWN_CODEC(Command);
MUSTER_OWN_CODEC(GpuSet);
MUSTER_OWN_CODEC(HostList);
MUSTER_OWN_CODEC(Mount);
MUSTER_OWN_CODEC(Quantity);
#undef MUSTER_OWN_CODEC

template <IsRecord T>
struct Codec<T> {
  static void read(Reader& reader, const Value& value, T& into) {
    record_of(Tag<T>{}).read(reader, value, &into);
  }
  static void write(JsonWriter& json, const T& from) { record_of(Tag<T>{}).write(json, &from); }
  static void schema(SchemaWriter& out) { record_of(Tag<T>{}).refer(out); }
};

using Names = std::span<const std::string_view>;  // Of an enum's values, in their order.

[[nodiscard]] std::size_t read_name(Reader& reader, const Value& value, Names names);
void write_names_schema(SchemaWriter& out, Names names);

template <IsNamedEnum T>
[[nodiscard]] std::string_view name_of(T value) {
  return names_of(Tag<T>{})[static_cast<std::size_t>(value)];
}

template <IsNamedEnum T>
struct Codec<T> {
  static void read(Reader& reader, const Value& value, T& into) {
    into = static_cast<T>(read_name(reader, value, names_of(Tag<T>{})));
  }
  static void write(JsonWriter& json, T from) { json.string(name_of(from)); }
  static void schema(SchemaWriter& out) { write_names_schema(out, names_of(Tag<T>{})); }
};

template <class Maybe, class T = typename Maybe::value_type>
struct MaybeCodec {
  static void read(Reader& reader, const Value& value, Maybe& into) {
    Codec<T>::read(reader, value, into ? *into : into.emplace());
  }
  static void write(JsonWriter& json, const Maybe& from) {
    if (from) {
      Codec<T>::write(json, *from);
    } else {
      json.literal("null");
    }
  }
  static void schema(SchemaWriter& out) {
    out.json.begin_map().key("anyOf").begin_list();
    Codec<T>::schema(out);
    out.json.literal(R"({"type":"null"})").end_list().end_map();
  }
};

template <class T>
struct Codec<std::optional<T>> : MaybeCodec<std::optional<T>> {};
template <class T>
struct Codec<Boxed<T>> : MaybeCodec<Boxed<T>> {};

// A list's items. A scalar counts as a list of its comma-separated parts, which are kept in `storage`.
[[nodiscard]] std::span<const Value> items_of(Reader& reader, const Value& value,
                                              std::vector<Value>& storage);

template <class List, class T = typename List::value_type>
struct ListCodec {
  static constexpr Type::Shape kShape = Type::Shape::kList;

  static void read(Reader& reader, const Value& value, List& into) {
    into.clear();
    std::vector<Value> storage;
    const std::span<const Value> items = items_of(reader, value, storage);
    if constexpr (requires { into.reserve(0); }) into.reserve(items.size());
    for (const Value& item : items) {
      T element{};
      Codec<T>::read(reader, item, element);
      into.insert(into.end(), std::move(element));
    }
  }
  static void write(JsonWriter& json, const List& from) {
    json.begin_list();
    for (const T& item : from) Codec<T>::write(json, item);
    json.end_list();
  }
  static void schema(SchemaWriter& out) {
    out.json.begin_map().key("type").string("array").key("items");
    Codec<T>::schema(out);
    out.json.end_map();
  }
};

template <class T>
struct Codec<std::vector<T>> : ListCodec<std::vector<T>> {};
template <class T>
struct Codec<std::set<T>> : ListCodec<std::set<T>> {};

// Reading adds to what is there, so that a flag can set one variable of a job file's many.
template <class T>
struct Codec<std::map<std::string, T>> {
  static constexpr Type::Shape kShape = Type::Shape::kMap;
  static void read(Reader& reader, const Value& value, std::map<std::string, T>& into) {
    if (!reader.expect(value, Value::Kind::kMap) || !reader.expect_distinct_keys(value)) return;
    for (const Value& member : value.items) {
      T& item = into[member.key] = {};
      // A variable may be empty, but an amount that is left out is a mistake.
      if (member.kind != Value::Kind::kNull || !std::is_same_v<T, std::string>)
        Codec<T>::read(reader, member, item);
    }
  }
  static void write(JsonWriter& json, const std::map<std::string, T>& from) {
    json.begin_map();
    for (const auto& [key, item] : from) Codec<T>::write(json.key(key), item);
    json.end_map();
  }
  static void schema(SchemaWriter& out) {
    out.json.begin_map().key("type").string("object").key("additionalProperties");
    Codec<T>::schema(out);
    out.json.end_map();
  }
};

template <class Container>
struct Codec<Shared<Container>> : Codec<Container> {
  static void read(Reader& reader, const Value& value, Shared<Container>& into) {
    Codec<Container>::read(reader, value, into.edit());
  }
  static void write(JsonWriter& json, const Shared<Container>& from) {
    Codec<Container>::write(json, from.get());
  }
};

template <class T>
[[nodiscard]] consteval Type make_type() {
  Type type{.read = [](Reader& reader, const Value& value,
                       void* into) { Codec<T>::read(reader, value, *static_cast<T*>(into)); },
            .write = [](JsonWriter& json,
                        const void* from) { Codec<T>::write(json, *static_cast<const T*>(from)); },
            .schema = &Codec<T>::schema};
  if constexpr (requires(T value) { value.empty(); }) {
    type.is_empty = [](const void* value) { return static_cast<const T*>(value)->empty(); };
  } else if constexpr (std::is_same_v<T, bool> || requires(T value) { value.has_value(); }) {
    type.is_empty = [](const void* value) { return !*static_cast<const T*>(value); };
  }
  if constexpr (std::is_same_v<T, bool>) type.shape = Type::Shape::kSwitch;
  if constexpr (requires { Codec<T>::kShape; }) type.shape = Codec<T>::kShape;
  if constexpr (
      requires { Codec<typename T::value_type>::kShape; } && requires(T value) { value.has_value(); }) {
    type.shape = Codec<typename T::value_type>::kShape;
  }
  return type;
}

template <class T>
inline constexpr Type kType = make_type<T>();

template <auto Member>
struct MemberOf;

template <class Owner, class T, T Owner::* Member>
struct MemberOf<Member> {
  using Held = T;
  static void* step(void* owner) { return &(static_cast<Owner*>(owner)->*Member); }
};

[[nodiscard]] Field make_field(std::string_view name, std::string_view help, const Type& type,
                               Field::Step step);

template <auto Member>
[[nodiscard]] Field field(std::string_view name, std::string_view help = {}) {
  return make_field(name, help, kType<typename MemberOf<Member>::Held>, &MemberOf<Member>::step);
}

template <class T>
[[nodiscard]] std::string to_json(const T& value, JsonWriter::Style style) {
  JsonWriter json(style);
  Codec<T>::write(json, value);
  return json.take();
}

// Sets what the value gives, and leaves the rest of `into` as it is.
template <class T>
[[nodiscard]] Result<> decode(Reader reader, const Value& value, T& into) {
  Codec<T>::read(reader, value, into);
  return reader.result();
}

// For what muster has written.
template <class T>
[[nodiscard]] Result<T> from_json(std::string_view json) {
  const Result<Value> value = parse_json(json, kAnyNumberOfValues);
  MUSTER_TRY(value);
  T decoded{};
  MUSTER_TRY(decode(Reader(Reader::From::kMuster), *value, decoded));
  return decoded;
}

}  // namespace muster::format
