#include "common/http/openapi.h"

#include <array>
#include <cctype>

#include "common/base/json.h"

namespace tamp::http {
namespace {

constexpr const char* kOpenApiFrame = R"({
  "openapi": "3.0.3",
  "components": {
    "securitySchemes": {"bearer": {"type": "http", "scheme": "bearer"}, "basic": {"type": "http", "scheme": "basic"}},
    "responses": {"Error": {"description": "An error, with its cause", "content": {"application/json": {"schema": {
      "type": "object",
      "required": ["code", "error"],
      "properties": {"code": {"type": "integer"}, "error": {"type": "string"}}}}}}}
  },
  "security": [{"bearer": []}, {"basic": []}, {}]
})";

Json ParameterJson(const Parameter& parameter) {
  // In the order of Place, and of Kind.
  constexpr std::array kPlaces{"path", "query", "header"};
  constexpr std::array kTypes{"string", "integer", "boolean", "array"};
  Json json;
  json["name"] = parameter.name;
  json["in"] = kPlaces.at(static_cast<size_t>(parameter.place));
  json["description"] = parameter.description;
  json["required"] = parameter.required;
  json["schema"]["type"] = kTypes.at(static_cast<size_t>(parameter.kind));
  if (parameter.kind == Parameter::Kind::kRepeated) json["schema"]["items"]["type"] = "string";
  return json;
}

Json MediaTypes(Content content) {
  Json types;
  if (content == Content::kFile) {
    types["application/octet-stream"]["schema"] = StringMap{{"type", "string"}, {"format", "binary"}};
  } else if (content == Content::kText) {
    types["text/*"]["schema"]["type"] = "string";
  } else {
    types["application/json"]["schema"] = Json::object();
  }
  return types;
}

Json RequestBodyJson(Content content) {
  Json body;
  body["required"] = content != Content::kOptionalJson;
  body["content"] = MediaTypes(content);
  if (content == Content::kFile) {
    Json form;
    form["type"] = "object";
    form["properties"]["file"] = body["content"]["application/octet-stream"]["schema"];
    body["content"]["multipart/form-data"]["schema"] = std::move(form);
  } else {
    body["content"]["application/json"]["schema"]["type"] = "object";
  }
  return body;
}

// GET /tables/{name}/plan is getTablesByNamePlan.
std::string OperationId(const Route& route) {
  std::string id = ToLower(route.method);
  bool starts_word = true;
  for (const char c : route.pattern) {
    const bool is_letter = std::isalnum(static_cast<unsigned char>(c)) != 0;
    if (c == '{') id += "By";
    if (is_letter) id += starts_word ? ToUpper({&c, 1}) : std::string(1, c);
    starts_word = !is_letter;
  }
  return id;
}

Json OperationJson(const Route& route, const ApiFacts& facts) {
  const Result<Request> sample = MakeRequest(std::string(route.method), route.pattern);
  const Role role = facts.role_needed(*sample);
  Json operation;
  operation["operationId"] = OperationId(route);
  operation["summary"] = route.summary;
  operation["tags"].push_back(sample->path.empty() ? "console" : sample->path.front());
  operation["x-tamp-role"] = role == Role::kNone ? "none" : role == Role::kRead ? "read" : "admin";
  if (role == Role::kNone) operation["security"] = Json::array();
  for (const Parameter& parameter : route.parameters) operation["parameters"].push_back(ParameterJson(parameter));
  if (route.takes != Content::kNone) operation["requestBody"] = RequestBodyJson(route.takes);
  Json& responses = operation["responses"];
  responses[route.gives == Content::kRefusal ? "501" : "default"]["$ref"] = "#/components/responses/Error";
  if (route.gives == Content::kRefusal) return operation;
  responses["200"]["description"] = "Success";
  if (route.gives != Content::kNone) responses["200"]["content"] = MediaTypes(route.gives);
  return operation;
}

}  // namespace

void AddOpenApiRoute(Router& router, ApiFacts facts) {
  router.Add({"GET", "/openapi.json", "Describe this server's routes", {}},
             [&router, facts = std::move(facts)](const Request&) -> Result<Response> {
               TAMP_ASSIGN(Json document, ParseJson(kOpenApiFrame));
               document["info"] = StringMap{{"title", facts.title}, {"version", facts.version}};
               for (const Route* route : router.routes()) {
                 document["paths"][std::string(route->pattern)][ToLower(route->method)] = OperationJson(*route, facts);
               }
               return JsonResponse(document);
             });
}

}  // namespace tamp::http
