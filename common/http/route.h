#pragma once

#include <cstdint>
#include <initializer_list>
#include <string_view>
#include <vector>

namespace tamp::http {

// The texts here are literals, and are not copied.
struct Parameter {
  enum class Place : uint8_t { kPath, kQuery, kHeader };
  enum class Kind : uint8_t { kText, kInteger, kFlag, kRepeated };

  Place place;
  Kind kind;
  std::string_view name;
  std::string_view description;
  bool required = false;

  constexpr Parameter Required() const { return {place, kind, name, description, true}; }
};

constexpr Parameter InPath(std::string_view name, std::string_view description) {
  return {Parameter::Place::kPath, Parameter::Kind::kText, name, description, true};
}
constexpr Parameter InHeader(std::string_view name, std::string_view description) {
  return {Parameter::Place::kHeader, Parameter::Kind::kText, name, description};
}
constexpr Parameter TextParameter(std::string_view name, std::string_view description) {
  return {Parameter::Place::kQuery, Parameter::Kind::kText, name, description};
}
constexpr Parameter IntegerParameter(std::string_view name, std::string_view description) {
  return {Parameter::Place::kQuery, Parameter::Kind::kInteger, name, description};
}
constexpr Parameter FlagParameter(std::string_view name, std::string_view description) {
  return {Parameter::Place::kQuery, Parameter::Kind::kFlag, name, description};
}
constexpr Parameter RepeatedParameter(std::string_view name, std::string_view description) {
  return {Parameter::Place::kQuery, Parameter::Kind::kRepeated, name, description};
}

// What a request or a successful reply carries. A reply that is kRefusal is always a 501.
enum class Content : uint8_t { kNone, kJson, kOptionalJson, kText, kFile, kRefusal };

// What the router matches, and all that /openapi.json says of it.
struct Route {
  // `pattern` reads like "/tables/{table}/plan", and each placeholder has to be among the parameters.
  Route(std::string_view method, std::string_view pattern, std::string_view summary,
        std::initializer_list<Parameter> parameters, Content takes = Content::kNone, Content gives = Content::kJson);

  std::string_view method;
  std::string_view pattern;
  std::string_view summary;
  std::vector<Parameter> parameters;
  Content takes;
  Content gives;
};

}  // namespace tamp::http
