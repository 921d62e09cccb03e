#include "agent/system/file_pattern.hpp"

#include <gtest/gtest.h>

namespace giveway::agent {
namespace {

std::string expand(const std::string& pattern, const std::string& name = "train") {
  return expandPattern(pattern, {{'j', "17"}, {'x', name}});
}

TEST(FilePattern, LettersAreReplaced) { EXPECT_EQ(expand("logs/%x-%j.out"), "logs/train-17.out"); }

TEST(FilePattern, OnlyNumbersArePaddedAndToTenDigitsAtMost) {
  EXPECT_EQ(expand("%4j %1j %8x"), "0017 17 train");
  EXPECT_EQ(expand("%999999j"), "0000000017");
}

TEST(FilePattern, WhatIsNoPatternStays) {
  EXPECT_EQ(expand("100%%j"), "100%j");
  EXPECT_EQ(expand("%q %4q %4"), "%q %4q %4");
  EXPECT_EQ(expand("%"), "%");
}

TEST(FilePattern, ANameNeitherChoosesAFolderNorIsExpanded) { EXPECT_EQ(expand("%x", "../%j"), ".._%j"); }

}  // namespace
}  // namespace giveway::agent
