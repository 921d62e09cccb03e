#include "operator/adapters/log_port.hpp"

#include <charconv>
#include <sstream>

namespace giveway::controller {
namespace {

template <class Number>
Number numberIn(const std::string& name, const std::string& text) {
  Number number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || *end != '\0' || number < 0) throw InputError(name + " must be a whole number");
  return number;
}

constexpr std::string_view kLogs = "/logs/";
constexpr std::string_view kMemory = "/memory/";

LogQuery queryOf(const net::HttpRequest& request, std::string_view prefix) {
  if (!request.path.starts_with(prefix))
    throw InputError("ask for /logs/NAMESPACE/NAME, /memory/NAMESPACE/NAME or /memory/nodes");
  const auto token = request.headers.find("giveway-log-token");
  LogQuery query{request.path.substr(prefix.size()), token != request.headers.end() ? token->second : ""};
  std::istringstream parameters(request.query);
  for (std::string parameter; std::getline(parameters, parameter, '&');) {
    const std::string name = parameter.substr(0, parameter.find('='));
    const std::string value = parameter.substr(parameter.find('=') + 1);
    if (name == "offset") {
      query.offset = numberIn<std::int64_t>(name, value);
    } else if (name == "index") {
      query.index = numberIn<int>(name, value);
    } else if (name == "attempt") {
      query.attempt = numberIn<int>(name, value);
    } else if (name == "rank") {
      query.rank = numberIn<int>(name, value);
    } else if (name == "stream" && (value == "stdout" || value == "stderr")) {
      query.errors = value == "stderr";
    } else {
      throw InputError("the parameters are offset, index, rank, attempt, and stream=stdout or stderr");
    }
  }
  return query;
}

}  // namespace

void serveLogs(Controller& controller, const net::HttpRequest& request, const net::Respond& respond) {
  try {
    const auto reply = [respond](int status, std::string body) {
      // The API server's proxy rewrites what looks like HTML.
      respond(status == 200 ? net::Page{status, std::move(body), "application/octet-stream"}
                            : net::Page{status, body + "\n"});
    };
    if (request.path == "/memory/nodes") return controller.readMemory({}, reply);
    if (request.path.starts_with(kMemory)) return controller.readMemory(queryOf(request, kMemory), reply);
    controller.readLog(queryOf(request, kLogs), reply);
  } catch (const InputError& error) {
    respond({400, std::string(error.what()) + "\n"});
  }
}

}  // namespace giveway::controller
