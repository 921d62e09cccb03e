#include "api/calls.hpp"

#include "api/call_fields.hpp"
#include "api/packing.hpp"

namespace giveway::api {

std::string encode(const Question& question) {
  std::string text = variantToText(question.call);
  text.pop_back();
  return text + R"(,"jobUid":)" + toText(question.jobUid) + R"(,"namespace":)" + toText(question.space) +
         R"(,"pass":)" + toText(question.pass) + R"(,"version":)" + toText(question.version) +
         R"(,"layout":)" + toText(question.layout) + "}";
}

Question decodeQuestion(const std::string& text) {
  const Json json = parseJson(text);
  Question question{.version = 0, .layout = 0};
  variantFromJson(json, question.call);
  Reader field(json, UnknownFields::Ignore);
  field("jobUid", question.jobUid);
  field("namespace", question.space);
  field("pass", question.pass);
  field("version", question.version);
  field("layout", question.layout);
  return question;
}

std::string encode(const View& view) { return toText(view); }

std::uint32_t layoutOfViews() {
  static const std::uint32_t digest = [] {
    Layout layout;
    layout.add(View{});
    return layout.digest();
  }();
  return digest;
}

std::string pack(const View& view) {
  Packer packer;
  packer.put(0);
  packer.put(view);
  return packer.take();
}

View decodeView(std::string_view text) {
  if (!isPacked(text)) return fromJson<View>(parseJson(text));
  View view;
  Unpacker(text.substr(1)).into(view);
  return view;
}

}  // namespace giveway::api
