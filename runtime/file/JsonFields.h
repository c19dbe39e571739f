// Reads the fields of a manifest, which may hold anything at all.
#pragma once

#include "runtime/Error.h"
#include "runtime/Tensor.h"

#include <nlohmann/json.hpp>

namespace tenon::runtime::fields {

using Json = nlohmann::json;

template <typename... Parts>
[[noreturn]] void invalid(const Parts &...parts) {
  fail(TENON_BAD_MODULE, parts...);
}

inline const Json &required(const Json &object, const char *key) {
  if (!object.contains(key))
    invalid("'", key, "' is missing");
  return object[key];
}

inline std::string parseText(const Json &value) { return value.get<std::string>(); }

inline size_t parseSize(const Json &value) {
  if (!value.is_number_unsigned() || value.get<size_t>() > largestSize)
    invalid("a size is not a whole number from 0 to ", largestSize);
  return value.get<size_t>();
}

inline std::string optionalText(const Json &object, const char *key) {
  return object.contains(key) ? parseText(object[key]) : "";
}

inline size_t optionalSize(const Json &object, const char *key) {
  return object.contains(key) ? parseSize(object[key]) : 0;
}

template <typename Parse>
auto optionalList(const Json &object, const char *key, Parse parse) {
  std::vector<decltype(parse(object))> items;
  if (!object.contains(key))
    return items;
  if (!object[key].is_array())
    invalid("'", key, "' is not a list");
  for (const Json &item : object[key])
    items.push_back(parse(item));
  return items;
}

} // namespace tenon::runtime::fields
