// The one reader of the files that people write. "-" is standard input. Errors are InputErrors that name the
// file.
#pragma once

#include <functional>
#include <string>

#include "api/units.hpp"

namespace giveway::input {

inline constexpr Bytes kLargestFile{16 * kMebibyte};
inline constexpr Bytes kLargestScenario{64 * kMebibyte};
inline constexpr Bytes kLargestTrace{256 * kMebibyte};

inline std::string nameOf(const std::string& path) { return path == "-" ? "standard input" : path; }

std::string readBytes(const std::string& path, Bytes limit = kLargestFile);
std::string readMaybeGzip(const std::string& path, Bytes limit);  // the limit is on what it unpacks to

// What `read` puts in a buffer, until it returns 0.
std::string collect(const std::string& path, Bytes limit,
                    const std::function<std::size_t(char*, std::size_t)>& read);

// Without UTF-8's byte-order mark, and with Unix line ends.
std::string asText(std::string bytes, const std::string& path);
inline std::string readText(const std::string& path) { return asText(readBytes(path), path); }

std::string readToken(const std::string& path);  // trimmed; an empty one is an error

// Old Macs ended lines with CR alone. In a file that has LFs, a lone CR is data.
void mendBareCarriageReturns(std::string& bytes);

bool isUtf8Text(const std::string& bytes);  // only such text can go into JSON, and so into a resource
std::string trimmed(const std::string& text);

}  // namespace giveway::input
