#include "api/json.hpp"

#include "api/call_fields.hpp"
#include "api/record_fields.hpp"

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
template UnixUser read(const nlohmann::json&, UnknownFields);
template Pool read(const nlohmann::json&, UnknownFields);
template License read(const nlohmann::json&, UnknownFields);
template Attempt read(const nlohmann::json&, UnknownFields);
template Step read(const nlohmann::json&, UnknownFields);
template JobRequest read(const nlohmann::json&, UnknownFields);

template <class Object>
std::string manifestOf(const char* kind, const Object& object) {
  return R"({"apiVersion":")" + std::string(kApiVersion) + R"(","kind":")" + kind + R"(","metadata":)" +
         toText(object.metadata) + R"(,"spec":)" + toText(object.spec) + "}";
}

template std::string manifestOf(const char*, const Job&);
template std::string manifestOf(const char*, const Node&);
template std::string manifestOf(const char*, const UnixUser&);
template std::string manifestOf(const char*, const JobRequest&);

template std::string write(const Job&);
template std::string write(const Attempt&);
template std::string write(const Step&);
template std::string write(const Sum&);
template std::string write(const AccountCorrection&);
template std::string write(const JobSpec&);
template std::string write(const Account&);
template std::string write(const Node&);
template std::string write(const Forecast&);
template std::string write(const NodeSpec&);
template std::string write(const JobStatus&);
template std::string write(const TierStatus&);
template std::string write(const AccountStatus&);
template std::string write(const NodeStatus&);
template std::string write(const ReservationStatus&);
template std::string write(const PoolStatus&);
template std::string write(const LicenseStatus&);
template std::string write(const JobRequest::Status&);

}  // namespace giveway::api
