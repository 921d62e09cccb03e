#include "api/json.hpp"

#include "api/cluster_fields.hpp"
#include "api/protocol_fields.hpp"

namespace giveway::api {

template <class Object>
Object read(const nlohmann::json& object, UnknownFields unknown) {
  return fromJson<Object>(object, unknown);
}

template <class Object>
std::string write(const Object& object) {
  return toText(object);
}

template Metadata read(const nlohmann::json&, UnknownFields);
template Job read(const nlohmann::json&, UnknownFields);
template Tier read(const nlohmann::json&, UnknownFields);
template Account read(const nlohmann::json&, UnknownFields);
template Node read(const nlohmann::json&, UnknownFields);
template Reservation read(const nlohmann::json&, UnknownFields);
template MemoryByNode read(const nlohmann::json&, UnknownFields);

template std::string write(const Job&);
template std::string write(const JobSpec&);
template std::string write(const Account&);
template std::string write(const Node&);
template std::string write(const Forecast&);
template std::string write(const Metadata&);
template std::string write(const NodeSpec&);
template std::string write(const JobStatus&);
template std::string write(const TierStatus&);
template std::string write(const AccountStatus&);
template std::string write(const NodeStatus&);
template std::string write(const ReservationStatus&);
template std::string write(const MemoryByNode&);

}  // namespace giveway::api
