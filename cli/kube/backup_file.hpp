// A backup is gzip of lines of JSON: a head, objects, rows of the history, and a last line that counts them.
#pragma once

#include <functional>
#include <nlohmann/json.hpp>

struct gzFile_s;

namespace giveway::cli {

// The file gets its name only once it is whole, and is its owner's alone.
class BackupWriter {
 public:
  BackupWriter(std::string path, nlohmann::json head);
  BackupWriter(const BackupWriter&) = delete;
  BackupWriter& operator=(const BackupWriter&) = delete;
  ~BackupWriter();

  void add(const nlohmann::json& line);
  void finish();

 private:
  std::string path_;
  std::string draft_;
  int descriptor_;
  gzFile_s* file_ = nullptr;
  std::int64_t lines_ = 0;
};

// Returns its head. Throws InputError if the file is damaged, which may show only at its end.
nlohmann::json readBackup(const std::string& path, const std::function<void(nlohmann::json& line)>& onLine);

}  // namespace giveway::cli
