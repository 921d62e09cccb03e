#include "api/calls.hpp"

#include "api/call_fields.hpp"

namespace giveway::api {

std::string encode(const Question& question) {
  std::string text = variantToText(question.call);
  text.pop_back();
  return text + R"(,"jobUid":)" + toText(question.jobUid) + R"(,"namespace":)" + toText(question.space) +
         R"(,"pass":)" + toText(question.pass) + R"(,"version":)" + toText(question.version) + "}";
}

Question decodeQuestion(const std::string& text) {
  const Json json = parseJson(text);
  Question question{.version = 0};
  variantFromJson(json, question.call);
  Reader field(json, "", UnknownFields::Ignore);
  field("jobUid", question.jobUid);
  field("namespace", question.space);
  field("pass", question.pass);
  field("version", question.version);
  return question;
}

std::string encode(const View& view) { return toText(view); }

View decodeView(const std::string& text) { return fromJson<View>(parseJson(text)); }

}  // namespace giveway::api
