// GET /logs/NAMESPACE/NAME?offset=N[&index=I][&rank=R][&attempt=A][&stream=stderr], with the header
// Giveway-Log-Token.
#pragma once

#include "net/http_server.hpp"
#include "operator/controller/controller.hpp"

namespace giveway::controller {

void serveLogs(Controller& controller, const net::HttpRequest& request, const net::Respond& respond);

}  // namespace giveway::controller
