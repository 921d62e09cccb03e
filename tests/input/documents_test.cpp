// tests/e2e/cli/test_input.py compares the same reader with kubectl, and tries its limits under ulimit -v.
#include "input/documents.hpp"

#include <gmock/gmock.h>

#include "input/file.hpp"

namespace giveway::input {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

std::string read(const std::string& text) {
  std::string all;
  for (const Document& document : parseDocuments(text, "f")) all += document.object.dump(-1, ' ', true);
  return all;
}

TEST(Documents, HaveGosNumbers) {
  EXPECT_EQ(read("[0o10, 010, 08, 0b11, -0x1_F, 1e3, .5, 0x1p3, 1:30, '7']"),
            R"([8,8,8,3,-31,1000,0.5,"0x1p3","1:30","7"])");
}

TEST(Documents, HaveWholeCharacters) {
  EXPECT_EQ(read("\"\\_ \\N \u00e0\\_\""), R"("\u00a0 \u0085 \u00e0\u00a0")");
  EXPECT_EQ(read(R"({"a": "\ud83d\udd25"} {"b": 2.0})"), R"({"a":"\ud83d\udd25"}{"b":2})");
}

TEST(Documents, MergeInTheOrderOfWriting) {
  EXPECT_EQ(read("{a: 1, <<: [{a: 2, b: 2}, {a: 3, c: 3}], b: 4}"), R"({"a":2,"b":4,"c":3})");
}

TEST(Documents, AreTheSameWithAnyLineEnds) {
  for (const char* text : {"a: |\n  x\n  y\nb: 1\n",
                           "\xEF\xBB\xBF"
                           "a: |\r\n  x\r\n  y\r\nb: 1\r\n",
                           "a: |\r  x\r  y\rb: 1\r"})
    EXPECT_EQ(read(text), R"({"a":"x\ny\n","b":1})") << text;
}

TEST(Documents, KnowTheLineOfEachField) {
  for (const char* text : {"kind: List\nitems:\n- a.b:\n    c:\n    - 1\n    - x\n",
                           "{\"kind\": \"List\",\n\"items\": [\n{\"a.b\": {\n\"c\": [\n1,\n\"x\"]}}]}"}) {
    const Document document = parseDocuments(text, "f").at(0);
    EXPECT_EQ(document.locate("a.b.c[1] is wrong"), "f, line 6: a.b.c[1] is wrong");
    EXPECT_EQ(document.locate("a.b.d is missing"), "f, line 3: a.b.d is missing");
  }
}

TEST(Documents, NameTheirFlaws) {
  for (const auto& [text, flaw] : {std::pair("a:\n  b: 1\n  b: 2", "line 3: bad YAML: a.b is given twice"),
                                   {"a: 1\nb: caf\xe9", "line 2: bad YAML: this is not UTF-8"},
                                   {"a: &x [*x]", "inside its own anchor"}})
    EXPECT_THAT([&] { read(text); }, ThrowsMessage<InputError>(HasSubstr(flaw)));
}

TEST(Text, LosesItsMarkAndForeignLineEndsAndNothingElse) {
  EXPECT_EQ(asText("\xEF\xBB\xBF"
                   "a\r\nb\rc\n",
                   "f"),
            "a\nb\rc\n");
  EXPECT_EQ(asText("a\rb\r", "f"), "a\nb\n");
  EXPECT_THAT([] { asText({"\xFF\xFE#\0", 4}, "f"); }, ThrowsMessage<InputError>(HasSubstr("UTF-16")));
}

}  // namespace
}  // namespace giveway::input
