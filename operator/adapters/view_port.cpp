#include "operator/adapters/view_port.hpp"

#include "api/base64.hpp"
#include "api/calls.hpp"

namespace giveway::controller {

void serveViews(Controller& controller, const net::HttpRequest& request, const net::Respond& respond) {
  const auto reply = [respond](int status, std::string body) {
    // The API server's proxy rewrites what looks like HTML.
    const char* type = api::isPacked(body) ? "application/octet-stream" : "application/json";
    respond(status == api::status::kDone ? net::Page{status, std::move(body), type}
                                         : net::Page{status, body + "\n"});
  };
  const auto question = request.headers.find(api::kQuestionHeader);
  const auto token = request.headers.find(api::kViewTokenHeader);
  if (request.path != "/view" || (question == request.headers.end() && !request.body) ||
      token == request.headers.end())
    return reply(api::status::kInvalid, "this command is older than the operator; upgrade it");
  try {
    controller.askAtPort(request.body ? *request.body : api::fromBase64(question->second), token->second,
                         reply);
  } catch (const InputError& error) {
    reply(api::status::kInvalid, error.what());
  }
}

void serveTunnel(Switchboard& switchboard, const net::HttpRequest& request, const net::Respond& respond) {
  const auto header = request.headers.find(api::kTicketHeader);
  if (header == request.headers.end() || !switchboard.awaits(header->second))
    return respond({api::status::kNotFound, "this operator does not know that ticket\n"});
  respond({.onUpgrade = [&switchboard, ticket = header->second](std::unique_ptr<net::Channel> client) {
    switchboard.join(ticket, std::move(client));
  }});
}

}  // namespace giveway::controller
